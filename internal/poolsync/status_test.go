package poolsync_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/reconcilekit/reconcilekit/internal/poolsync"
	"github.com/reconcilekit/reconcilekit/rollout"
)

func TestReadySaysWhyPoolsAreHeld(t *testing.T) {
	for want, edit := range map[string]func(*world){
		"NoCanary":         func(w *world) { *w.pool(2).Replicas = 0 },
		"Paused":           func(w *world) { w.set.Spec.RolloutStrategy.Paused = true },
		"AwaitingApproval": func(w *world) { w.set.Spec.RolloutStrategy.Gates = []rollout.Gate{{GroupName: "canary"}} },
	} {
		t.Run(want, func(t *testing.T) {
			w := stagedWorld(t, poolsync.Deployment, canaryFirst(""), "a", "b", "canary")
			edit(w)
			w.setImage("web:2")
			w.settle()
			assert.Equal(t, "False/Held", w.condition("Ready"))
			assert.Contains(t, meta.FindStatusCondition(w.set.Status.Conditions, "Ready").Message, want+": ")
		})
	}
}
