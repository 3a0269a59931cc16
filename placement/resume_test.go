package placement_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reconcilekit/reconcilekit/rollout"
)

// fall has an image fail on the clusters from now on, as well as what has failed so far.
func (h *hub) fall(image, clusters string) {
	earlier := h.fallen
	h.fallen = func(cluster, runs string) bool {
		return runs == image && slices.Contains(strings.Fields(clusters), cluster) || earlier != nil && earlier(cluster, runs)
	}
}

// runUntil lets time pass until the image is on those clusters.
func (h *hub) runUntil(image, clusters string) {
	for i := 0; h.on(image) != clusters; i++ {
		require.Less(h.t, i, 120, "%s is on %s", image, h.on(image))
		h.run(time.Minute)
	}
}

func TestAFixReachesClustersThatAreDownOutOfTurn(t *testing.T) {
	for name, c := range map[string]struct {
		strategy string
		hangs    bool
		downFor  time.Duration
		state    rollout.State
		onV2     string
	}{
		"they have failed":       {rollsBack, false, time.Minute, rollout.Failed, "dev stage p3 p4"},
		"they have timed out":    {rollsBack, true, 31 * time.Minute, rollout.TimeOut, "dev stage p3 p4"},
		"there is no deadline":   {`"type": "ProgressivePerGroup", "progressivePerGroup": {"minSuccessTime": "10m"}`, true, time.Minute, rollout.Progressing, "dev stage p3 p4"},
		"they may be restarting": {rollsBack, true, time.Minute, rollout.Progressing, "dev stage"},
	} {
		t.Run(name, func(t *testing.T) {
			h := servingHub(t, c.strategy)
			h.hangs = c.hangs
			h.fall("v1", "p3 p4")
			h.run(c.downFor)
			h.image = "v2"
			h.run(time.Minute)
			assert.Equal(t, c.state, h.last.Status.Clusters[0].State)
			h.run(12 * time.Minute)
			assert.Equal(t, c.onV2, h.on("v2"))
		})
	}
}

func TestTheNextRevisionCancelsNoReturn(t *testing.T) {
	lose := func(h *hub) { h.reach(false, "p1"); h.decide(2, "prod", "p2", "p3", "p4") }
	rollBack := func(h *hub) { h.fall("v2", "dev"); h.sick["dev"] = true; h.run(0); clear(h.sick) }
	underWay := func(h *hub) { h.runUntil("v2", "dev stage p1 p2") }
	for name, c := range map[string]struct {
		before func(h *hub)
		// down are those on which v2 fails once v3 is in the spec.
		down, setting, onV2 string
	}{
		"a cluster was away during a rollback":  {func(h *hub) { underWay(h); h.run(11 * time.Minute); lose(h); rollBack(h); h.run(time.Minute) }, prod, "", ""},
		"a rollback had not reached them":       {func(h *hub) { underWay(h); h.silent["dev"] = true; h.fall("v2", "p2"); h.run(time.Minute) }, prod, "", ""},
		"they still serve":                      {func(h *hub) { underWay(h); h.silent["dev"] = true; h.fall("v2", "p2"); h.run(time.Minute) }, "", "", ""},
		"not during a pause":                    {func(h *hub) { underWay(h); h.strategy += `, "paused": true`; h.image = "v1"; h.run(0) }, prod, `, "paused": true`, "dev stage p1 p2"},
		"a revert had not reached them":         {func(h *hub) { underWay(h); h.silent["dev"] = true; h.image = "v1"; h.run(time.Minute) }, prod, "", ""},
		"one was away during a finished revert": {func(h *hub) { h.settle(); lose(h); h.image = "v1"; h.settle() }, prod, "", ""},
		"that one still serves":                 {func(h *hub) { h.settle(); lose(h); h.image = "v1"; h.settle() }, "", "", "p1"},
		"a finished revision was half reverted": {func(h *hub) { h.settle(); h.image = "v1"; h.runUntil("v1", "dev stage") }, prod, "", ""},
		"nothing was taken back":                {func(h *hub) { h.settle() }, prod, "", prod},
	} {
		for _, hangs := range []bool{false, true} {
			t.Run(name, func(t *testing.T) {
				h := servingHub(t, rollsBack)
				h.image = "v2"
				c.before(h)
				h.hangs, h.image, h.strategy = hangs, "v3", rollsBack+gatedProd+c.setting
				h.run(0)
				clear(h.silent)
				h.run(time.Minute)
				h.fall("v2", c.down)
				h.reach(true, "p1")
				h.decide(2, "prod", "p1", "p2", "p3", "p4")
				h.settle()
				assert.Equal(t, c.onV2, h.on("v2"))
				assert.NotContains(t, h.on("v3"), "p")
			})
		}
	}
}

func TestClustersThatServeGoOnReturningInTurn(t *testing.T) {
	h := servingHub(t, rollsBack)
	h.untilTheFailure()
	h.silent["dev"] = true
	h.run(0)
	h.image, h.strategy = "v3", rollsBack+gatedProd
	h.silent["stage"], h.silent["p1"] = true, true
	h.run(time.Minute)
	assert.Contains(t, h.on(lateFailure), "p2 p3")
	clear(h.silent)
	h.settle()
	assert.Equal(t, prod, h.on("v1"))
}

func TestARollbackTakesNoServingClusterToARevisionThatIsDown(t *testing.T) {
	for name, c := range map[string]struct {
		down string
		then func(h *hub)
		onV2 string
	}{
		"it is down wherever it runs": {everywhere, func(*hub) {}, "dev stage p1"},
		"one restarts meanwhile":      {everywhere, func(h *hub) { h.sick["dev"] = true; h.run(0); clear(h.sick) }, "dev stage p1"},
		"it recovers":                 {everywhere, func(h *hub) { h.fallen = nil }, ""},
		"an abort is obeyed":          {"p3 p4", func(h *hub) { h.strategy += `, "abort": true` }, ""},
		"one is down by itself":       {"p4", func(*hub) {}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			h := servingHub(t, rollsBack)
			h.image = "v2"
			h.runUntil("v2", "dev stage p1 p2")
			h.run(time.Minute)
			h.fall("v1", c.down)
			h.fall("v2", "p2")
			h.run(32 * time.Minute)
			c.then(h)
			h.settle()
			assert.Equal(t, "False RolledBack", h.ready())
			assert.Equal(t, c.onV2, h.on("v2"))
		})
	}
}
