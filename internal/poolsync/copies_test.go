package poolsync_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/internal/poolsync"
	"github.com/reconcilekit/reconcilekit/internal/revision"
	"github.com/reconcilekit/reconcilekit/internal/revision/revisiontest"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

func (w *world) restoreWithSpaces() {
	ours := func(r *appsv1.ControllerRevision) bool { return r.Labels["reconcilekit.io/history-of"] != "" }
	require.NoError(w.t, revisiontest.Restore(ctx, w.Cluster, w.AddWebhook, ours))
}

func (w *world) history() []string { return revisiontest.Describe(w.revisions(), w.set) }

// syncWithout makes a pass in which each call with the verb fails for a revision.
func (w *world) syncWithout(verb reconciletest.Verb) {
	_ = w.syncWith(w.Intercept(func(call reconciletest.Call, do func() error) error {
		if call.Verb == verb && call.Kind == "ControllerRevision" {
			return errors.New("outage")
		}
		return do()
	}))
}

func TestRevisionsThatCannotBePatchedAreCopied(t *testing.T) {
	for reason, meanwhile := range map[string]func(*world){
		"at once":                   func(*world) {},
		"no copy can be made":       func(w *world) { w.syncWithout(reconciletest.Create) },
		"the originals stay":        func(w *world) { w.syncWithout(reconciletest.Delete) },
		"both are restored again":   func(w *world) { w.syncWithout(reconciletest.Delete); w.restoreWithSpaces() },
		"the copies are restored":   func(w *world) { w.settle(); w.restoreWithSpaces() },
		"a cache has the originals": func(w *world) { stale := w.Lagging(&appsv1.ControllerRevision{}); w.sync(); _ = w.syncWith(stale) },
	} {
		t.Run(reason, func(t *testing.T) {
			w := newWorld(t, poolsync.Deployment, "a", "b", "canary")
			w.set.Spec.RolloutStrategy = rollingBack()
			w.settle()
			restore := func() {
				before, pods := w.history(), w.pods("b")
				w.restoreWithSpaces()
				meanwhile(w)
				w.settle()
				require.Equal(t, before, w.history())
				require.Equal(t, pods, w.pods("b"))
			}
			restore()
			require.Equal(t, "True/Ready", w.condition("Ready"))

			w.setImage("web:bad")
			w.settle()
			w.requireRolledBack("a=web:1 b=web:1 canary=web:1")
			restore()
			w.requireRolledBack("a=web:1 b=web:1 canary=web:1")

			for _, image := range []string{"web:2", "web:1"} {
				w.restoreWithSpaces()
				w.setImage(image)
				meanwhile(w)
				w.settle()
				require.Equal(t, fmt.Sprintf("a=%s b=%[1]s canary=%[1]s", image), w.images())
				require.Equal(t, "True/Ready", w.condition("Ready"))
			}
			require.Len(t, w.revisions(), 3+3, "three templates, and a record for each pool")
		})
	}
}

func TestACopyOutlastsItsOriginal(t *testing.T) {
	w := settledWorld(t, poolsync.Deployment, "a")
	w.restoreWithSpaces()
	w.syncWithout(reconciletest.Delete)
	original := revision.Name(&w.revisions()[0])
	w.set.Spec.RevisionHistoryLimit = ptr.To[int32](0)
	w.setImage("web:2")
	var deleted []string
	w.Watch(func(write reconciletest.Write) {
		if write.Verb == reconciletest.Delete && write.Kind == "ControllerRevision" {
			deleted = append(deleted, write.Before().GetName())
		}
	})
	w.settle()
	require.Equal(t, []string{original, original + "-copy-1"}, deleted)
}
