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

// crash takes down the pods of each "pool=image" in the list, and lets all others run.
func (w *world) crash(list string) {
	w.NeverReady(func(pod *corev1.Pod) bool {
		return strings.Contains(" "+list+" ", " "+pod.Labels[pool.PoolLabel]+"="+pod.Spec.Containers[0].Image+" ")
	})
}

func TestAPoolThatIsDownOnAWithdrawnReleaseReturns(t *testing.T) {
	rollBack := func(z zonedWorld) {
		z.crash("c=web:2")
		z.runIn("a c", 25)
	}
	revert := func(z zonedWorld) {
		z.setImage("web:1")
		z.runIn("a c", 15)
	}
	for name, test := range map[string]struct {
		rollsBack, finishes, paused, serves bool
		withdraw                            func(zonedWorld)
		want                                string
	}{
		"its zone was away in a rollback": {rollsBack: true, withdraw: rollBack, want: "web:1"},
		"or in a revert":                  {withdraw: revert, want: "web:1"},
		"or in that of a finished one":    {finishes: true, withdraw: revert, want: "web:1"},
		"the rollback had not reached it": {rollsBack: true, want: "web:1", withdraw: func(z zonedWorld) {
			z.crash("c=web:2 a=web:1")
			z.runIn("a b c", 10)
		}},
		"nor had the revert": {want: "web:1", withdraw: func(z zonedWorld) {
			z.crash("a=web:1")
			z.setImage("web:1")
			z.runIn("a b c", 1)
		}},
		"not while paused":           {rollsBack: true, paused: true, withdraw: rollBack, want: "web:2"},
		"one that serves waits":      {rollsBack: true, serves: true, withdraw: rollBack, want: "web:2"},
		"nothing has been withdrawn": {withdraw: func(zonedWorld) {}, want: "web:2"},
	} {
		t.Run(name, func(t *testing.T) {
			forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
				strategy := zoneAFirst("5m")
				strategy.RollbackOnFailure = test.rollsBack
				strategy.Groups = append(strategy.Groups, pool.Group{Name: "second", Pools: []string{"b"}})
				z := newZonedWorld(t, kind, strategy)
				z.setImage("web:2")
				if z.runIn("a b c", 5); test.finishes {
					z.runIn("a b c", 8)
				}
				test.withdraw(z)
				assert.Equal(t, "web:2", z.container("b").Image)

				z.setImage("web:3")
				strategy.Gates, strategy.Paused = []rollout.Gate{{GroupName: "second"}}, test.paused
				if z.crash("b=web:2"); test.serves {
					z.crash("")
				}
				z.runIn("a b c", 12)
				assert.Equal(t, test.want, z.container("b").Image, z.images())

				strategy.Gates, strategy.Paused = nil, false
				z.runIn("a b c", 15)
				assert.Equal(t, "a=web:3 b=web:3 c=web:3", z.images())
			})
		})
	}
}

func TestAPoolThatCrashesOnTheLastGoodRevisionGetsAFixAfterTheCanary(t *testing.T) {
	for name, test := range map[string]struct {
		deadline string
		minutes  int
	}{"lately": {"20m", 2}, "past the deadline": {"20m", 25}, "with no deadline": {"", 25}} {
		t.Run(name, func(t *testing.T) {
			forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
				strategy := canaryFirst("5m")
				strategy.Groups = append(strategy.Groups, pool.Group{Name: "second", Pools: []string{"a"}}, pool.Group{Name: "third", Pools: []string{"b"}})
				w := stagedWorld(t, kind, strategy, "a", "b", "c", "canary")
				w.crash("c=web:1")
				strategy.ProgressivePerGroup.ProgressDeadline = test.deadline
				w.runFor(test.minutes)
				w.setImage("web:2")
				w.runFor(3)
				assert.Equal(t, "a=web:1 b=web:1 c=web:1 canary=web:2", w.images())
				w.runFor(4)
				assert.Equal(t, "web:2", w.container("c").Image, w.images())
				assert.Equal(t, "web:1", w.container("b").Image)
			})
		})
	}
}

func TestARollbackSparesServingPoolsARevisionThatIsDown(t *testing.T) {
	for name, test := range map[string]struct {
		down  string
		abort bool
		want  string
	}{
		"it is down wherever it runs": {down: " a b c canary ", want: "web:2"},
		"it serves in one pool":       {down: " b ", want: "web:1"},
		"an abort goes back anyway":   {down: " a b c canary ", abort: true, want: "web:1"},
	} {
		t.Run(name, func(t *testing.T) {
			forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
				strategy := rollingBack()
				strategy.ProgressivePerGroup.Health = rollout.Health{MinSuccessTime: "2m", ProgressDeadline: "5m"}
				strategy.ProgressivePerGroup.MaxConcurrency = ptr.To(intstr.FromInt32(2))
				strategy.Groups = []pool.Group{{Name: "canary", Pools: []string{"a", "canary"}}, {Name: "rest", Pools: []string{"b", "c"}}}
				w := stagedWorld(t, kind, strategy, "a", "b", "c", "canary")
				strategy.Gates = []rollout.Gate{{GroupName: "rest"}}
				w.setImage("web:2")
				w.runFor(1)
				// One pod of pool a fails on the new revision, so that is blamed with no doubt.
				lost := w.pods("a")[0]
				w.NeverReady(func(pod *corev1.Pod) bool {
					return pod.UID == lost || pod.Spec.Containers[0].Image == "web:1" && strings.Contains(test.down, " "+pod.Labels[pool.PoolLabel]+" ")
				})
				w.runFor(2)
				strategy.Abort = test.abort
				w.runFor(15)
				assert.Equal(t, test.want, w.container("canary").Image, w.images())
			})
		})
	}
}

func TestADeadPoolKeepsNoReleaseFromTheOthers(t *testing.T) {
	for name, strategy := range map[string]*pool.Rollout{
		"all defaults":    {Strategy: rollout.Strategy{Type: rollout.Progressive}},
		"with a deadline": oneByOne(false),
		"with a rollback": {Strategy: rollout.Strategy{Type: rollout.Progressive, RollbackOnFailure: true}},
	} {
		for _, dead := range []string{"a", "c"} {
			t.Run(name+"/"+dead, func(t *testing.T) {
				forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
					w := stagedWorld(t, kind, strategy.DeepCopy(), "a", "b", "c")
					w.breakPods(dead)
					w.runFor(11)
					w.setImage("web:2")
					w.runFor(25)
					assert.Equal(t, "a=web:2 b=web:2 c=web:2", w.images())
					assert.Contains(t, w.condition("Ready"), "False/")
				})
			})
		}
	}
}
