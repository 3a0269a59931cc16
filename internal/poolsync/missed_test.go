package poolsync_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/reconcilekit/reconcilekit/pool"
)

func TestAPoolThatReturnsDuringARollbackGetsWhatItMissed(t *testing.T) {
	for name, test := range map[string]struct {
		failsIn string
		before  func(zonedWorld) // the rollback
		during  func(*pool.Rollout)
		minutes int
		want    string
	}{
		"one at a time":            {minutes: 2, want: "a=web:2 b=web:2 c=web:1"},
		"to the last":              {minutes: 9, want: "a=web:2 b=web:2 c=web:2"},
		"under an abort":           {during: func(r *pool.Rollout) { r.RollbackOnFailure, r.Abort = false, true }, minutes: 9, want: "a=web:2 b=web:2 c=web:2"},
		"not while paused":         {during: func(r *pool.Rollout) { r.Paused = true }, minutes: 9, want: "a=web:2 b=web:1 c=web:1"},
		"one that fails goes back": {failsIn: "c", minutes: 12, want: "a=web:2 b=web:2 c=web:1"},
		"and stops the rest":       {failsIn: "b", minutes: 12, want: "a=web:2 b=web:1 c=web:1"},
		"as does an earlier failure": {failsIn: "b", minutes: 2, want: "a=web:2 b=web:1 c=web:1", before: func(z zonedWorld) {
			z.runIn("a b c", 7)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
				strategy := zoneAFirst("5m")
				strategy.RollbackOnFailure = true
				z := newZonedWorld(t, kind, strategy)
				z.NeverReady(func(pod *corev1.Pod) bool {
					return failsIn(test.failsIn, "web:2")(pod) || failsIn("a", "web:3")(pod)
				})
				z.setImage("web:2")
				if z.runIn("a", 5); test.before != nil {
					test.before(z)
				}
				z.setImage("web:3")
				if z.runIn("a", 7); test.during != nil {
					test.during(strategy)
				}
				z.runIn("a b c", test.minutes)
				assert.Equal(t, test.want, z.images())
			})
		})
	}
}
