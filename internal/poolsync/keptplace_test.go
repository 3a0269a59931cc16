package poolsync_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/internal/poolsync"
	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/rollout"
)

func TestAPoolThatLosesItsNodesInFlightKeepsItsPlace(t *testing.T) {
	for name, test := range map[string]struct {
		before, away int // minutes
		image, want  string
	}{
		"nothing follows it":         {1, 4, "web:2", "a=web:2 b=web:1 c=web:1"},
		"for one deadline":           {1, 6, "web:2", "a=web:2 b=web:2 c=web:1"},
		"unless it had passed":       {4, 3, "web:2", "a=web:2 b=web:2 c=web:2"},
		"or had not yet been picked": {0, 1, "web:2", "a=web:1 b=web:2 c=web:1"},
		"a revert does not wait":     {4, 1, "web:1", "a=web:2 b=web:1 c=web:1"},
	} {
		t.Run(name, func(t *testing.T) {
			z := newZonedWorld(t, poolsync.Deployment, &pool.Rollout{Strategy: rollout.Strategy{
				Type: rollout.Progressive, Progressive: &rollout.ProgressiveSettings{Health: rollout.Health{MinSuccessTime: "3m", ProgressDeadline: "5m"}},
			}})
			z.setImage("web:2")
			z.runIn("a b c", test.before)
			z.setImage(test.image)
			z.runIn("b c", test.away)
			assert.Equal(t, test.want, z.images())
		})
	}
}

func TestAPoolThatHadFailedHoldsTheRolloutWithoutItsNodes(t *testing.T) {
	const held, goesOn = "a=web:2 b=web:1 c=web:1", "a=web:2 b=web:2 c=web:2"
	for name, test := range map[string]struct {
		oldDownAt int // minutes after the update
		then      func(zonedWorld)
		want      string
	}{
		"for good":                  {99, func(zonedWorld) {}, held},
		"though it went down later": {7, func(zonedWorld) {}, held},
		"and through scaling":       {99, func(z zonedWorld) { z.daemon.Spec.Spread.Replicas = 8 }, held},
		"until there is a fix":      {99, func(z zonedWorld) { z.setImage("web:3") }, "a=web:2 b=web:3 c=web:3"},
		"or it is tolerated": {99, func(z zonedWorld) {
			z.daemon.Spec.RolloutStrategy.Progressive.MaxFailures = ptr.To(intstr.FromInt32(1))
		}, goesOn},
		"or its workload is deleted":      {99, func(z zonedWorld) { assert.NoError(z.t, z.Delete(ctx, z.workload("a"))) }, "b=web:2 c=web:2"},
		"unless it was down before":       {0, func(zonedWorld) {}, goesOn},
		"or its old pods went down first": {2, func(zonedWorld) {}, goesOn},
	} {
		t.Run(name, func(t *testing.T) {
			forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
				z, minute := newZonedWorld(t, kind, &pool.Rollout{Strategy: rollout.Strategy{
					Type: rollout.Progressive, Progressive: &rollout.ProgressiveSettings{Health: rollout.Health{ProgressDeadline: "5m"}},
				}}), 0
				z.setImage("web:2")
				for ; minute < 9; minute++ {
					z.NeverReady(func(pod *corev1.Pod) bool {
						return failsIn("a", "web:2")(pod) || minute >= test.oldDownAt && failsIn("a", "web:1")(pod)
					})
					assert.NoError(t, z.Advance(ctx, 0))
					z.runIn("a b c", 1)
				}
				z.runIn("b c", 1)
				test.then(z)
				z.runIn("b c", 12)
				assert.Equal(t, test.want, z.images())
			})
		})
	}
}
