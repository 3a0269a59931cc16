package poolsync_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/reconcilekit/reconcilekit/pool"
)

func TestPoolsThatAreDownLeaveAFinishedRevisionAtOnce(t *testing.T) {
	for name, test := range map[string]struct {
		up, image string // the pool that still serves, and what the spec then asks for
		paused    bool
		want      string
	}{
		"all are down":       {image: "web:1", want: "a=web:1 b=web:1 canary=web:1"},
		"one still serves":   {up: "b", image: "web:1", want: "a=web:1 b=web:2 canary=web:1"},
		"or for a new one":   {up: "b", image: "web:3", want: "a=web:3 b=web:2 canary=web:3"},
		"not during a pause": {image: "web:1", paused: true, want: "a=web:2 b=web:2 canary=web:2"},
	} {
		t.Run(name, func(t *testing.T) {
			forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
				w := stagedWorld(t, kind, canaryFirst("10m"), "a", "b", "canary")
				w.setImage("web:2")
				w.settle()
				w.NeverReady(func(pod *corev1.Pod) bool {
					return pod.Spec.Containers[0].Image == "web:2" && pod.Labels[pool.PoolLabel] != test.up
				})
				for _, pod := range w.allPods() {
					assert.NoError(t, w.Delete(ctx, &pod))
				}
				w.runFor(3)
				w.setImage(test.image)
				w.set.Spec.RolloutStrategy.Paused = test.paused
				w.runFor(3)
				assert.Equal(t, test.want, w.images())

				w.set.Spec.RolloutStrategy.Paused = false
				w.settle()
				assert.Equal(t, "True/Ready", w.condition("Ready"))
			})
		})
	}
}
