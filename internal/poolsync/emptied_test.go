package poolsync_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/rollout"
)

func TestScalingAFailedPoolToZeroDoesNotRestartTheRollout(t *testing.T) {
	const halted, done = "a=web:2 b=web:1 c=web:1", "a=web:2 b=web:2 c=web:2"
	drain := func(w *world) { w.set.Spec.Spread.Pools = []pool.Weight{{Name: "a", Weight: ptr.To[int32](0)}} }
	for name, test := range map[string]struct {
		judged      bool
		empty, then func(*world)
		want        string
	}{
		"by its weight":        {empty: drain, want: halted},
		"if a judge failed it": {judged: true, empty: drain, want: halted},
		"with all the others": {want: halted,
			empty: func(w *world) { w.set.Spec.Spread.Replicas = 0 },
			then:  func(w *world) { w.set.Spec.Spread.Replicas = 6 }},
		"nor does deleting it then": {empty: drain, want: halted, then: func(w *world) { require.NoError(w.t, w.Delete(ctx, w.workload("a"))) }},
		"nor does a pause": {want: halted,
			empty: func(w *world) { drain(w); w.set.Spec.RolloutStrategy.Paused = true },
			then:  func(w *world) { w.set.Spec.RolloutStrategy.Paused = false }},
		"a fix does": {empty: drain, want: "a=web:3 b=web:3 c=web:3", then: func(w *world) { w.setImage("web:3") }},
		"and so do pods that serve": {empty: drain, want: done, then: func(w *world) {
			w.NeverReady(nil)
			w.set.Spec.Spread.Pools = nil
		}},
		"and tolerating the failure": {empty: drain, want: done, then: func(w *world) {
			w.set.Spec.RolloutStrategy.Progressive.MaxFailures = ptr.To(intstr.FromInt32(1))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
				w := spreadWorld(t, kind, pool.ReplicaSpread{Replicas: 6}, "a", "b", "c")
				w.set.Spec.RolloutStrategy = &pool.Rollout{Strategy: rollout.Strategy{
					Type: rollout.Progressive, Progressive: &rollout.ProgressiveSettings{Health: rollout.Health{ProgressDeadline: "15m"}},
				}}
				w.settle()
				if test.judged {
					w.opts.Judge = func(context.Context, rollout.Trial) (rollout.Verdict, string) { return rollout.Fail, "errors" }
				} else {
					w.NeverReady(failsIn("a", "web:2"))
				}
				w.setImage("web:2")
				w.settle()
				test.empty(w)
				w.settle()
				require.Zero(t, w.replicas("a"))
				require.NoError(t, w.Advance(ctx, time.Hour))
				if test.then != nil {
					test.then(w)
				}
				w.settle()
				assert.Equal(t, test.want, w.images())
				assert.Equal(t, test.want != halted, w.condition("Ready") == "True/Ready", w.condition("Ready"))
			})
		})
	}
}
