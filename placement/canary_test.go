package placement_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reconcilekit/reconcilekit/rollout"
)

func TestTheFirstGroupMustProveSomething(t *testing.T) {
	const bad = "v2 breaks dev stage"
	drop := func(h *hub) { h.undecide(0); h.selects(5) }
	dark := func(h *hub, clusters ...string) {
		h.reach(false, clusters...)
		for _, name := range clusters {
			h.undecide(map[string]int{"dev": 0, "stage": 1}[name])
		}
		h.selects(int64(6 - len(clusters)))
		h.settle()
	}
	back := func(h *hub) { h.reach(true, "stage"); h.decide(1, "staging", "stage"); h.selects(5); h.settle() }
	for _, c := range []struct {
		reason       string
		change       func(h *hub)
		reached, why string
	}{
		{"it is empty", func(h *hub) { h.decide(0, "dev"); h.settle() }, "", rollout.ReasonNoCanary},
		{"it is dropped", func(h *hub) { drop(h); h.settle() }, "", rollout.ReasonNoCanary},
		{"its failed cluster leaves", func(h *hub) { h.image = bad; h.settle(); h.decide(0, "dev") }, "", rollout.ReasonBreached},
		{"and takes the group along", func(h *hub) { h.image = bad; h.settle(); drop(h) }, "", rollout.ReasonBreached},
		{"it shares its name", func(h *hub) { h.decide(0, "prod"); h.settle() }, "", rollout.ReasonNoCanary},
		{"it is renamed", func(h *hub) { h.decide(0, "canary", "dev"); h.settle() }, "dev", rollout.ReasonBreached},
		{"it comes back", func(h *hub) { drop(h); h.settle(); h.decide(0, "dev", "dev"); h.settle() }, "dev", rollout.ReasonBreached},
		{"the second group is dropped too, and is back first", func(h *hub) {
			dark(h, "dev", "stage")
			back(h)
		}, "", rollout.ReasonNoCanary},
		{"the second is back as the first is dropped", func(h *hub) {
			dark(h, "stage")
			h.reach(false, "dev")
			h.undecide(0)
			back(h)
		}, "", rollout.ReasonNoCanary},
		{"it comes back renamed", func(h *hub) {
			dark(h, "dev")
			h.reach(true, "dev")
			h.decide(0, "canary", "dev")
			h.selects(6)
			h.settle()
		}, "dev", rollout.ReasonBreached},
		{"it is swapped for a new one", func(h *hub) { h.decide(0, "canary", "q"); h.settle() }, "stage q", rollout.ReasonBreached},
		{"another is made mandatory", func(h *hub) {
			drop(h)
			h.settle()
			h.strategy = `"type": "ProgressivePerGroup", "progressivePerGroup": {"mandatoryDecisionGroups": [{"groupName": "staging"}]}`
		}, "stage", rollout.ReasonBreached},
	} {
		t.Run(c.reason, func(t *testing.T) {
			h := servingHub(t, `"type": "ProgressivePerGroup"`)
			c.change(h)
			h.image = bad
			h.run(3 * time.Minute)
			assert.Equal(t, c.reached, h.on(bad))
			assert.Equal(t, c.why, h.last.Rollout.Reason)
		})
	}
}

func TestAFailedClusterWaitsForTheFirstGroupOnly(t *testing.T) {
	h := servingHub(t, staged)
	h.image = "v2 breaks p1"
	h.settle()
	for _, c := range []struct{ image, reached string }{{"v3 breaks dev", "dev"}, {"v4 breaks stage", "dev stage p1"}} {
		h.image = c.image
		h.silent["stage"] = true
		h.run(12 * time.Minute)
		assert.Equal(t, c.reached, h.on(c.image))
	}
}

func TestAClusterThatTheJudgeFailedWaitsForTheFirstGroup(t *testing.T) {
	h := servingHub(t, `"type": "ProgressivePerGroup"`)
	h.opts.Judge = func(_ context.Context, target rollout.Trial) (rollout.Verdict, string) {
		return map[bool]rollout.Verdict{true: rollout.Fail, false: rollout.Pass}[target.Name == "stage"], ""
	}
	for _, h.image = range []string{"v2", "v3 breaks dev"} {
		h.run(time.Minute)
	}
	assert.Equal(t, "stage", h.on("v2"))
}

func TestARollbackThatIsOverLetsNoClusterPastTheFirstGroup(t *testing.T) {
	const strategy = `"type": "ProgressivePerGroup", "rollbackOnFailure": true`
	for _, c := range []struct{ reason, then string }{
		{"the revision changes", strategy},
		{"and rolling back is turned off", `"type": "ProgressivePerGroup"`},
	} {
		t.Run(c.reason, func(t *testing.T) {
			h := servingHub(t, strategy)
			h.image, h.silent["stage"] = "v2 breaks stage", true
			h.settle()
			h.strategy, h.silent["stage"] = strategy+`, "paused": true`, false
			h.settle()
			require.NotNil(t, h.last.Rollout.Rollback)
			h.image, h.strategy, h.silent["dev"] = "v3", c.then, true
			h.run(time.Minute)
			assert.Equal(t, "dev", h.on("v3"))
		})
	}
}

// forget deletes the record and the templates, as the garbage collector does for an earlier owner.
func (h *hub) forget() {
	require.NoError(h.t, h.Delete(h.t.Context(), h.record()))
	for _, template := range h.list("apps/v1", "ControllerRevision") {
		require.NoError(h.t, h.Delete(h.t.Context(), &template))
	}
}

func TestACanaryThatWasThereFirstHoldsNothing(t *testing.T) {
	const strategy = `"type": "ProgressivePerGroup", "progressivePerGroup": {"mandatoryDecisionGroups": [{"groupName": "dev"}]}`
	for _, c := range []struct {
		reason string
		play   func(h *hub)
	}{
		{"all the others were dropped during the rollout", func(h *hub) {
			others := []string{"stage", "p1", "p2", "p3", "p4"}
			h.reach(false, others...)
			h.decide(1, "staging")
			h.decide(2, "prod")
			h.image = "v2"
			h.settle()
			h.reach(true, others...)
			h.decide(1, "staging", "stage")
			h.decide(2, "prod", others[1:]...)
		}},
		{"it was found on the revision", func(h *hub) {
			h.image, h.strategy = "v2", strategy+`, "gates": [{"groupName": "staging"}]`
			h.settle()
			h.forget()
			h.image, h.strategy = "v3", strategy+`, "paused": true`
			h.settle()
			h.image, h.strategy = "v2", strategy
		}},
	} {
		t.Run(c.reason, func(t *testing.T) {
			h := servingHub(t, strategy)
			c.play(h)
			h.settle()
			assert.Equal(t, everywhere, h.on("v2"))
			assert.Equal(t, "True Ready", h.ready())
		})
	}
}

func TestWhatAClusterWasFoundOnIsStillJudged(t *testing.T) {
	const strategy = `"type": "ProgressivePerGroup"`
	h := servingHub(t, strategy)
	h.opts.Judge = func(context.Context, rollout.Trial) (rollout.Verdict, string) { return rollout.Fail, "" }
	h.image = "v2"
	h.run(time.Minute)
	h.forget()
	h.image, h.strategy = "v3", strategy+`, "paused": true`
	h.run(2 * time.Minute)
	h.image, h.strategy = "v2", strategy
	h.run(2 * time.Minute)
	assert.Equal(t, "dev", h.on("v2"))
	assert.Equal(t, rollout.ReasonBreached, h.last.Rollout.Reason)
}

func TestAFirstGroupThatHoldsTheRestIsNotCalledMandatory(t *testing.T) {
	for lack, play := range map[string]func(h *hub){
		"has no cluster that tries the change": func(h *hub) { h.decide(0, "dev") },
		"is in the decisions no more":          func(h *hub) { h.undecide(0); h.selects(5) },
	} {
		h := servingHub(t, staged)
		play(h)
		h.settle()
		h.image = "v2"
		h.settle()
		assert.Contains(t, h.condition("Ready").Message, `the first group, "dev", is the canary and `+lack)
	}
}
