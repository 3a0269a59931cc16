package poolsync_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/rollout"
)

func TestRelapsesShareOneDeadline(t *testing.T) {
	for name, test := range map[string]struct {
		deadline        string
		up, down, times int
		want            string
	}{
		"a crash loop":                        {"3m", 1, 2, 2, "web:1"},
		"one short relapse, late in the soak": {"3m", 4, 2, 1, "web:2"},
		"relapses with a whole soak between":  {"3m", 6, 2, 2, "web:2"},
		"with no deadline, ten minutes":       {"", 1, 6, 2, "web:1"},
		"unless it is turned off":             {"None", 1, 11, 1, "web:2"},
	} {
		t.Run(name, func(t *testing.T) {
			forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
				strategy := rollingBack()
				strategy.ProgressivePerGroup.Health = rollout.Health{MinSuccessTime: "5m", ProgressDeadline: test.deadline}
				w, down := stagedWorld(t, kind, strategy, "a", "canary"), false
				w.NeverReady(func(pod *corev1.Pod) bool { return down && failsIn("canary", "web:2")(pod) })
				strategy.Gates = []rollout.Gate{{GroupName: "second"}}
				w.setImage("web:2")
				for range test.times {
					down = false
					w.runFor(test.up)
					down = true
					w.runFor(test.down)
				}
				assert.Equal(t, test.want, w.container("canary").Image)
			})
		})
	}
}
