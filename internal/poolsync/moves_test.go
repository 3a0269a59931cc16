package poolsync_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/poolsync"
	"github.com/reconcilekit/reconcilekit/pool"
)

func TestReplicasLeaveAsTheirReplacementsServe(t *testing.T) {
	n := ptr.To[int32]
	a, b, c := pool.Weight{Name: "a"}, pool.Weight{Name: "b"}, pool.Weight{Name: "c"}
	for name, test := range map[string]struct {
		spread        pool.ReplicaSpread // in place of four replicas in a and b
		room          int                // in c, which is new
		waiting, done string
		fewest        int
	}{
		"to a new pool":         {pool.ReplicaSpread{Replicas: 4, Pools: []pool.Weight{{Name: "c", Weight: n(2)}}}, 0, "a=2 b=2 c=2", "a=1 b=1 c=2", 4},
		"to an earlier pool":    {pool.ReplicaSpread{Replicas: 4, Strategy: pool.Ordered, Pools: []pool.Weight{c, a, b}}, 0, "a=2 b=2 c=4", "a=0 b=0 c=4", 4},
		"as far as they serve":  {pool.ReplicaSpread{Replicas: 4, Pools: []pool.Weight{{Name: "a", Weight: n(0)}, {Name: "b", Weight: n(0)}}}, 1, "a=2 b=1 c=4", "a=0 b=0 c=4", 4},
		"under a lower total":   {pool.ReplicaSpread{Replicas: 1, Strategy: pool.Ordered, Pools: []pool.Weight{c}}, 0, "a=1 b=0 c=1", "a=0 b=0 c=1", 1},
		"under a lower maximum": {pool.ReplicaSpread{Replicas: 4, Strategy: pool.Ordered, Pools: []pool.Weight{c, {Name: "a", Max: n(1)}}}, 0, "a=1 b=2 c=4", "a=0 b=0 c=4", 3},
	} {
		t.Run(name, func(t *testing.T) {
			forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
				w := spreadWorld(t, kind, pool.ReplicaSpread{Replicas: 4}, "a", "b")
				w.settle()
				fewest := w.fewestServing()
				w.limit(map[string]int{"c": test.room})
				w.addPool("c")
				w.pool(2).Replicas, w.set.Spec.Spread = nil, test.spread.DeepCopy()
				w.settle()
				assert.Equal(t, test.waiting, w.counts())
				assert.Equal(t, pool.ReasonMoving, w.summary("a").Reason)
				assert.Contains(t, w.last.String(), "until other pools serve in their place")

				w.limit(nil)
				w.settle()
				assert.Equal(t, test.done, w.counts())
				assert.Equal(t, test.fewest, fewest())
				assert.Equal(t, "True/Ready", w.condition("Ready"))
			})
		})
	}
}

func TestReplicasMoveWithinAFullQuota(t *testing.T) {
	for name, test := range map[string]struct {
		kind          *pool.Kind
		total, fewest int
		counts        string
	}{
		"one at a time":                 {poolsync.Deployment, 3, 2, "a=0 b=3"},
		"never the only one":            {poolsync.Deployment, 1, 1, "a=1 b=1"},
		"a StatefulSet gives no reason": {poolsync.StatefulSet, 3, 3, "a=3 b=3"},
	} {
		t.Run(name, func(t *testing.T) {
			w := spreadWorld(t, test.kind, pool.ReplicaSpread{Replicas: int32(test.total), Strategy: pool.Ordered}, "a", "b")
			w.settle()
			w.limitPods(test.total)
			fewest := w.fewestServing()
			w.set.Spec.Spread.Pools = []pool.Weight{{Name: "b"}}
			w.runFor(3)
			assert.Equal(t, test.counts, w.counts())
			assert.Equal(t, test.fewest, fewest())
			assert.Equal(t, w.replicas("a") > 0, w.summary("a").Reason == pool.ReasonMoving)
		})
	}
}

// limitPods is a ResourceQuota on the number of pods.
func (w *world) limitPods(most int) {
	w.AddWebhook(func(obj, old reconcilekit.Object) error {
		if _, isPod := obj.(*corev1.Pod); isPod && old == nil && len(w.allPods()) >= most {
			return errors.New("exceeded quota: pods")
		}
		return nil
	})
}
