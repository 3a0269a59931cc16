package rollout_test

import (
	"cmp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reconcilekit/reconcilekit/rollout"
)

const rollsBack, aborts = `"rollbackOnFailure": true`, `"abort": true`

func reverts(r rollout.Result) string { return strings.Join(sortedNames(r.Revert), " ") }

func TestWhatIsRolledBack(t *testing.T) {
	breached := []string{"a,b Succeeded v2 1h", "c Failed v2 1m", "d,e,f Succeeded v1 9h"}
	healthy := []string{"a Succeeded v2 1h", "b,c,d,e,f Succeeded v1 9h"}
	for _, c := range []struct {
		reason, strategy, lastGood string
		statuses                   []string
		reverts, starts, why       string
	}{
		{"it is off unless set", perGroup, "v1", breached, "", "", rollout.ReasonBreached},
		{"every updated target, at once", with(perGroup, rollsBack), "v1", breached, "a b c", "", rollout.ReasonRolledBack},
		{"past window and gate", with(with(windowOfTwo, rollsBack), gateBefore("canary", "")), "v1", breached, "a b c", "", rollout.ReasonRolledBack},
		{"under All", `{"type": "All", "rollbackOnFailure": true}`, "v1", breached, "a b c", "", rollout.ReasonRolledBack},
		{"which may tolerate some", `{"type": "All", "rollbackOnFailure": true, "all": {"maxFailures": 1}}`, "v1", breached, "", "d e f", rollout.ReasonProgressing},
		{"also from a revision in between, and the unreachable", with(perGroup, rollsBack), "v1",
			[]string{"a Failed v2 1m", "b Succeeded v1.5 1h", "c Unreachable v2 1h", "d Skip v2 1h"}, "a b c", "", rollout.ReasonRolledBack},
		{"a breach behind a group that has a newcomer", with(perGroup, rollsBack), "v1", []string{"b Failed v2 1m"}, "b", "", rollout.ReasonRolledBack},
		{"a tolerated failure is no breach", with(perGroupWith(`"maxFailures": 1`), rollsBack), "v1", breached, "", "d e f", rollout.ReasonProgressing},
		{"nor is an unreachable target", with(perGroup, rollsBack), "v1", []string{"a Unreachable v2 9h"}, "", "", rollout.ReasonUnreachable},
		{"a first revision only halts", with(perGroup, rollsBack), "", breached, "", "", rollout.ReasonBreached},
		{"as does an outage on the good one", with(perGroup, rollsBack), "v2", breached, "", "", rollout.ReasonBreached},
		{"a pause holds it", with(with(perGroup, rollsBack), `"paused": true`), "v1", breached, "", "", rollout.ReasonRolledBack},
		{"an abort needs no failure", with(perGroup, aborts), "v1", healthy, "a", "", rollout.ReasonRolledBack},
		{"and ends a pause", with(with(perGroup, aborts), `"paused": true`), "v1", healthy, "a", "", rollout.ReasonRolledBack},
		{"with nothing to go back to it starts nothing", with(perGroup, aborts), "", healthy, "", "", rollout.ReasonAborted},
		{"it does not stop a revert", with(perGroup, aborts), "v2", healthy, "", "b c", rollout.ReasonProgressing},
	} {
		t.Run(c.reason, func(t *testing.T) {
			seen := threeStages(t, c.statuses...)
			seen.LastGood = c.lastGood
			got := decide(t, c.strategy, seen)
			assert.Equal(t, c.reverts, reverts(got))
			assert.Equal(t, c.starts, starts(got))
			assert.Equal(t, c.why, got.Reason)
			assert.Equal(t, c.why == rollout.ReasonRolledBack, got.Rollback != nil)
			p := got.Progress
			assert.EqualValues(t, 6, p.Pending+p.Progressing+p.Soaking+p.Succeeded+p.Failed+p.Skipped+p.Unreachable)
		})
	}
}

func TestARollbackLastsUntilTheSpecChanges(t *testing.T) {
	seen := threeStages(t, "a Failed v2 1m")
	seen.LastGood = "v1"
	breach, abort := decide(t, with(perGroup, rollsBack), seen).Rollback, decide(t, with(perGroup, aborts), seen).Rollback
	seen.Statuses = statusesOf(t, "a,b,c,d,e,f Succeeded v1 1h")

	seen.Rollback = breach
	got := decide(t, with(perGroup, rollsBack), seen)
	assert.Equal(t, breach, got.Rollback)
	assert.Equal(t, `revision "v2" is rolled back until the spec changes: 1 failed in group 0 (canary), 0 tolerated: a`, got.Message)
	assert.Empty(t, starts(got)+reverts(got))
	assert.False(t, got.Done)
	assert.Equal(t, "v1", got.LastGood)
	require.Len(t, got.Conditions(1), 2)
	assert.EqualValues(t, "False True", got.Conditions(1)[0].Status+" "+got.Conditions(1)[1].Status)

	for _, c := range []struct {
		reason, strategy, revision string
		stored                     *rollout.Rollback
	}{
		{"a fix", with(perGroup, rollsBack), "v3", breach},
		{"turning it off", perGroup, "", breach},
		{"removing the abort", with(perGroup, rollsBack), "", abort},
	} {
		seen.Revision, seen.Rollback = cmp.Or(c.revision, "v2"), c.stored
		got := decide(t, c.strategy, seen)
		assert.Nil(t, got.Rollback, c.reason)
		assert.Equal(t, "a", starts(got), c.reason)
	}
}

func TestTargetsGoBackToRevisionsOfTheirOwn(t *testing.T) {
	seen := rollout.Observed{Revision: "spec", Now: now, Groups: groupsOf("prod: a b new"), Statuses: []rollout.Status{
		{Name: "a", State: rollout.Succeeded, Revision: "a2", WantRevision: "a2", LastGood: "a1"},
		{Name: "b", State: rollout.Failed, Revision: "b1", WantRevision: "b1", LastGood: "b1"},
		{Name: "new", State: rollout.Succeeded, Revision: "n1", WantRevision: "n1"},
	}}
	assert.Equal(t, rollout.ReasonBreached, decide(t, with(perGroup, rollsBack), seen).Reason, "the revision does not change b")
	seen.Statuses[0].State = rollout.Failed
	assert.Equal(t, "a", reverts(decide(t, with(perGroup, rollsBack), seen)))
}

func TestAFinishedRolloutIsNotRolledBackLater(t *testing.T) {
	strategy := with(perGroupWith(`"maxFailures": 1`), rollsBack)
	seen := threeStages(t, "a,b,c,d,e Succeeded v2 1h", "f Failed v2 1h")
	seen.LastGood = "v1"
	seen.LastGood = decide(t, strategy, seen).LastGood
	seen.Statuses[4].State = rollout.Failed
	assert.Equal(t, rollout.ReasonBreached, decide(t, strategy, seen).Reason)

	seen = threeStages(t, "a,b,c,d,e,f Failed v2 1h")
	assert.Empty(t, decide(t, with(perGroupWith(`"maxFailures": "100%"`), rollsBack), seen).LastGood, "it succeeded nowhere")
}

func TestAnAilingTargetRollsNothingBack(t *testing.T) {
	for _, c := range []struct {
		reason, ailing string
		statuses       []string
		why            string
	}{
		{"another of its group tries the revision", "b", []string{"a,c Succeeded v2 1h", "b Failed v2 1m"}, rollout.ReasonProgressing},
		{"none can", "b c", []string{"a Succeeded v2 1h", "b,c Failed v2 1m"}, rollout.ReasonBreached},
		{"another fails too", "b", []string{"a Succeeded v2 1h", "b,c Failed v2 1m"}, rollout.ReasonRolledBack},
	} {
		t.Run(c.reason, func(t *testing.T) {
			seen := threeStages(t, c.statuses...)
			seen.LastGood = "v1"
			for i := range seen.Statuses {
				seen.Statuses[i].Ailing = strings.Contains(c.ailing, seen.Statuses[i].Name)
			}
			assert.Equal(t, c.why, decide(t, `{"type": "ProgressivePerGroup", "rollbackOnFailure": true}`, seen).Reason)
		})
	}
}
