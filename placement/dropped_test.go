package placement_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit/children"
)

func managedCluster(name string) *unstructured.Unstructured {
	return object("cluster.open-cluster-management.io/v1", "ManagedCluster", "", name, nil)
}

// dropP1 does as the scheduler does when the hub loses p1.
func (h *hub) dropP1(replacements ...string) {
	h.reach(false, "p1")
	h.decide(2, "prod", append(replacements, "p2", "p3", "p4")...)
}

func TestAClusterThatIsDroppedWhileUnreachableHasNotLeft(t *testing.T) {
	const others = "dev stage p2 p3 p4"
	dropAll := func(h *hub) {
		h.reach(false, "dev", "stage", "p1", "p2", "p3", "p4")
		for i, group := range []string{"dev", "staging", "prod"} {
			h.decide(i, group)
		}
	}
	away := func(h *hub) { h.dropP1(); h.run(5 * time.Minute) }
	allBack := func(h *hub) {
		dropAll(h)
		h.run(5 * time.Minute)
		h.reach(true, strings.Fields(everywhere)...)
		h.run(5 * time.Minute)
	}
	backWith := func(taint string) func(*hub) {
		return func(h *hub) {
			away(h)
			h.reach(true, "p1")
			patch := `{"spec": {"taints": [{"key": "cluster.open-cluster-management.io/` + taint + `", "effect": "NoSelect"}]}}`
			require.NoError(t, h.Patch(t.Context(), managedCluster("p1"), types.MergePatchType, []byte(patch)))
		}
	}
	for _, c := range []struct {
		reason      string
		change      func(h *hub)
		keep, ready string
	}{
		{"it stays away", away, everywhere, "True Ready"},
		{"with the record lost", func(h *hub) { away(h); h.selects(5); require.NoError(t, h.Delete(t.Context(), h.record())) }, everywhere, "True Ready"},
		{"a restore has lost its status", func(h *hub) { h.dropP1(); h.put(managedCluster("p1")) }, everywhere, "True Ready"},
		{"the whole fleet is away", dropAll, everywhere, "Unknown Unreachable"},
		{"and back, with nothing chosen yet", allBack, everywhere, "Unknown Unreachable"},
		{"and then one is deleted", func(h *hub) { allBack(h); require.NoError(t, h.Delete(t.Context(), managedCluster("p1"))) }, others, "Unknown Unreachable"},
		{"and then the others are chosen", func(h *hub) {
			allBack(h)
			h.decide(0, "dev", "dev")
			h.decide(1, "staging", "stage")
			h.decide(2, "prod", "p2", "p3", "p4")
		}, others, "True Ready"},
		{"it is back, and still tainted", backWith("unreachable"), everywhere, "True Ready"},
		{"or tainted as unavailable", backWith("unavailable"), everywhere, "True Ready"},
		{"or for another reason", backWith("retired"), others, "True Ready"},
		{"another takes its place", func(h *hub) { h.dropP1("q") }, everywhere + " q", "True Ready"},
		{"of one that never was healthy", func(h *hub) {
			h.reach(false, "p0")
			h.decide(2, "prod", "p0", "p1", "p2", "p3", "p4")
			h.run(0)
			h.decide(2, "prod", "p1", "p2", "p3", "p4", "q")
		}, "dev stage p0 p1 p2 p3 p4 q", "True Ready"},
		{"the function knows it no more", func(h *hub) {
			away(h)
			h.render = func(cluster, image string) ([]children.Child, error) {
				if cluster == "p1" {
					return nil, errOutage
				}
				return children.Of(work(image)), nil
			}
		}, everywhere, "True Ready"},
		{"it is back, and soon chosen", func(h *hub) {
			away(h)
			h.reach(true, "p1")
			h.run(50 * time.Second)
			h.decide(2, "prod", "p1", "p2", "p3", "p4")
		}, everywhere, "True Ready"},
		{"it is back, and not chosen", func(h *hub) { away(h); h.reach(true, "p1") }, others, "True Ready"},
		{"its ManagedCluster is deleted", func(h *hub) { away(h); require.NoError(t, h.Delete(t.Context(), managedCluster("p1"))) }, others, "True Ready"},
		{"or waits for its namespace to be empty", func(h *hub) {
			h.dropP1()
			held := managedCluster("p1")
			held.SetFinalizers([]string{"example.com/cleanup"})
			h.put(held)
			h.run(5 * time.Minute)
			require.NoError(t, h.Delete(t.Context(), managedCluster("p1")))
		}, others, "True Ready"},
	} {
		t.Run(c.reason, func(t *testing.T) {
			h := servingHub(t, rollsBack)
			c.change(h)
			h.run(4 * time.Minute)
			assert.Equal(t, c.keep, h.on("v1"))
			assert.Equal(t, c.ready, h.ready())
			assert.NotContains(t, h.given, "p1=v1", "its work was made anew")
			assert.Empty(t, h.last.Steps)
		})
	}
}

func TestADroppedClusterHoldsNoLaterRollout(t *testing.T) {
	h := servingHub(t, rollsBack)
	h.dropP1()
	h.image = "v2"
	h.settle()
	assert.Equal(t, "p1", h.on("v1"))
	assert.Equal(t, "True Ready", h.ready())
	h.reach(true, "p1")
	h.decide(2, "prod", "p1", "p2", "p3", "p4")
	h.settle()
	assert.Equal(t, everywhere, h.on("v2"))
}

func TestAClusterThatIsDroppedInFlightKeepsItsPlace(t *testing.T) {
	const oneByOne = `"type": "ProgressivePerGroup", "progressivePerGroup": {"minSuccessTime": "2m", "maxConcurrency": 1}`
	for _, c := range []struct {
		reason      string
		then        func(h *hub)
		onV2, ready string
	}{
		{"nothing follows it", func(*hub) {}, "dev stage p1", "Unknown Unreachable"},
		{"nor when its group goes", func(h *hub) { h.decide(2, "later", "p2", "p3", "p4") }, "dev stage p1", "Unknown Unreachable"},
		{"it comes back", func(h *hub) { h.reach(true, "p1"); h.decide(2, "prod", "p1", "p2", "p3", "p4") }, everywhere, "True Ready"},
		{"its ManagedCluster is deleted", func(h *hub) { require.NoError(t, h.Delete(t.Context(), managedCluster("p1"))) }, "dev stage p2 p3 p4", "True Ready"},
		{"another revision", func(h *hub) { h.image = "v3" }, "", "True Ready"},
		{"a revert reaches it", func(h *hub) { h.image = "v1" }, "", "True Ready"},
		{"and an abort", func(h *hub) { h.strategy += `, "abort": true` }, "", "False RolledBack"},
	} {
		t.Run(c.reason, func(t *testing.T) {
			h := servingHub(t, oneByOne)
			h.image = "v2"
			h.run(5 * time.Minute)
			require.Equal(t, "dev stage p1", h.on("v2"))
			h.dropP1()
			h.run(3 * time.Minute)
			c.then(h)
			h.settle()
			assert.Equal(t, c.onV2, h.on("v2"))
			assert.Equal(t, c.ready, h.ready())
		})
	}
}

func TestABreachHaltsClustersThatReturn(t *testing.T) {
	for name, c := range map[string]struct {
		maxFailures  string
		listedBefore bool
		onV1         string
	}{
		"they are back":                  {"0", false, "p1 p2"},
		"they are listed while yet lost": {"0", true, "p1 p2"},
		"the failure is one to tolerate": {"1", false, ""},
	} {
		t.Run(name, func(t *testing.T) {
			h := servingHub(t, `"type": "ProgressivePerGroup", "rollbackOnFailure": true, "progressivePerGroup": {"maxFailures": `+c.maxFailures+`}`)
			h.reach(false, "p1", "p2")
			h.decide(2, "prod", "p3", "p4")
			h.run(2 * time.Minute)
			h.image = "v2 breaks p5"
			h.run(5 * time.Minute)
			h.decide(2, "prod", "p3", "p4", "p5")
			h.run(2 * time.Minute)

			h.reach(!c.listedBefore, "p1", "p2")
			h.decide(2, "prod", "p1", "p2", "p3", "p4", "p5")
			h.run(5 * time.Minute)
			assert.Equal(t, c.onV1, h.on("v1"))

			h.reach(true, "p1", "p2")
			h.decide(2, "prod", "p1", "p2", "p3", "p4")
			h.run(5 * time.Minute)
			assert.Equal(t, everywhere, h.on(h.image))
		})
	}
}

func TestARevisionThatNoClusterRanIsNotTheLastGoodOne(t *testing.T) {
	for reason, staying := range map[string][]string{"all are dropped": nil, "all that it changes are": {"dev"}} {
		t.Run(reason, func(t *testing.T) {
			h := servingHub(t, `"type": "Progressive", "rollbackOnFailure": true`)
			h.render = func(cluster, image string) ([]children.Child, error) {
				if cluster == "dev" && len(staying) > 0 {
					image = "v1"
				}
				return children.Of(work(image)), nil
			}
			good := h.last.Status.LastGoodRevision
			h.reach(false, "dev", "stage", "p1", "p2", "p3", "p4")
			h.reach(true, staying...)
			h.decide(0, "dev", staying...)
			h.decide(1, "staging")
			h.decide(2, "prod")
			h.run(5 * time.Minute)
			h.image = "v2 breaks late"
			h.run(30 * time.Minute)
			assert.Equal(t, good, h.last.Status.LastGoodRevision)

			h.decide(2, "prod", "late")
			h.run(30 * time.Minute)
			assert.Contains(t, h.on("v1"), "late")
		})
	}
}

func TestReadyBlamesADroppedClusterOnlyIfTheRolloutWaitsForIt(t *testing.T) {
	h := servingHub(t, rollsBack)
	h.reach(false, "p4")
	h.decide(2, "prod", "p1", "p2", "p3")
	h.run(2 * time.Minute)
	h.image = "v2"
	h.run(time.Minute)
	assert.Contains(t, h.ready(), "Soaking")
}
