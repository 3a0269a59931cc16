package poolsync_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reconcilekit/reconcilekit/pool"
)

func TestAPodThatNeverHadRoomHoldsUpNoUpdate(t *testing.T) {
	grow := func(w *world) { w.set.Spec.Spread.Replicas = 3 }
	update := func(w *world) { w.setImage("web:2") }
	pass := func(w *world) { w.sync() }
	wait := func(w *world) { require.NoError(w.t, w.Advance(ctx, 0)) }
	for name, story := range map[string][]func(*world){
		"it grows with the update":   {grow, update, pass, wait},
		"it grows just before":       {grow, pass, wait, update, pass, wait},
		"it grows during the update": {update, pass, grow, pass, wait},
	} {
		t.Run(name, func(t *testing.T) {
			forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
				w := spreadWorld(t, kind, pool.ReplicaSpread{Replicas: 2, Strategy: pool.Ordered, Overflow: true}, "a", "b")
				w.limit(map[string]int{"a": 2})
				w.settle()
				for _, act := range story {
					act(w)
				}
				w.settle()
				assert.Equal(t, "True/Ready", w.condition("Ready"))
				assert.Equal(t, map[string]int{"": 3, "a": 2, "b": 1}, w.serving())
				for _, pod := range w.allPods() {
					assert.Equal(t, "web:2", pod.Spec.Containers[0].Image, pod.Name)
				}
			})
		})
	}
}
