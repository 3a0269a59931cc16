package poolsync_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/reconcilekit/reconcilekit/internal/poolsync"
	"github.com/reconcilekit/reconcilekit/rollout"
)

func TestReadySaysWhyPoolsAreHeld(t *testing.T) {
	for want, edit := range map[string]func(*world){
		"False/NoCanary":         func(w *world) { *w.pool(2).Replicas = 0 },
		"False/Paused":           func(w *world) { w.set.Spec.RolloutStrategy.Paused = true },
		"False/AwaitingApproval": func(w *world) { w.set.Spec.RolloutStrategy.Gates = []rollout.Gate{{GroupName: "canary"}} },
	} {
		t.Run(want, func(t *testing.T) {
			w := stagedWorld(t, poolsync.Deployment, canaryFirst(""), "a", "b", "canary")
			edit(w)
			w.setImage("web:2")
			w.settle()
			assert.Equal(t, want, w.condition("Ready"))
		})
	}
}
