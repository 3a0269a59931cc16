package placement_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// givenTo returns the images that have been written for a cluster, in order.
func (h *hub) givenTo(cluster string) (images []string) {
	for _, given := range h.given {
		if image, found := strings.CutPrefix(given, cluster+"="); found {
			images = append(images, image)
		}
	}
	return slices.Compact(images)
}

func TestAClusterJoinsAfterTheLastGoodRevisionHasFailed(t *testing.T) {
	// down has v2 fail on the clusters, and then runs for d with the image in the spec.
	down := func(h *hub, clusters, image string, d time.Duration) {
		h.fallen = func(cluster, image string) bool {
			return image == "v2" && slices.Contains(strings.Fields(clusters), cluster)
		}
		h.run(time.Minute)
		h.image = image
		h.run(d)
	}
	blip := func(h *hub) {
		h.sick["dev"] = true
		h.run(0)
		clear(h.sick)
		h.run(time.Minute)
	}
	for name, c := range map[string]struct {
		before       func(h *hub)
		atOnce, ever string
	}{
		"a revert has mended its group": {func(h *hub) { down(h, prod, "v1", time.Minute) }, "v1", "v1"},
		"the revert comes as it joins":  {func(h *hub) { down(h, prod, "v2", 0); h.image = "v1" }, "v1", "v1"},
		"the revert is paused since":    {func(h *hub) { down(h, prod, "v1", time.Minute); h.strategy += `, "paused": true` }, "v1", "v1"},
		"the revert is rolled back":     {func(h *hub) { down(h, prod, "v1", time.Minute); blip(h) }, "v1", "v1"},
		"a newer revision has followed": {func(h *hub) { down(h, prod, "v1", time.Minute); h.image = "v3" }, "v1", "v1 v3"},
		"a bad one has followed":        {func(h *hub) { down(h, prod, "v1", time.Minute); h.image = "v3 breaks dev" }, "v1", "v1"},
		"a fix has reached its group":   {func(h *hub) { down(h, prod, "v3", 22*time.Minute) }, "v3", "v3"},
		"a fix has yet to":              {func(h *hub) { down(h, everywhere, "v3", time.Minute) }, "", "v3"},
		"a fix is on its way": {func(h *hub) {
			down(h, everywhere, "v2", 0)
			h.image = "v3"
			require.NoError(h.t, h.syncOver(h.Cluster))
		}, "", "v3"},
		"a fix waits at a gate":          {func(h *hub) { h.strategy += gatedProd; down(h, everywhere, "v3", time.Minute) }, "", ""},
		"its group serves the revision":  {func(h *hub) { down(h, "dev", "v3", time.Minute) }, "v2", "v2 v3"},
		"most of it does":                {func(h *hub) { down(h, "p1", "v1", time.Minute) }, "v2", "v2 v1"},
		"nothing has mended any cluster": {func(h *hub) { down(h, everywhere, "v2", time.Minute) }, "v2", "v2"},
		"the revert is aborted":          {func(h *hub) { down(h, prod, "v1", time.Minute); h.strategy += `, "abort": true` }, "v2", "v2"},
	} {
		t.Run(name, func(t *testing.T) {
			h := servingHub(t, rollsBack)
			h.image = "v2"
			h.settle()
			c.before(h)
			h.decide(2, "prod", "p1", "p2", "p3", "p4", "p5")
			require.NoError(t, h.syncOver(h.Cluster))
			assert.Equal(t, c.atOnce, joined(h.givenTo("p5")))
			h.settle()
			assert.Equal(t, c.ever, joined(h.givenTo("p5")))
		})
	}
}

func TestAClusterJoinsWhereWhatHasMendedItsGroupIsNotStored(t *testing.T) {
	h := servingHub(t, rollsBack)
	h.image = "v2"
	h.settle()
	earlier := slices.DeleteFunc(h.stored(), isWork)
	h.mend(prod, "v1")
	r := restoring(t, append(earlier, h.storedWorks()...), "v3")
	r.bring(allKinds)
	r.decide(2, "prod", "p1", "p2", "p3", "p4", "p5")
	r.settle()
	assert.Equal(t, []string{"v3"}, r.givenTo("p5"))
}

func TestAClusterThatJoinsOnARevertAndHangsGetsTheNextRevision(t *testing.T) {
	h := servingHub(t, rollsBack)
	h.image = "v2"
	h.settle()
	h.mend(prod, "v1")
	h.run(time.Minute)
	h.silent["p5"] = true
	h.decide(2, "prod", "p1", "p2", "p3", "p4", "p5")
	h.run(0)
	h.image = "v3"
	h.run(45 * time.Minute)
	assert.Equal(t, []string{"v1", "v3"}, h.givenTo("p5"))
}

func TestAClusterThatWasAwayDoesNotCatchUpWithARevisionThatHasFailed(t *testing.T) {
	h := servingHub(t, rollsBack)
	h.reach(false, "p4")
	h.decide(2, "prod", "p1", "p2", "p3")
	h.image = "v2"
	h.settle()
	h.mend("p1 p2 p3", "v1")
	h.run(time.Minute)
	h.image = "v3 breaks dev"
	h.settle()
	require.Equal(t, "False RolledBack", h.ready())
	h.reach(true, "p4")
	h.decide(2, "prod", "p1", "p2", "p3", "p4")
	h.settle()
	assert.Empty(t, h.givenTo("p4"))
}
