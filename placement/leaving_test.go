package placement_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/placement"
)

func TestAnAbsentClusterIsEmptiedOnlyIfItIsKnownToHaveLeft(t *testing.T) {
	const held, rest = "Unknown DecisionsIncomplete", "dev stage"
	loseRecord := func(h *hub) { require.NoError(t, h.Delete(t.Context(), h.record())) }
	for _, c := range []struct {
		reason      string
		change      func(h *hub)
		keep, ready string
	}{
		{"its decision is deleted", func(h *hub) { h.undecide(2) }, everywhere, held},
		{"and the record too", func(h *hub) { h.undecide(2); loseRecord(h) }, everywhere, held},
		{"and the Placement still counts it", func(h *hub) { h.undecide(2); h.selects(6) }, everywhere, held},
		{"or still names the decision", func(h *hub) { h.undecide(2); h.selects(2, "web-0", "web-2") }, everywhere, held},
		{"its decision drops it, and the Placement does not", func(h *hub) { h.decide(2, "prod"); h.selects(6) }, everywhere, held},
		{"another decision is empty", func(h *hub) { h.undecide(2); h.decide(3, "spare") }, everywhere, held},
		{"the Placement agrees", func(h *hub) { h.undecide(2); h.selects(2, "web-0", "web-1") }, rest, "True Ready"},
		{"with no record", func(h *hub) { h.undecide(2); h.selects(2); loseRecord(h) }, rest, "True Ready"},
		{"the decision is restored empty", func(h *hub) { h.undecide(2); h.run(3 * time.Minute); h.decide(2, "prod") }, rest, "True Ready"},
		{"or whole", func(h *hub) { h.undecide(2); h.run(3 * time.Minute); h.decide(2, "prod", "p1", "p2", "p3", "p4") }, everywhere, "True Ready"},
	} {
		t.Run(c.reason, func(t *testing.T) {
			h := servingHub(t, `"type": "All"`)
			c.change(h)
			h.run(12 * time.Minute)
			assert.Equal(t, c.keep, h.on("v1"))
			assert.Equal(t, c.ready, h.ready())
			assert.Equal(t, c.ready == held, h.last.RequeueAfter > 0, "no watch tells of the Placement")
			assert.Empty(t, h.given)
		})
	}
}

func TestTakingAllOfAClustersObjectsIsExplicit(t *testing.T) {
	type result = func() ([]children.Child, error)
	none := func(list []children.Child) result { return func() ([]children.Child, error) { return list, nil } }
	for _, c := range []struct {
		reason, image, only string
		gives               result
		keep, ready         string
	}{
		{"a nil list", "v2", "", none(nil), everywhere, "False RenderFailed"},
		{"an empty one", "v2", "", none([]children.Child{}), everywhere, "False RenderFailed"},
		{"for one cluster", "v2", "p4", none(nil), everywhere, "False RenderFailed"},
		{"from a new function", "v1", "", none(nil), everywhere, "False RenderFailed"},
		{"Nothing", "v2", "", placement.Nothing, "", "True Ready"},
		{"Nothing for one cluster", "v2", "p4", placement.Nothing, "dev stage p1 p2 p3", "True Ready"},
	} {
		t.Run(c.reason, func(t *testing.T) {
			h := servingHub(t, rollsBack)
			h.image, h.render = c.image, func(cluster, image string) ([]children.Child, error) {
				if image == c.image && (c.only == "" || c.only == cluster) {
					return c.gives()
				}
				return children.Of(work("v1")), nil
			}
			if err := h.trySettle(); c.keep == everywhere {
				require.ErrorContains(t, err, "placement.Nothing()")
			}
			assert.Equal(t, c.keep, h.on("v1"))
			assert.Equal(t, c.ready, h.ready())
		})
	}
}
