package placement_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"

	"github.com/reconcilekit/reconcilekit/internal/revision"
	"github.com/reconcilekit/reconcilekit/internal/revision/revisiontest"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

func (h *hub) restoreWithSpaces() {
	require.NoError(h.t, revisiontest.Restore(h.t.Context(), h.Cluster, h.AddWebhook, func(*appsv1.ControllerRevision) bool { return true }))
}

func (h *hub) revisions() []appsv1.ControllerRevision {
	var list appsv1.ControllerRevisionList
	require.NoError(h.t, h.List(h.t.Context(), "", nil, &list))
	return list.Items
}

func (h *hub) history() []string { return revisiontest.Describe(h.revisions(), h.owner()) }

// syncWithout makes a pass in which each call with the verb fails for a revision.
func (h *hub) syncWithout(verb reconciletest.Verb) {
	_ = h.syncOver(h.Intercept(func(call reconciletest.Call, do func() error) error {
		if call.Verb == verb && call.Kind == "ControllerRevision" {
			return errOutage
		}
		return do()
	}))
}

func TestRevisionsThatCannotBePatchedAreCopied(t *testing.T) {
	for reason, meanwhile := range map[string]func(*hub){
		"at once":                 func(*hub) {},
		"no copy can be made":     func(h *hub) { h.syncWithout(reconciletest.Create) },
		"the originals stay":      func(h *hub) { h.syncWithout(reconciletest.Delete) },
		"both are restored again": func(h *hub) { h.syncWithout(reconciletest.Delete); h.restoreWithSpaces() },
		"the copies are restored": func(h *hub) { h.settle(); h.restoreWithSpaces() },
		"the record is lost": func(h *hub) {
			h.syncWithout(reconciletest.Delete)
			require.NoError(h.t, h.Delete(h.t.Context(), h.record()))
		},
	} {
		t.Run(reason, func(t *testing.T) {
			h := servingHub(t, rollsBack)
			restore := func(ready string) {
				before := h.history()
				h.given = nil
				h.restoreWithSpaces()
				meanwhile(h)
				h.settle()
				require.Equal(t, before, h.history())
				require.Empty(t, h.given)
				require.Equal(t, ready, h.ready())
			}
			restore("True Ready")

			h.image = "v2 breaks stage"
			h.settle()
			require.Equal(t, everywhere, h.on("v1"))
			restore("False RolledBack")

			h.restoreWithSpaces()
			h.image = "v3"
			meanwhile(h)
			h.settle()
			require.Equal(t, everywhere, h.on("v3"))
			require.Equal(t, "True Ready", h.ready())
			require.Len(t, h.history(), 1)
		})
	}
}

func TestACopyThatLosesItsLabelIsFound(t *testing.T) {
	copyAll := func(h *hub) { h.restoreWithSpaces(); h.settle() }
	for reason, story := range map[string]func(*hub){
		"the first copy":     copyAll,
		"a copy of a copy":   func(h *hub) { copyAll(h); copyAll(h) },
		"its original stays": func(h *hub) { h.restoreWithSpaces(); h.syncWithout(reconciletest.Delete) },
		"the record is lost": func(h *hub) { copyAll(h); require.NoError(h.t, h.Delete(h.t.Context(), h.record())) },
		"during a rollout": func(h *hub) {
			copyAll(h)
			h.image = "v2 breaks stage"
			require.NoError(h.t, h.syncOver(h.Cluster))
		},
	} {
		for _, cached := range []bool{false, true} {
			t.Run(fmt.Sprint(reason, ", cached: ", cached), func(t *testing.T) {
				h := servingHub(t, rollsBack)
				if story(h); cached {
					h.opts.Live = h.Cluster
				}
				for _, r := range h.revisions() {
					if revision.Name(&r) != r.Name {
						r.Labels = nil
						require.NoError(t, h.Update(t.Context(), &r))
					}
				}
				h.image = "v2 breaks stage"
				require.NoError(t, h.syncOver(h.Cluster))
				for _, r := range h.revisions() {
					require.NotEmpty(t, r.Labels, r.Name)
				}
				h.settle()
				require.Equal(t, everywhere, h.on("v1"))
				require.Equal(t, "False RolledBack", h.ready())
				require.Len(t, h.revisions(), 2)
			})
		}
	}
}
