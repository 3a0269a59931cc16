package poolsync_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/internal/poolsync"
	"github.com/reconcilekit/reconcilekit/pool"
)

func TestScalingInTakesABadUpdateNoFurther(t *testing.T) {
	for how, scale := range map[string]func(*world, int32){
		"the pool's count": func(w *world, n int32) { w.pool(0).Replicas = &n },
		"a patch":          func(w *world, n int32) { w.pool(0).Patch = rawPatch(fmt.Sprintf(`{"spec":{"replicas":%d}}`, n)) },
		"the total":        func(w *world, n int32) { w.pool(0).Replicas, w.set.Spec.Spread = nil, &pool.ReplicaSpread{Replicas: n} },
		"a maximum": func(w *world, n int32) {
			w.pool(0).Replicas, w.set.Spec.Spread = nil, &pool.ReplicaSpread{Replicas: 4, Pools: []pool.Weight{{Name: "a", Max: &n}}}
		},
	} {
		for _, test := range []struct {
			to, replicas int32
			then         string
		}{{3, 4, "web:2"}, {2, 3, "web:1"}, {1, 2, "web:2"}, {0, 0, "web:2"}} {
			t.Run(fmt.Sprint(how, " to ", test.to), func(t *testing.T) {
				w := newWorld(t, poolsync.StatefulSet, "a")
				scale(w, 4)
				w.settle()
				w.setImage("web:bad")
				w.settle()

				fewest := w.fewestServing()
				scale(w, test.to)
				w.settle()
				assert.Equal(t, test.replicas, w.replicas("a"))
				assert.EqualValues(t, test.to, w.serving()[""])
				assert.EqualValues(t, test.to, fewest())

				w.setImage(test.then)
				w.settle()
				assert.Equal(t, test.to, w.replicas("a"))
				assert.Equal(t, "a=RolledOut", w.states())
			})
		}
	}
}

func TestScalingInDuringAGoodUpdateEndsAtTheCount(t *testing.T) {
	w := newWorld(t, poolsync.StatefulSet, "a")
	w.pool(0).Replicas = ptr.To[int32](4)
	w.settle()
	w.setImage("web:2")
	w.sync()
	_, err := w.Step(ctx)
	assert.NoError(t, err)
	w.pool(0).Replicas = ptr.To[int32](1)
	w.settle()
	assert.EqualValues(t, 1, w.replicas("a"))
	assert.Equal(t, "True/Ready", w.condition("Ready"))
}

func TestTheLastReplicaDoesNotMoveToAFailingPool(t *testing.T) {
	for name, minutes := range map[string]int{"before its deadline": 1, "after it": 7} {
		t.Run(name, func(t *testing.T) {
			forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
				z := newZonedWorld(t, kind, zoneAFirst("5m"))
				z.setImage("web:bad")
				z.runIn("a b c", minutes)
				z.daemon.Spec.Spread = &pool.ReplicaSpread{Replicas: 1, Strategy: pool.Ordered}
				z.runIn("a b c", 10)
				assert.Equal(t, map[string]int{"": 2, "a": 1, "b": 1}, z.serving())

				z.setImage("web:2")
				z.runIn("a b c", 12)
				assert.Equal(t, map[string]int{"": 1, "a": 1}, z.serving())
				assert.Equal(t, "a=web:2 b=web:2 c=web:2", z.images())
			})
		})
	}
}
