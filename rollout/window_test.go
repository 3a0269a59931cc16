package rollout_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/reconcilekit/reconcilekit/rollout"
)

func perGroupWith(settings string) string {
	return `{"type": "ProgressivePerGroup", "progressivePerGroup": {` + settings + `}}`
}

func TestAWindowInEachGroup(t *testing.T) {
	const before, one, tolerant = "a,b,c Succeeded v2 1h", `"maxConcurrency": 1`, `"maxConcurrency": 1, "maxFailures": 1`
	for _, c := range []struct {
		reason, settings string
		statuses         []string
		starts, why      string
	}{
		{"a percentage is of the group, rounded up", `"maxConcurrency": "34%"`, []string{before}, "d e", rollout.ReasonProgressing},
		{"and so is less in a smaller one", `"maxConcurrency": "34%"`, []string{"a Succeeded v2 1h"}, "b", rollout.ReasonProgressing},
		{"free slots do not open the next group", `"maxConcurrency": 2`, []string{"a Progressing v2 1m"}, "", rollout.ReasonProgressing},
		{"zero is the whole group", `"maxConcurrency": "0%"`, []string{before}, "d e f", rollout.ReasonProgressing},
		{"a mandatory group starts whole", one + `, "mandatoryDecisionGroups": [{"groupName": "staging"}]`, nil, "b c", rollout.ReasonProgressing},
		{"a soak keeps its slot", one + `, "minSuccessTime": "5m"`, []string{before, "d Succeeded v2 1m"}, "", rollout.ReasonSoaking},
		{"a breached group starts no more", `"maxConcurrency": 2`, []string{before, "d Failed v2 1m"}, "", rollout.ReasonBreached},
		{"a tolerated failure keeps its slot", tolerant, []string{before, "d Failed v2 1m"}, "", rollout.ReasonWindowHeld},
		{"until its deadline", tolerant + `, "progressDeadline": "30s"`, []string{before, "d Failed v2 1m"}, "e", rollout.ReasonProgressing},
		{"a fix out of turn keeps to its group's window", one, []string{"e,f Failed v1 1h"}, "a e", rollout.ReasonProgressing},
		{"one in flight to an older revision goes first", one, []string{before, "f Progressing v1 1m"}, "f", rollout.ReasonProgressing},
		{"an unreachable one goes last", one, []string{before, "d Unreachable v1 1h"}, "e", rollout.ReasonProgressing},
		{"and is not started even then", one, []string{before, "d Unreachable v1 1h", "e,f Succeeded v2 1h"}, "", rollout.ReasonUnreachable},
		{"one that has started keeps its slot, and has no deadline", `"maxConcurrency": 2, "progressDeadline": "1m"`, []string{before, "d Unreachable v2 1h"}, "e", rollout.ReasonProgressing},
		{"and does not open the next group", `"progressDeadline": "1m", "maxFailures": 1`, []string{"a Unreachable v2 1h"}, "", rollout.ReasonUnreachable},
	} {
		t.Run(c.reason, func(t *testing.T) {
			got := decide(t, perGroupWith(c.settings), threeStages(t, c.statuses...))
			assert.Equal(t, c.starts, starts(got))
			assert.Equal(t, c.why, got.Reason)
		})
	}
}

func TestTheWindowOfAGroupAndTheToleranceOfAllAreValidated(t *testing.T) {
	for strategy, want := range map[string]string{
		perGroupWith(`"maxConcurrency": "a tenth"`):                               "progressivePerGroup.maxConcurrency",
		perGroupWith(`"maxConcurrency": -1`):                                      "progressivePerGroup.maxConcurrency",
		`{"type": "Progressive", "progressivePerGroup": {"maxConcurrency": 1}}`:   "progressivePerGroup.maxConcurrency",
		`{"type": "All", "rollbackOnFailure": true, "all": {"maxFailures": "x"}}`: "all.maxFailures",
		`{"type": "All", "all": {"maxFailures": "x"}}`:                            "",
	} {
		var got []string
		for _, err := range strategyOf(t, strategy).Validate(nil) {
			got = append(got, err.Field)
		}
		assert.Equal(t, want, strings.Join(got, " "), strategy)
	}
}
