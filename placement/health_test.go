package placement_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reconcilekit/reconcilekit/rollout"
)

const oneByOne = `"type": "ProgressivePerGroup", "rollbackOnFailure": true, "progressivePerGroup": {"progressDeadline": "5m", "maxConcurrency": 1}`

func TestASettledFleetThatIsOutOfReachIsNotReady(t *testing.T) {
	for _, lost := range [][]string{{"p2"}, {"dev", "stage", "p1", "p2", "p3", "p4"}} {
		h := servingHub(t, rollsBack)
		h.reach(false, lost...)
		h.run(0)
		assert.Equal(t, "Unknown Unreachable", h.ready())
		assert.Equal(t, rollout.Unreachable, h.last.Status.Clusters[len(lost)-1].State)
		h.reach(true, lost...)
		h.run(0)
		assert.Equal(t, "True Ready", h.ready())
	}
}

func TestAClusterThatWasBrokenAlreadyRollsNothingBack(t *testing.T) {
	join := func(h *hub) { h.decide(2, "prod", "p0", "p1", "p2", "p3", "p4") }
	for _, c := range []struct {
		reason, image string
		before        func(h *hub)
		reached       string
	}{
		{"it had failed", "v2", func(h *hub) { h.sick["p3"] = true; h.run(0) }, everywhere},
		{"it is all of its group, and so halts", "v2", func(h *hub) { h.sick["stage"] = true; h.run(0) }, "dev stage"},
		{"it joins broken", "v2", func(h *hub) { h.sick["p0"] = true; join(h) }, "dev stage p0 p1 p2 p3 p4"},
		{"it joins and never reports", "v2", func(h *hub) { h.silent["p0"] = true; join(h) }, "dev stage p0 p1 p2 p3 p4"},
		{"but a healthy joiner's failure counts", "v2 breaks p0", join, ""},
		{"as does a neighbour's, and the sick one goes back too", "v2 breaks p4", func(h *hub) { h.sick["p3"] = true; h.run(0) }, ""},
		{"and that of one which had recovered", "v2 breaks p3", func(h *hub) { h.sick["p3"] = true; h.run(0); clear(h.sick); h.run(0) }, ""},
	} {
		t.Run(c.reason, func(t *testing.T) {
			h := servingHub(t, oneByOne)
			c.before(h)
			h.image = c.image
			h.run(15 * time.Minute)
			assert.Equal(t, c.reached, h.on(c.image))
			assert.Equal(t, c.reached == "", h.last.Rollout.Rollback != nil)
			assert.NotEqual(t, "True Ready", h.ready())
		})
	}
}

func TestALostClusterTakesNoSlot(t *testing.T) {
	for _, c := range []struct {
		reason  string
		lost    []string
		reached string
		isGood  bool
	}{
		{"the others of its group outvote it", []string{"p1"}, everywhere, true},
		{"half a group does not", []string{"p1", "p2"}, "dev stage p3 p4", false},
		{"the next group waits for it", []string{"stage"}, "dev", false},
	} {
		t.Run(c.reason, func(t *testing.T) {
			h := servingHub(t, oneByOne)
			h.reach(false, c.lost...)
			h.image = "v2"
			h.run(10 * time.Minute)
			assert.Equal(t, c.reached, h.on("v2"))
			assert.Equal(t, c.isGood, h.last.Status.LastGoodRevision == h.last.Status.Rollout.Revision)
			assert.Equal(t, "Unknown Unreachable", h.ready())
			assert.EqualValues(t, "True", h.condition(rollout.ConditionHalted).Status)
			h.reach(true, c.lost...)
			h.settle()
			assert.Equal(t, everywhere, h.on("v2"))
			assert.Equal(t, "True Ready", h.ready())
		})
	}
}

func TestAnAbortLeavesAFinishedRolloutAndStopsTheNext(t *testing.T) {
	h := servingHub(t, staged)
	h.image = "v2"
	h.settle()
	h.strategy += `, "abort": true`
	h.settle()
	require.Equal(t, "True Ready", h.ready())
	h.image = "v3"
	h.settle()
	assert.Equal(t, everywhere, h.on("v2"))
	assert.Equal(t, "False RolledBack", h.ready())
}
