package poolsync_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/pool"
)

func TestScalingDoesNotRestartASoak(t *testing.T) {
	bySpec := func(w *world, n int32) { w.pool(1).Replicas = ptr.To(n) }
	for name, test := range map[string]struct {
		scale func(w *world, n int32)
		want  string
	}{
		"by the spec":      {bySpec, "web:2"},
		"by an autoscaler": {func(w *world, n int32) { w.pool(1).Replicas = nil; w.scale("canary", n) }, "web:2"},
		"unless the new pods never come": {func(w *world, _ int32) {
			w.limit(map[string]int{"canary": 2})
			bySpec(w, 6)
		}, "web:1"},
		"unless it loses pods meanwhile": {func(w *world, n int32) {
			bySpec(w, n)
			w.sync()
			w.LoseNode(func(pod *corev1.Pod) bool { return pod.Labels[pool.PoolLabel] == "canary" })
			w.NeverReady(func(pod *corev1.Pod) bool { return pod.Labels[pool.PoolLabel] == "canary" })
			w.runFor(1)
			w.NeverReady(func(*corev1.Pod) bool { return false })
		}, "web:1"},
	} {
		t.Run(name, func(t *testing.T) {
			forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
				w := stagedWorld(t, kind, canaryFirst("5m"), "a", "canary")
				w.setImage("web:2")
				w.runFor(1)
				for i, n := range []int32{5, 2, 6, 3, 7, 2, 5} {
					test.scale(w, n)
					if w.runFor(1); i < 3 {
						assert.Equal(t, "web:1", w.container("a").Image, "the soak was cut short")
					}
				}
				assert.Equal(t, test.want, w.container("a").Image)
			})
		})
	}
}
