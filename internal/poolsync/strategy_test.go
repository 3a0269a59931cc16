package poolsync_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/reconcilekit/reconcilekit/internal/poolsync"
	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/rollout"
)

func TestAGateHoldsAPoolThatComesAfterTheRollout(t *testing.T) {
	for approved, want := range map[bool]string{false: "a=web:1 canary=web:2", true: "a=web:2 canary=web:2"} {
		w := stagedWorld(t, poolsync.Deployment, rollingBack(), "canary")
		w.set.Spec.RolloutStrategy.Gates = []rollout.Gate{{GroupName: "second"}}
		w.setImage("web:2")
		if w.settle(); approved {
			w.set.Spec.RolloutStrategy.Gates[0].ApprovedRevision = w.last.Status.Rollout.Revision
			w.settle()
		}
		w.addPool("a")
		w.settle()
		assert.Equal(t, want, w.images())
	}
}

func TestAFailedPoolWaitsForTheFirstGroup(t *testing.T) {
	forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
		w := stagedWorld(t, kind, canaryFirst(""), "a", "canary")
		w.NeverReady(func(pod *corev1.Pod) bool { return failsIn("a", "web:2")(pod) || failsIn("canary", "web:3")(pod) })
		for _, step := range []struct{ image, want string }{
			{"web:2", "a=web:2 canary=web:2"},
			{"web:3", "a=web:2 canary=web:3"},
			{"web:4", "a=web:4 canary=web:4"},
		} {
			w.setImage(step.image)
			w.settle()
			assert.Equal(t, step.want, w.images())
		}
	})
}

func TestAPoolThatTheJudgeFailedWaitsForTheFirstGroup(t *testing.T) {
	w := stagedWorld(t, poolsync.Deployment, canaryFirst(""), "a", "canary")
	w.opts.Judge = func(_ context.Context, target rollout.Trial) (rollout.Verdict, string) {
		return map[bool]rollout.Verdict{true: rollout.Fail, false: rollout.Pass}[target.Name == "a"], ""
	}
	for _, image := range []string{"web:2", "web:bad"} {
		w.setImage(image)
		w.runFor(1)
	}
	assert.Equal(t, "a=web:2 canary=web:bad", w.images())
}
