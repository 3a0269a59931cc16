package poolsync_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reconcilekit/reconcilekit/pool"
)

// evict deletes the pods of the pools.
func (w *world) evict(pools map[string]int) {
	for _, pod := range w.allPods() {
		if _, ok := pools[pod.Labels[pool.PoolLabel]]; ok {
			require.NoError(w.t, w.Delete(ctx, &pod))
		}
	}
}

func TestARevisionThatShipsWhileNoPodHasANode(t *testing.T) {
	for image, want := range map[string]string{"web:bad": "a=web:1 canary=web:1", "web:2": "a=web:2 canary=web:2"} {
		for _, overflow := range []bool{false, true} {
			t.Run(fmt.Sprint(image, "/overflow=", overflow), func(t *testing.T) {
				forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
					w := spreadWorld(t, kind, pool.ReplicaSpread{Replicas: 4, Overflow: overflow}, "a", "canary")
					w.set.Spec.RolloutStrategy = rollingBack()
					w.settle()
					room := map[string]int{"a": 0, "canary": 0}
					w.limit(room)
					w.evict(room)
					w.runFor(3)
					w.setImage(image)
					w.runFor(4)
					clear(room)
					w.runFor(30)
					assert.Equal(t, 4, w.serving()[""])
					if overflow || kind.Stateful || image == "web:2" { // a Deployment's old pods come up
						assert.Equal(t, want, w.images())
					}
				})
			})
		}
	}
}
