package placement_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit/internal/revision"
	"github.com/reconcilekit/reconcilekit/internal/revision/revisiontest"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

func (h *hub) restoreWithSpaces() {
	require.NoError(h.t, revisiontest.Restore(h.t.Context(), h.Cluster, h.AddWebhook, func(*appsv1.ControllerRevision) bool { return true }))
}

// history describes the revisions, apart from which of them are copies.
func (h *hub) history() (lines []string) {
	for _, r := range h.list("apps/v1", "ControllerRevision") {
		name, _ := revision.SplitName(r.GetName())
		lines = append(lines, fmt.Sprint(name, r.Object["revision"], r.GetAnnotations(), metav1.IsControlledBy(&r, h.owner()), r.Object["data"]))
	}
	slices.Sort(lines)
	return lines
}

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
