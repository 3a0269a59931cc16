package poolsync_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/adapter"
	"github.com/reconcilekit/reconcilekit/internal/poolsync"
	"github.com/reconcilekit/reconcilekit/pool"
)

func TestAWorkloadThatTheCacheLacksIsNotDoubled(t *testing.T) {
	for name, arrive := range map[string]func(*world){
		"the pool named it, and no longer does": func(w *world) {
			w.runPlain()
			w.pool(0).Adopt = plainName
			w.settle()
			w.pool(0).Adopt = ""
		},
		"OpenYurt made it": func(w *world) { w.openYurts("web-lyon-x7k2p", "lyon", nil) },
	} {
		t.Run(name, func(t *testing.T) {
			forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
				w := newWorld(t, kind, "lyon")
				empty := w.Lagging()
				arrive(w)
				w.settle()
				w.opts.Live = w.Cluster
				require.NoError(t, w.syncWith(empty))
				assert.Len(t, list(t, w, kind), 1)
			})
		})
	}
}

func TestAChangeOfKindDoesNotMakeAPoolNew(t *testing.T) {
	for name, test := range map[string]struct {
		before func(*world)
		stays  bool
	}{
		"it was there before the other was removed": {before: func(w *world) {
			w.set.Spec.Topology.Pools = w.set.Spec.Topology.Pools[1:]
			w.set.Spec.WorkloadTemplate = templateOf(poolsync.StatefulSet, podTemplate("web:bad"))
			seen := observe(w.t, w)
			seen.Now = w.Clock().Now()
			result, err := adapter.Plan(w.set, seen, w.opts)
			require.NoError(w.t, err)
			for _, step := range result.Steps {
				if step.Verb == reconcilekit.Create { // the deletion is lost
					require.NoError(w.t, w.Create(ctx, step.Object))
				}
			}
		}},
		"it may be the other's new name, and has never served": {stays: true, before: func(w *world) {
			w.NeverReady(func(pod *corev1.Pod) bool { return pod.Labels[pool.PoolLabel] == "new" })
			w.pool(0).Name = "new"
			w.runFor(1)
			w.set.Spec.WorkloadTemplate = templateOf(poolsync.StatefulSet, podTemplate("web:1"))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			w := settledWorld(t, poolsync.Deployment, "a", "b")
			test.before(w)
			w.runFor(12)
			assert.Equal(t, test.stays, len(w.all("a")) > 0)
		})
	}
}
