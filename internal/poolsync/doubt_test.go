package poolsync_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/internal/poolsync"
	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/rollout"
)

func TestAPoolThatGoesDownInARolloutGoesBackAlone(t *testing.T) {
	const halted, done, back = "a=web:2 b=web:1 c=web:1", "a=web:2 b=web:2 c=web:2", "a=web:1 b=web:1 c=web:1"
	for name, test := range map[string]struct {
		// The pool b is updated in minute 3, and its new pods take until minute 5. It is down between these minutes.
		from, until int
		zones, want string
	}{
		"and halts the rollout while it is down": {4, 99, "a b c", halted},
		"which goes on once it is back":          {4, 18, "a b c", done},
		"or has lost its Nodes":                  {4, 99, "a c", "a=web:2 b=web:1 c=web:2"},
		"whose return blames nothing":            {4, 12, "a c", done},
		"the same in its soak":                   {6, 18, "a b c", done},
		"one that was down before is passed by":  {3, 99, "a b c", done},
		"if going back mends it, all go back":    {4, 10, "a b c", back},
	} {
		t.Run(name, func(t *testing.T) {
			forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
				z := newZonedWorld(t, kind, &pool.Rollout{Strategy: rollout.Strategy{
					Type: rollout.Progressive, RollbackOnFailure: true,
					Progressive: &rollout.ProgressiveSettings{Health: rollout.Health{MinSuccessTime: "3m", ProgressDeadline: "5m"}},
				}})
				z.setImage("web:2")
				for minute := range 30 {
					z.NeverReady(func(pod *corev1.Pod) bool {
						isDown := minute >= test.from && minute < test.until
						return pod.Labels[pool.PoolLabel] == "b" && isDown || minute < 5 && failsIn("b", "web:2")(pod)
					})
					require.NoError(t, z.Advance(ctx, 0))
					z.runIn(map[bool]string{true: "a b c", false: test.zones}[minute < 11 || minute > test.until], 1)
				}
				assert.Equal(t, test.want, z.images())
			})
		})
	}
}

func TestAPoolWithNoReplicasHasNotMended(t *testing.T) {
	for name, overflow := range map[string]bool{"by overflow": true, "by its weight": false} {
		t.Run(name, func(t *testing.T) {
			z := newZonedWorld(t, poolsync.Deployment, &pool.Rollout{Strategy: rollout.Strategy{
				Type: rollout.Progressive, RollbackOnFailure: true,
				Progressive: &rollout.ProgressiveSettings{Health: rollout.Health{MinSuccessTime: "2m", ProgressDeadline: "5m"}},
			}})
			z.daemon.Spec.Spread.Overflow = overflow
			z.setImage("web:2")
			z.runIn("a b c", 4)
			inC := func(pod *corev1.Pod) bool { return pod.Labels[pool.PoolLabel] == "c" }
			z.NeverSchedule(inC)
			z.LoseNode(func(pod *corev1.Pod) bool { return inC(pod) && pod.Spec.NodeName != "" })
			z.runIn("a b c", 7)
			if !overflow {
				z.daemon.Spec.Spread.Pools = []pool.Weight{{Name: "c", Weight: ptr.To[int32](0)}}
			}
			z.runIn("a b c", 15)
			assert.Contains(t, z.images(), "a=web:2 b=web:2")
		})
	}
}
