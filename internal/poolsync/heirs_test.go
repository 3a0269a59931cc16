package poolsync_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/poolsync"
	"github.com/reconcilekit/reconcilekit/pool"
)

func TestARemovedPoolStaysUntilItsHeirsServe(t *testing.T) {
	n := ptr.To[int32]
	remove := func(w *world) { w.set.Spec.Topology.Pools = w.set.Spec.Topology.Pools[1:] }
	rename := func(w *world) { w.pool(0).Name = "typo" }
	ordered := func(overflow bool, weights ...pool.Weight) pool.ReplicaSpread {
		return pool.ReplicaSpread{Replicas: 6, Strategy: pool.Ordered, Overflow: overflow, Pools: weights}
	}
	a, b, c := pool.Weight{Name: "a"}, pool.Weight{Name: "b"}, pool.Weight{Name: "c"}
	for name, test := range map[string]struct {
		spread pool.ReplicaSpread
		room   map[string]int
		edit   func(*world)
		stays  bool
	}{
		"removed, by weight":                   {spread: pool.ReplicaSpread{Replicas: 6}, edit: remove},
		"removed, in order":                    {spread: ordered(false), edit: remove},
		"renamed to a pool with no pods":       {spread: ordered(true, a, b, c), edit: rename},
		"its heir overflows":                   {spread: ordered(true), room: map[string]int{"b": 1}, edit: remove},
		"its new name overflows":               {spread: pool.ReplicaSpread{Replicas: 6, Overflow: true}, room: map[string]int{"typo": 1}, edit: rename},
		"its new name overflows to full pools": {spread: pool.ReplicaSpread{Replicas: 6, Overflow: true}, room: map[string]int{"typo": 1, "b": 2, "c": 2}, edit: rename, stays: true},
		"its heir has no nodes":                {spread: ordered(false), room: map[string]int{"b": 0}, edit: remove, stays: true},
		"no pool has nodes":                    {spread: ordered(true), room: map[string]int{"b": 0, "c": 0}, edit: remove, stays: true},
		"the maximums leave no room":           {spread: ordered(false, a, pool.Weight{Name: "b", Max: n(1)}, pool.Weight{Name: "c", Max: n(1)}), edit: remove, stays: true},
		"its new name draws on the rest":       {spread: pool.ReplicaSpread{Replicas: 6, Pools: []pool.Weight{{Name: "a", Max: n(1)}}}, room: map[string]int{"typo": 0}, edit: rename, stays: true},
		"a pool that inherits none is down": {
			spread: ordered(false, a, b, pool.Weight{Name: "c", Min: 1}), room: map[string]int{"c": 0}, edit: remove,
		},
		"its own pods are down for now": {spread: ordered(false), room: map[string]int{"a": 0, "b": 0}, edit: remove, stays: true},
	} {
		t.Run(name, func(t *testing.T) {
			forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
				w := spreadWorld(t, kind, *test.spread.DeepCopy(), "a", "b", "c")
				w.limit(test.room)
				w.runFor(2)
				before, fewest := w.serving()[""], w.fewestServing()

				test.edit(w)
				w.runFor(4)
				assert.GreaterOrEqual(t, fewest(), before)
				require.Equal(t, test.stays, len(w.all("a")) > 0)
				if test.stays && test.room != nil {
					assert.True(t, slices.ContainsFunc(w.last.Waits, func(wait reconcilekit.Wait) bool { return wait.Reason == pool.ReasonRemovalBlocked }))
					w.NeverSchedule(func(*corev1.Pod) bool { return false })
					w.runFor(4)
					assert.Empty(t, w.all("a"))
					assert.Equal(t, 6, w.serving()[""])
				}
			})
		})
	}
}

func TestAnEmptyListNeedsNoHeir(t *testing.T) {
	w := spreadWorld(t, poolsync.Deployment, pool.ReplicaSpread{Replicas: 2}, "a")
	w.settle()
	w.set.Spec.Topology.Pools = w.set.Spec.Topology.Pools[:0]
	w.runFor(1)
	assert.Empty(t, w.all("a"))
}

// runFor runs the controller and the cluster for so many minutes.
func (w *world) runFor(minutes int) {
	w.t.Helper()
	for range 2 * minutes {
		for range 100 {
			writes := len(w.Writes())
			w.sync()
			moved, err := w.Step(ctx)
			require.NoError(w.t, err)
			if !moved && writes == len(w.Writes()) {
				break
			}
		}
		require.NoError(w.t, w.Advance(ctx, 30*time.Second))
	}
}
