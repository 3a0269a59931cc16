package rollout_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/reconcilekit/reconcilekit/rollout"
)

func TestTheWayBackIsOpen(t *testing.T) {
	gate := gateBefore("staging", "v3")
	for _, c := range []struct {
		reason, strategy string
		statuses         []string
		revert, update   string // what starts if v2 is the last good revision, and if it is not
	}{
		{"a revert passes a gate", with(perGroup, gate), []string{"a Succeeded v2 1h", "b,c,d,e,f Succeeded v3 1h"}, "b c", ""},
		{"and a misspelt one", with(`{"type": "All"}`, gateBefore("prdo", "")), []string{"a,b,c,d,e,f Succeeded v3 1h"}, "a b c d e f", ""},
		{"it reaches failed targets past canary, gate and window", with(canaryFirst, gate),
			[]string{"a,b Succeeded v3 1h", "c,d Failed v3 1m", "e TimeOut v3 1m", "f Succeeded v2 9h"}, "a c d e", "a"},
		{"and those that have yet to come up", canaryFirst, []string{"a,b Succeeded v3 1h", "f Progressing v3 1m"}, "a f", "a"},
		{"a breach stops only the healthy", canaryFirst, []string{"a Failed v2 1m", "b Succeeded v3 1h", "f Failed v3 1m"}, "f", ""},
		{"healthy targets keep to the window", with(windowOfTwo, gate), []string{"a,b,c,d,e,f Succeeded v3 1h"}, "a b", "a"},
		{"a new target is not going back", with(perGroup, gate), []string{"a,b Succeeded v2 1h"}, "", ""},
		{"a pause stops a revert", with(perGroup, `"paused": true`), []string{"f Failed v3 1m"}, "", ""},
	} {
		t.Run(c.reason, func(t *testing.T) {
			seen := threeStages(t, c.statuses...)
			for lastGood, want := range map[string]string{"v2": c.revert, "v1": c.update, "": c.update} {
				seen.LastGood = lastGood
				assert.Equal(t, want, starts(decide(t, c.strategy, seen)), "the last good revision is %q", lastGood)
			}
		})
	}
}

func TestATargetMayHaveALastGoodRevisionOfItsOwn(t *testing.T) {
	got := decide(t, with(perGroup, gateBefore("prod", "")), rollout.Observed{Revision: "spec", Now: now, Groups: groupsOf("prod: a b"), Statuses: []rollout.Status{
		{Name: "a", State: rollout.Failed, Revision: "a2", WantRevision: "a1", LastGood: "a1"},
		{Name: "b", State: rollout.Failed, Revision: "b2", WantRevision: "b3", LastGood: "b1"},
	}})
	assert.Equal(t, "a", starts(got))
	assert.Contains(t, got.Waits[1].Message, "1 of 2 targets wait at the gate")
}

func TestOnlySuccessEverywhereMakesARevisionGood(t *testing.T) {
	const tolerant, rest = `{"type": "Progressive", "progressive": {"maxFailures": 1, "minSuccessTime": "5m"}}`, "a,b,c,d,e Succeeded v2 1h"
	for _, c := range []struct{ reason, strategy, last, want string }{
		{"all succeeded", tolerant, "f Succeeded v2 1h", "v2"},
		{"one is skipped", tolerant, "f Skip v2 1h", "v2"},
		{"one is skipped and a gate is closed", with(tolerant, gateBefore("prod", "")), "f Skip v2 1h", "v1"},
		{"one is soaking", tolerant, "f Succeeded v2 1m", "v1"},
		{"one is pending", tolerant, "f Succeeded v1 1h", "v1"},
		{"one failed, which is tolerated", tolerant, "f Failed v2 1h", "v1"},
	} {
		seen := threeStages(t, rest, c.last)
		seen.LastGood = "v1"
		assert.Equal(t, c.want, decide(t, c.strategy, seen).LastGood, c.reason)
	}

	seen := rollout.Observed{Revision: "v2", LastGood: "v1", Now: now}
	assert.Equal(t, "v1", decide(t, perGroup, seen).LastGood, "there is no target")
	seen.Groups, seen.Statuses = groupsOf("prod: a"), []rollout.Status{{Name: "a", State: rollout.Succeeded, Revision: "v2", Vacant: true}}
	assert.Equal(t, "v1", decide(t, perGroup, seen).LastGood, "no target has pods")
}

func TestAnEmptyGroupDoesNotOpenItsGate(t *testing.T) {
	for approved, want := range map[string]string{"": "v1", "v2": "v2"} {
		seen := rollout.Observed{Revision: "v2", LastGood: "v1", Now: now, Groups: groupsOf("canary: a", "prod:"), Statuses: statusesOf(t, "a Succeeded v2 1h")}
		assert.Equal(t, want, decide(t, with(perGroup, gateBefore("prod", approved)), seen).LastGood)
	}
}
