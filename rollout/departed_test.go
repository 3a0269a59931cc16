package rollout_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/reconcilekit/reconcilekit/rollout"
)

func TestAFailureOutlastsItsTarget(t *testing.T) {
	const (
		byGroup   = `{"type": "ProgressivePerGroup", "progressivePerGroup": {"progressDeadline": "5m"}}`
		oneWindow = `{"type": "Progressive", "progressive": {"maxConcurrency": 2}}`
		tolerant  = `{"type": "Progressive", "progressive": {"maxConcurrency": 2, "maxFailures": 1, "mandatoryDecisionGroups": [{"groupName": "canary"}]}}`
		undoing   = `{"type": "Progressive", "rollbackOnFailure": true}`
	)
	left := func(revision, group string, index int32) *rollout.Departures {
		return &rollout.Departures{Revision: revision, Groups: map[string]rollout.GroupKey{"x": {GroupName: group, GroupIndex: index}}}
	}
	for _, c := range []struct {
		reason, strategy string
		statuses         []string
		departed         *rollout.Departures
		want, starts     string
		removed          []string
	}{
		{"it failed", oneWindow, []string{"x Failed v2 1m"}, nil, rollout.ReasonBreached, "", nil},
		{"it timed out", byGroup, []string{"a Succeeded v2 9m", "x Progressing v2 9m"}, nil, rollout.ReasonBreached, "", nil},
		{"the group that takes its place does not start", byGroup, []string{"x Failed v2 1m"}, nil, rollout.ReasonBreached, "", nil},
		{"its status is gone too", byGroup, []string{"a Succeeded v2 9m"}, left("v2", "staging", 1), rollout.ReasonBreached, "", nil},
		{"its group has another index", byGroup, []string{"a Succeeded v2 9m"}, left("v2", "staging", 7), rollout.ReasonBreached, "", nil},
		{"it is tolerated", tolerant, []string{"a,b Succeeded v2 9m", "x Failed v2 1m"}, nil, rollout.ReasonProgressing, "c d", nil},
		{"it is tolerated, and its group is gone", tolerant, []string{"a Succeeded v2 9m"}, left("v2", "qa", 1), rollout.ReasonProgressing, "b c", nil},
		{"it adds to the others", tolerant, []string{"a Succeeded v2 9m", "b,x Failed v2 1m"}, nil, rollout.ReasonBreached, "", nil},
		{"it is rolled back", undoing, []string{"x Failed v2 1m"}, nil, rollout.ReasonRolledBack, "", []string{"x"}},
		{"it had yet to fail", byGroup, []string{"x Progressing v2 1m"}, nil, rollout.ReasonProgressing, "a", []string{"x"}},
		{"it failed on another revision", byGroup, []string{"x Failed v1 1m"}, left("v1", "canary", 0), rollout.ReasonProgressing, "a", []string{"x"}},
		{"all others have passed", byGroup, []string{"a,b,c,d,e,f Succeeded v2 9m", "x Failed v2 1m"}, nil, rollout.ReasonRolledOut, "", []string{"x"}},
	} {
		t.Run(c.reason, func(t *testing.T) {
			seen := threeStages(t, c.statuses...)
			seen.LastGood, seen.Departed = "v1", c.departed
			got := decide(t, c.strategy, seen)
			assert.Equal(t, c.want, got.Reason)
			assert.Equal(t, c.starts, starts(got))
			assert.Empty(t, got.Revert)
			assert.ElementsMatch(t, c.removed, got.Removed)
			assert.Equal(t, c.want == rollout.ReasonBreached || c.strategy == tolerant, got.Departed != nil)
			if got.Breached {
				assert.Contains(t, got.Message, "x (has left)")
			}
		})
	}
}
