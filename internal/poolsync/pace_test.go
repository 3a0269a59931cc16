package poolsync_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/reconciletest"
	"github.com/reconcilekit/reconcilekit/rollout"
)

func TestPoolsThatServeGoBackInTurn(t *testing.T) {
	const back = "a=web:1 b=web:1 c=web:1 d=web:1 last=web:1"
	health := rollout.Health{ProgressDeadline: "5m"}
	progressive := func(n intstr.IntOrString) rollout.Strategy {
		return rollout.Strategy{Type: rollout.Progressive, Progressive: &rollout.ProgressiveSettings{Health: health, MaxConcurrency: &n}}
	}
	perGroup := func(n *intstr.IntOrString) rollout.Strategy {
		return rollout.Strategy{Type: rollout.ProgressivePerGroup, ProgressivePerGroup: &rollout.PerGroupSettings{Health: health, MaxConcurrency: n}}
	}
	one := intstr.FromInt32(1)
	for name, test := range map[string]struct {
		strategy rollout.Strategy
		fails    bool   // the last pool does, and nothing is aborted
		want     string // while no new pod starts on the old image
	}{
		"one at a time":       {strategy: progressive(one), want: "a=web:1 b=web:2 c=web:2 d=web:2 last=web:1"},
		"or a share":          {strategy: progressive(intstr.FromString("50%")), want: "a=web:1 b=web:1 c=web:1 d=web:2 last=web:1"},
		"or a group":          {strategy: perGroup(nil), want: "a=web:1 b=web:1 c=web:2 d=web:2 last=web:1"},
		"or a part of one":    {strategy: perGroup(&one), want: "a=web:1 b=web:2 c=web:2 d=web:2 last=web:1"},
		"after a failed pool": {strategy: progressive(one), fails: true, want: "a=web:2 b=web:2 c=web:2 d=web:2 last=web:1"},
		"of another group":    {strategy: perGroup(nil), fails: true, want: "a=web:2 b=web:2 c=web:2 d=web:2 last=web:1"},
	} {
		t.Run(name, func(t *testing.T) {
			forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
				strategy := &pool.Rollout{Strategy: test.strategy, Groups: []pool.Group{
					{Name: "first", Pools: []string{"a", "b"}}, {Name: "second", Pools: []string{"c", "d"}}, {Name: "third", Pools: []string{"last"}},
				}}
				strategy.RollbackOnFailure = true
				w := stagedWorld(t, kind, strategy, "a", "b", "c", "d", "last")
				w.pool(4).Replicas = ptr.To[int32](2)
				w.settle()
				old := sets.New[types.UID]()
				for _, pod := range w.allPods() {
					old.Insert(pod.UID)
				}
				w.NeverReady(func(pod *corev1.Pod) bool {
					return pod.Spec.Containers[0].Image == "web:1" && !old.Has(pod.UID) || failsIn("last", "web:2")(pod)
				})
				if !test.fails {
					strategy.Gates = []rollout.Gate{{GroupName: "third"}}
				}
				w.setImage("web:2")
				w.runFor(3)
				if strategy.Abort = !test.fails; test.fails {
					w.pool(4).Replicas = ptr.To[int32](3) // so that a Deployment needs a new pod too
				}
				w.runFor(30)
				assert.Equal(t, test.want, w.images())

				w.NeverReady(nil)
				require.NoError(t, w.Advance(ctx, 0))
				w.settle()
				w.requireRolledBack(back)
			})
		})
	}
}

func TestAPoolThatWasDownHoldsNoRollbackUp(t *testing.T) {
	for name, dead := range map[string]string{"if it was updated": "b", "or was not": "c"} {
		t.Run(name, func(t *testing.T) {
			forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
				strategy := &pool.Rollout{Groups: []pool.Group{{Name: "first", Pools: []string{"a", "b"}}, {Name: "rest", Pools: []string{"c"}}}, Strategy: rollout.Strategy{
					Type: rollout.Progressive, Gates: []rollout.Gate{{GroupName: "rest"}},
					Progressive: &rollout.ProgressiveSettings{MaxConcurrency: ptr.To(intstr.FromInt32(2))},
				}}
				w := stagedWorld(t, kind, strategy, "a", "b", "c")
				w.NeverReady(func(pod *corev1.Pod) bool { return pod.Labels[pool.PoolLabel] == dead })
				w.runFor(3)
				w.setImage("web:2")
				w.runFor(3)
				require.Contains(t, w.images(), "a=web:2 b=web:2")
				strategy.Abort, strategy.Progressive.MaxConcurrency = true, nil
				w.runFor(3)
				assert.Equal(t, "a=web:1 b=web:1 c=web:1", w.images())
			})
		})
	}
}

func TestOnePoolHoldsNoRollbackForEver(t *testing.T) {
	for name, test := range map[string]struct{ refused, down, want string }{
		"its write is refused":   {refused: "a", want: "a=web:2 b=web:1 c=web:1 d=web:1 e=web:1 last=web:1"},
		"as are those of many":   {refused: "a b c d", want: "a=web:2 b=web:2 c=web:2 d=web:2 e=web:1 last=web:1"},
		"or that of the failed":  {refused: "last", want: "a=web:1 b=web:1 c=web:1 d=web:1 e=web:1 last=web:2"},
		"which has no pod left":  {refused: "last", down: "last", want: "a=web:1 b=web:1 c=web:1 d=web:1 e=web:1 last=web:2"},
		"it stays down":          {down: "a", want: "a=web:1 b=web:1 c=web:1 d=web:1 e=web:1 last=web:1"},
		"and so does a later":    {down: "a c", want: "a=web:1 b=web:1 c=web:1 d=web:1 e=web:1 last=web:1"},
		"but two in a row do so": {down: "a b", want: "a=web:1 b=web:1 c=web:2 d=web:2 e=web:2 last=web:1"},
	} {
		t.Run(name, func(t *testing.T) {
			forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
				strategy := &pool.Rollout{Strategy: rollout.Strategy{
					Type: rollout.Progressive, RollbackOnFailure: true, Progressive: &rollout.ProgressiveSettings{Health: rollout.Health{ProgressDeadline: "3m"}},
				}}
				w := stagedWorld(t, kind, strategy, "a", "b", "c", "d", "e", "last")
				w.NeverReady(failsIn("last", "web:2"))
				w.setImage("web:2")
				w.runFor(1)
				down := strings.Fields(test.down)
				w.NeverReady(func(pod *corev1.Pod) bool {
					return failsIn("last", "web:2")(pod) || slices.Contains(down, pod.Labels[pool.PoolLabel]) && pod.Spec.Containers[0].Image == "web:1"
				})
				w.runRefused(20, func(call reconciletest.Call) bool {
					return call.Verb == reconciletest.Patch && slices.ContainsFunc(strings.Fields(test.refused), func(name string) bool {
						return call.Key.Name == w.workload(name).GetName()
					})
				})
				assert.Equal(t, test.want, w.images())
			})
		})
	}
}

func TestUnderAllOnePoolGoesBackFirst(t *testing.T) {
	for name, test := range map[string]struct {
		oldWorks bool
		refused  bool // the last pool never gets the revision
		want     string
	}{
		"and the others follow":                {true, false, "a=web:1 b=web:1 last=web:1"},
		"and they stay if it does not recover": {false, false, "a=web:2 b=web:2 last=web:1"},
		"also if none has to go back at once":  {false, true, "a=web:1 b=web:2 last=web:1"},
	} {
		t.Run(name, func(t *testing.T) {
			forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
				strategy := &pool.Rollout{Strategy: rollout.Strategy{Type: rollout.All, RollbackOnFailure: true, All: &rollout.AllSettings{ProgressDeadline: "3m"}}}
				w := stagedWorld(t, kind, strategy, "a", "b", "last")
				w.pool(2).Replicas = ptr.To[int32](2)
				w.settle()
				old := sets.New(w.pods("last")...)
				w.NeverReady(func(pod *corev1.Pod) bool {
					return !test.oldWorks && pod.Spec.Containers[0].Image == "web:1" && !old.Has(pod.UID) || failsIn("last", "web:2")(pod)
				})
				w.ban(func(poolName, image string) bool { return test.refused && poolName == "last" && image == "web:2" })
				w.setImage("web:2")
				if w.runBanned(2); !test.refused {
					w.pool(2).Replicas = ptr.To[int32](4) // so that a Deployment needs a new pod too
				}
				w.runBanned(12)
				assert.Equal(t, test.want, w.images())
			})
		})
	}
}
