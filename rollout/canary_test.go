package rollout_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/reconcilekit/reconcilekit/rollout"
)

func TestACanaryMustProveSomething(t *testing.T) {
	const canary, noPods = `{"groupName": "canary"}`, `"canary" has only targets that run no pods or are skipped`
	usual, done := []string{"canary: a", "prod: b"}, []string{"a Succeeded v2 1h"}
	for _, c := range []struct {
		reason, mandatory string
		groups, statuses  []string
		vacant, lastGood  string
		start, named      string
	}{
		{reason: "misspelt", mandatory: `{"groupName": "canry"}`, groups: usual, named: `"canry" does not exist`},
		{reason: "misspelt beside a right one", mandatory: canary + `, {"groupName": "qa"}`, groups: usual, named: `"qa" does not exist`},
		{reason: "an index that is absent", mandatory: `{"groupIndex": 7}`, groups: usual, named: "7 does not exist"},
		{reason: "empty", mandatory: canary, groups: []string{"canary:", "prod: b"}, named: `"canary" is empty`},
		{reason: "empty, after one that goes ahead", mandatory: canary + `, {}`, groups: []string{"dev: a", "canary:", "prod: b"},
			start: "a", named: `"canary" is empty`},
		{reason: "a vacant target takes its turn", mandatory: canary, groups: usual, statuses: []string{"a Succeeded v1 1h"}, vacant: "a",
			start: "a", named: noPods},
		{reason: "and its success opens nothing", mandatory: canary, groups: usual, statuses: done, vacant: "a", named: noPods},
		{reason: "not even for a failed target", mandatory: canary, groups: usual, statuses: append(done, "b Failed v1 1h"), vacant: "a", named: noPods},
		{reason: "skipped", mandatory: canary, groups: usual, statuses: []string{"a Skip v2 1h"}, named: noPods},

		{reason: "one target with pods is enough", mandatory: canary, groups: []string{"canary: a c", "prod: b"},
			statuses: []string{"a,c Succeeded v2 1h"}, vacant: "a", start: "b"},
		{reason: "so is one group of the name", mandatory: canary, groups: []string{"canary:", "canary: a", "prod: b"}, statuses: done, start: "b"},
		{reason: "a target proves both of its groups", mandatory: canary + `, {}`, groups: []string{"dev: a", "canary: a", "prod: b"},
			statuses: done, start: "b"},
		{reason: "the index beside a name is ignored", mandatory: `{"groupName": "canary", "groupIndex": 7}`, groups: usual, statuses: done, start: "b"},
		{reason: "with no update there is nothing to hold back", mandatory: `{"groupName": "canry"}`, groups: usual, statuses: []string{"a,b Succeeded v2 1h"}},
		{reason: "the last good revision needs no proof", mandatory: canary, groups: []string{"prod: b"}, lastGood: "v2", start: "b"},
	} {
		for _, strategy := range []string{`{"type": "Progressive", "progressive"`, `{"type": "ProgressivePerGroup", "progressivePerGroup"`} {
			t.Run(c.reason, func(t *testing.T) {
				seen := rollout.Observed{Revision: "v2", LastGood: c.lastGood, Now: now, Groups: groupsOf(c.groups...), Statuses: statusesOf(t, c.statuses...)}
				for i, s := range seen.Statuses {
					seen.Statuses[i].Vacant = slices.Contains(strings.Fields(c.vacant), s.Name)
				}
				got := decide(t, fmt.Sprintf(`%s: {"mandatoryDecisionGroups": [%s]}}`, strategy, c.mandatory), seen)
				assert.Equal(t, c.start, starts(got))
				assert.Equal(t, c.named != "", got.Reason == rollout.ReasonNoCanary, got.Message)
				assert.Equal(t, c.named != "", meta.IsStatusConditionTrue(got.Conditions(1), rollout.ConditionHalted))
				assert.Contains(t, got.Message, c.named)
			})
		}
	}
}
