package poolsync_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/reconcilekit/reconcilekit/internal/poolsync"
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
