package poolsync_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	clocktesting "k8s.io/utils/clock/testing"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/adapter"
	"github.com/reconcilekit/reconcilekit/internal/poolsync"
	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/rollout"
	"github.com/reconcilekit/reconcilekit/workload/v1beta1"
)

func TestACanaryThatCanProveNothingHoldsAnUpdate(t *testing.T) {
	mandatory := func(name string) func(*world) {
		return func(w *world) {
			w.set.Spec.RolloutStrategy.ProgressivePerGroup.MandatoryDecisionGroups = []rollout.GroupKey{{GroupName: name}}
		}
	}
	for name, test := range map[string]struct {
		slip func(*world)
		says string
	}{
		"its pool is misspelt":  {func(w *world) { w.set.Spec.RolloutStrategy.Groups[0].Pools[0] = "canray" }, `"canary" is empty`},
		"its group is misspelt": {mandatory("canray"), `"canray" does not exist`},
		"it has no pods":        {func(w *world) { w.pool(1).Replicas = ptr.To[int32](0) }, `"canary" has only targets that run no pods`},
		"it is mandatory, with no share of a spread": {func(w *world) {
			mandatory("canary")(w)
			w.pool(1).Replicas, w.set.Spec.Spread = nil, &pool.ReplicaSpread{Replicas: 2}
		}, "run no pods"},
	} {
		t.Run(name, func(t *testing.T) {
			w := stagedWorld(t, poolsync.Deployment, canaryFirst(""), "a", "canary")
			test.slip(w)
			w.setImage("web:2")
			w.settle()
			assert.Equal(t, "web:1", w.container("a").Image)
			assert.Equal(t, "True/"+rollout.ReasonNoCanary, w.condition(rollout.ConditionHalted))
			assert.Contains(t, w.message(rollout.ConditionHalted), test.says)
		})
	}
}

func TestAStoppedSetIsReadyThoughItsCanaryIsMissing(t *testing.T) {
	forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
		w := stagedWorld(t, kind, canaryFirst(""), "a", "canary")
		*w.pool(0).Replicas, *w.pool(1).Replicas = 0, 0
		w.setImage("web:bad")
		w.settle()
		assert.Equal(t, "True/Ready", w.condition("Ready"))
		assert.Equal(t, "True/"+rollout.ReasonNoCanary, w.condition(rollout.ConditionHalted))

		*w.pool(0).Replicas = 2
		w.settle()
		assert.Equal(t, "web:1", w.container("a").Image, "it starts on what is proven")
		assert.Contains(t, w.condition("Ready"), "False/")
	})
}

func TestACanaryWhosePartitionUpdatesNoPodProvesNothing(t *testing.T) {
	w := stagedWorld(t, poolsync.StatefulSet, canaryFirst(""), "a", "canary")
	w.pool(1).Patch = rawPatch(`{"spec":{"updateStrategy":{"type":"RollingUpdate","rollingUpdate":{"partition":2}}}}`)
	w.setImage("web:2")
	w.settle()
	assert.Equal(t, "a=web:1 canary=web:2", w.images())
	assert.Equal(t, "True/"+rollout.ReasonNoCanary, w.condition(rollout.ConditionHalted))

	w.pool(1).Replicas = ptr.To[int32](3)
	w.settle()
	assert.Equal(t, "a=web:2 canary=web:2", w.images())
}

func TestASoakBeginsWithTheCanarysFirstPod(t *testing.T) {
	w := stagedWorld(t, poolsync.Deployment, canaryFirst("10m"), "a", "canary")
	w.pool(1).Replicas = ptr.To[int32](0)
	w.setImage("web:2")
	w.settle()
	w.pool(1).Replicas = ptr.To[int32](1)
	w.sync()
	require.NoError(t, w.Advance(ctx, time.Hour))
	w.sync()
	assert.Equal(t, "a=web:1 canary=web:2", w.images())
	assert.Equal(t, 10*time.Minute, w.last.RequeueAfter)
}

func TestProgressiveGoesOneAtATimeByDefault(t *testing.T) {
	for _, concurrency := range []*intstr.IntOrString{nil, ptr.To(intstr.FromInt32(0)), ptr.To(intstr.FromString("0%"))} {
		strategy := &pool.Rollout{Strategy: rollout.Strategy{Type: rollout.Progressive}}
		if concurrency != nil {
			strategy.Progressive = &rollout.ProgressiveSettings{MaxConcurrency: concurrency}
		}
		w := stagedWorld(t, poolsync.Deployment, strategy, "a", "b")
		w.setImage("web:bad")
		w.settle()
		assert.Equal(t, "a=web:bad b=web:1", w.images(), concurrency)
	}
}

func TestWithNoGroupsPoolsGoOneAtATime(t *testing.T) {
	for name, settings := range map[string]*rollout.PerGroupSettings{
		"no settings":       nil,
		"all are mandatory": {Health: rollout.Health{MandatoryDecisionGroups: []rollout.GroupKey{{}}, MaxFailures: ptr.To(intstr.FromInt32(2))}},
	} {
		t.Run(name, func(t *testing.T) {
			strategy := &pool.Rollout{Strategy: rollout.Strategy{Type: rollout.ProgressivePerGroup, ProgressivePerGroup: settings}}
			w := stagedWorld(t, poolsync.Deployment, strategy, "a", "b")
			w.setImage("web:bad")
			w.settle()
			assert.Equal(t, "a=web:bad b=web:1", w.images())
			w.setImage("web:2")
			w.settle()
			assert.Equal(t, "a=web:2 b=web:2", w.images())
		})
	}
}

func TestANewPoolGetsTheTweaksThatWereProven(t *testing.T) {
	image := func(name string) v1beta1.Tweaks {
		return v1beta1.Tweaks{ContainerImages: []v1beta1.ContainerImage{{Name: "main", TargetImage: name}}}
	}
	shared := func(name string) v1beta1.WorkloadTweak {
		return v1beta1.WorkloadTweak{NodePoolSelector: &metav1.LabelSelector{}, Tweaks: image(name)}
	}
	own := func(name string) v1beta1.WorkloadTweak {
		return v1beta1.WorkloadTweak{Pools: []string{"rome"}, Tweaks: image(name)}
	}
	type list = []v1beta1.WorkloadTweak
	for name, test := range map[string]struct {
		before, after list
		want          string
	}{
		"a tweak was edited":           {list{shared("web:2")}, list{shared("web:bad")}, "web:2"},
		"a tweak was added":            {nil, list{shared("web:bad")}, "web:1"},
		"it has one of its own":        {nil, list{shared("web:bad"), own("web:arm")}, "web:arm"},
		"its own has the failed image": {nil, list{shared("web:bad"), own("web:bad")}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, func(spec *v1beta1.YurtAppSetSpec) {
				spec.RolloutStrategy, spec.Workload.WorkloadTweaks = canaryFirst(""), test.before
				spec.RolloutStrategy.Groups[0].Pools = []string{"lyon"}
			})
			s.tweaked.Spec.Workload.WorkloadTweaks = test.after
			s.run()
			require.NoError(t, s.Create(ctx, nodePool("rome")))
			s.run()
			_, got, _ := strings.Cut(s.images(), "rome=")
			assert.Equal(t, test.want, got)

			s.tweaked.Spec.Workload.WorkloadTweaks = list{shared("web:3")}
			s.run()
			assert.Equal(t, "lyon=web:3 oslo=web:3 rome=web:3", s.images())
		})
	}
}

func TestANewPoolIsSparedWhatBrokeTheOnlyOne(t *testing.T) {
	w := stagedWorld(t, poolsync.Deployment, canaryFirst(""), "canary")
	w.setImage("web:bad")
	w.settle()
	w.addPool("new")
	w.settle()
	assert.Equal(t, "canary=web:bad new=web:1", w.images())
}

func TestOnlyARevertPassesAGate(t *testing.T) {
	for name, set := range map[string]func(*world, string){
		"template": (*world).setImage,
		"patches":  func(w *world, image string) { w.pool(0).Patch, w.pool(1).Patch = imagePatch(image), imagePatch(image) },
	} {
		t.Run(name, func(t *testing.T) {
			w := stagedWorld(t, poolsync.StatefulSet, canaryFirst(""), "a", "canary")
			strategy := w.set.Spec.RolloutStrategy
			strategy.Groups, strategy.Gates = append(strategy.Groups, pool.Group{Name: "rest", Pools: []string{"a"}}), []rollout.Gate{{GroupName: "rest"}}
			w.NeverReady(func(pod *corev1.Pod) bool {
				return pod.Labels[pool.PoolLabel] == "a" && pod.Spec.Containers[0].Image == "web:3"
			})
			for _, step := range []struct {
				image    string
				approved bool
				want     string
			}{
				{"web:2", true, "web:2"},
				{"web:3", true, "web:3"},
				{"web:1", false, "web:3"}, // it was good everywhere, but not last
				{"web:2", false, "web:2"},
				{"web:3", false, "web:2"},
			} {
				w.set.Status, strategy.Gates[0].ApprovedRevision = adapter.YurtAppSetStatus{}, ""
				set(w, step.image)
				if w.settle(); step.approved {
					strategy.Gates[0].ApprovedRevision = w.last.Status.Rollout.Revision
					w.settle()
				}
				assert.Equal(t, "a="+step.want+" canary="+step.image, w.images())
			}
		})
	}
}

func TestAFixDoesNotInheritADeadlineFailure(t *testing.T) {
	w := stagedWorld(t, poolsync.Deployment, canaryFirst(""), "a", "canary")
	w.setImage("web:bad")
	w.settle()
	w.setImage("web:2")
	w.sync()
	// The real controller observes the fix, and leaves the condition as it is.
	d := w.workload("canary").(*appsv1.Deployment)
	d.Status.ObservedGeneration, d.Status.UpdatedReplicas = d.Generation, 0
	require.NoError(t, w.UpdateStatus(ctx, d))

	seen := observe(t, w)
	for after, want := range map[time.Duration]string{time.Minute: "canary=Progressing a=Held", 11 * time.Minute: "canary=Failed a=Held"} {
		seen.Now = w.Clock().Now().Add(after)
		var err error
		w.last, err = adapter.Plan(w.set, seen, w.opts)
		require.NoError(t, err)
		assert.Equal(t, want, w.states(), "after %v", after)
		assert.Equal(t, after > time.Minute, w.condition("Stalled") != "")
	}
}

func TestOneWrongClockReadingNeitherStallsNorSkipsASoak(t *testing.T) {
	const year = 365 * 24 * time.Hour
	for name, test := range map[string]struct {
		off time.Duration
		at  int
	}{
		"ahead, at the start": {year, 0}, "ahead, at the success": {year, 1},
		"behind, at the start": {-year, 0}, "behind, at the success": {-year, 1}, "behind, in the soak": {-year, 2},
	} {
		t.Run(name, func(t *testing.T) {
			w := stagedWorld(t, poolsync.Deployment, canaryFirst("10m"), "a", "canary")
			w.setImage("web:2")
			for minute := range 20 {
				if w.opts.Clock = w.Clock(); minute == test.at {
					w.opts.Clock = clocktesting.NewFakePassiveClock(w.Clock().Now().Add(test.off))
				}
				w.sync()
				require.Empty(t, w.condition("Stalled"))
				if minute < 10 {
					require.Equal(t, "web:1", w.container("a").Image, "minute %d", minute)
				}
				require.NoError(t, w.Advance(ctx, time.Minute))
			}
			assert.Equal(t, "a=web:2 canary=web:2", w.images())
		})
	}
}
