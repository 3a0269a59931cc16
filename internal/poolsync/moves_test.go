package poolsync_test

import (
	"errors"
	"fmt"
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

func TestAWeightOfZeroKeepsWhatFitsNowhereElse(t *testing.T) {
	n := ptr.To[int32]
	a, b := pool.Weight{Name: "a", Weight: n(0)}, pool.Weight{Name: "b", Weight: n(0)}
	for name, test := range map[string]struct {
		total  int32
		pools  []pool.Weight // in place of four replicas in a and b
		counts string
		fewest int
	}{
		"in every pool":             {4, []pool.Weight{a, b}, "a=2 b=2", 4},
		"for a pool that is absent": {4, []pool.Weight{a, b, {Name: "c"}}, "a=2 b=2", 4},
		"beyond another's maximum":  {4, []pool.Weight{a, {Name: "b", Max: n(3)}}, "a=1 b=3", 4},
		"no more than the total":    {1, []pool.Weight{a, b}, "a=1 b=0", 1},
		"no more than it has":       {6, []pool.Weight{a, b}, "a=2 b=2", 4},
		"no more than its maximum":  {4, []pool.Weight{{Name: "a", Weight: n(0), Max: n(1)}, b}, "a=1 b=2", 3},
	} {
		for _, overflow := range []bool{false, true} {
			t.Run(fmt.Sprint(name, ", overflow ", overflow), func(t *testing.T) {
				forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
					w := spreadWorld(t, kind, pool.ReplicaSpread{Replicas: 4, Overflow: overflow}, "a", "b")
					w.settle()
					fewest := w.fewestServing()
					w.set.Spec.Spread.Replicas, w.set.Spec.Spread.Pools = test.total, test.pools
					w.settle()
					assert.Equal(t, test.counts, w.counts())
					assert.Equal(t, test.fewest, fewest())
					assert.Equal(t, "False/"+pool.ReasonInsufficientCapacity, w.condition("Ready"))

					w.setImage("web:2")
					w.settle()
					assert.Equal(t, test.counts, w.counts(), "an update takes none away")

					w.addPool("c")
					w.pool(2).Replicas = nil
					w.settle()
					assert.Zero(t, w.replicas("a"))
					assert.Equal(t, "True/Ready", w.condition("Ready"))
				})
			})
		}
	}
}
