package poolsync_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/rollout"
)

func TestAFixReachesPoolsThatAreDownAtOnce(t *testing.T) {
	const none = "a=web:2 b=web:2 c=web:2 canary=web:2"
	for name, test := range map[string]struct {
		down string
		edit func(*pool.Rollout)
		want string
	}{
		"all are down":     {down: "a b c canary", want: "a=web:3 b=web:3 c=web:3 canary=web:3"},
		"some still serve": {down: "b c", want: "a=web:2 b=web:3 c=web:3 canary=web:3"},
		"one at a time": {down: "b c canary", want: "a=web:2 b=web:3 c=web:3 canary=web:3", edit: func(r *pool.Rollout) {
			r.Strategy = rollout.Strategy{Type: rollout.Progressive, Progressive: &rollout.ProgressiveSettings{Health: r.ProgressivePerGroup.Health}}
		}},
		"behind a mandatory group": {down: "a b c canary", want: "a=web:3 b=web:3 c=web:3 canary=web:3", edit: func(r *pool.Rollout) {
			r.ProgressivePerGroup.MandatoryDecisionGroups = []rollout.GroupKey{{GroupName: "canary"}}
		}},
		"one alone may be down by itself": {down: "b", want: "a=web:2 b=web:2 c=web:2 canary=web:3"},
		"not during a pause":              {down: "a b c canary", want: none, edit: func(r *pool.Rollout) { r.Paused = true }},
		"nor past a gate": {down: "a b c canary", want: "a=web:3 b=web:2 c=web:3 canary=web:3", edit: func(r *pool.Rollout) {
			r.Groups = append(r.Groups, pool.Group{Name: "open", Pools: []string{"a", "c"}}, pool.Group{Name: "gated", Pools: []string{"b"}})
			r.Gates = []rollout.Gate{{GroupName: "gated"}}
		}},
		"with no canary":         {down: "b c", want: "a=web:2 b=web:3 c=web:3 canary=web:2", edit: func(r *pool.Rollout) { r.Groups[0].Pools = []string{"canery"} }},
		"and then one alone too": {down: "b", want: "a=web:2 b=web:3 c=web:2 canary=web:2", edit: func(r *pool.Rollout) { r.Groups[0].Pools = []string{"canery"} }},
	} {
		t.Run(name, func(t *testing.T) {
			forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
				strategy := canaryFirst("10m")
				strategy.ProgressivePerGroup.MaxConcurrency = ptr.To(intstr.FromInt32(1))
				w := stagedWorld(t, kind, strategy, "a", "b", "c", "canary")
				w.setImage("web:2")
				w.settle()
				w.NeverReady(func(pod *corev1.Pod) bool {
					return pod.Spec.Containers[0].Image == "web:2" && strings.Contains(" "+test.down+" ", " "+pod.Labels[pool.PoolLabel]+" ")
				})
				w.runFor(2)
				if w.setImage("web:3"); test.edit != nil {
					test.edit(strategy)
				}
				w.runFor(2)
				assert.Equal(t, test.want, w.images())
			})
		})
	}
}

func TestAFixReachesAPoolThatIsDownOnAnUnprovenRevision(t *testing.T) {
	forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
		w := stagedWorld(t, kind, canaryFirst("5m"), "a", "canary")
		w.setImage("web:2")
		w.runFor(6)
		w.NeverReady(failsIn("a", "web:2"))
		w.runFor(2)
		w.setImage("web:3")
		w.runFor(1)
		assert.Equal(t, "a=web:3 canary=web:3", w.images())
	})
}
