package poolsync_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/adapter"
	"github.com/reconcilekit/reconcilekit/internal/poolsync"
	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/rollout"
)

// canaryFirst updates the pool "canary", and then the rest.
func canaryFirst(soak string) *pool.Rollout {
	return &pool.Rollout{
		Strategy: rollout.Strategy{Type: rollout.ProgressivePerGroup, ProgressivePerGroup: &rollout.PerGroupSettings{
			Health: rollout.Health{ProgressDeadline: "20m", MinSuccessTime: soak},
		}},
		Groups: []pool.Group{{Name: "canary", Pools: []string{"canary"}}},
	}
}

func stagedWorld(t *testing.T, kind *pool.Kind, strategy *pool.Rollout, pools ...string) *world {
	w := newWorld(t, kind, pools...)
	w.set.Spec.RolloutStrategy = strategy
	w.settle()
	return w
}

func TestABadImageStopsAtTheCanary(t *testing.T) {
	forKinds(t, allKinds, func(t *testing.T, kind *pool.Kind) {
		w := stagedWorld(t, kind, canaryFirst(""), "a", "canary")
		version := w.workload("a").GetResourceVersion()

		w.setImage("web:bad")
		w.settle()
		assert.Equal(t, "a=web:1 canary=web:bad", w.images())
		assert.Equal(t, version, w.workload("a").GetResourceVersion())
		assert.Equal(t, "canary=Failed a=Held", w.states())
		assert.Equal(t, "True/"+rollout.ReasonBreached, w.condition("Stalled"))
		assert.Equal(t, "True/"+rollout.ReasonBreached, w.condition(rollout.ConditionHalted))

		w.setImage("web:2")
		w.settle()
		assert.Equal(t, "a=web:2 canary=web:2", w.images())
		assert.Equal(t, "True/Ready", w.condition("Ready"))
		assert.EqualValues(t, 2, w.last.Status.Rollout.Succeeded)
		assert.Len(t, w.revisions(), 3+2, "three templates, and a record for each pool")

		w.set.Spec.RolloutStrategy = nil
		w.settle()
		assert.Len(t, w.revisions(), 3)
		assert.Empty(t, w.condition(rollout.ConditionRolledOut))
	})
}

func TestAHeldPoolIsScaledRepairedAndRebuiltOnItsOwnRevision(t *testing.T) {
	paused := func() *pool.Rollout {
		return &pool.Rollout{Strategy: rollout.Strategy{Type: rollout.All, Paused: true}}
	}
	starts := map[string]func(*world){
		"recorded":              func(w *world) { w.set.Spec.RolloutStrategy = paused(); w.settle() },
		"recorded when settled": func(w *world) { w.settle(); w.set.Spec.RolloutStrategy = paused(); w.settle() },
		"the strategy is new":   func(w *world) { w.settle() },
		"taken over":            func(w *world) { w.openYurts("web-a-x7k2p", "a", nil) },
	}
	forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
		for name, start := range starts {
			t.Run(name, func(t *testing.T) {
				w := newWorld(t, kind, "a")
				start(w)
				want, pods := w.parts("a").Template, w.pods("a")
				w.setImage("web:2")
				w.pool(0).Patch = rawPatch(`{"metadata":{"labels":{"tier":"new"}},"spec":{"minReadySeconds":9,"template":{"spec":{"hostNetwork":true}}}}`)
				w.set.Spec.RolloutStrategy = paused()
				held := func(when string) {
					w.settle()
					assert.Equal(t, want, w.parts("a").Template, when)
					assert.Equal(t, "front", w.workload("a").GetLabels()["tier"], when)
					assert.Equal(t, "a=Held", w.states(), when)
				}
				held("at first")
				assert.Equal(t, "True/Paused", w.condition("Reconciling"))

				w.pool(0).Replicas = ptr.To[int32](3)
				held("scaled")
				assert.Subset(t, w.pods("a"), pods)

				w.edit("a", func(_ reconcilekit.Object, p pool.Parts) { p.Template.Spec.Containers[0].Image = "web:evil" })
				held("repaired")

				require.NoError(t, w.Delete(ctx, w.workload("a")))
				w.set.Status = adapter.YurtAppSetStatus{}
				held("rebuilt")
				assert.EqualValues(t, 3, w.replicas("a"))

				w.set.Spec.RolloutStrategy.Paused = false
				w.settle()
				assert.Equal(t, "a=web:2", w.images())
				assert.Equal(t, "new", w.workload("a").GetLabels()["tier"])
			})
		}
	})
}

func TestASoakSurvivesRestartsAndScaling(t *testing.T) {
	w := stagedWorld(t, poolsync.Deployment, canaryFirst("10m"), "a", "canary")
	w.setImage("web:2")
	pass := func(after time.Duration) {
		require.NoError(t, w.Advance(ctx, after))
		w.set.Status = adapter.YurtAppSetStatus{}
		w.sync()
	}
	pass(0)
	pass(time.Minute)
	assert.Equal(t, 10*time.Minute, w.last.RequeueAfter)

	w.pool(1).Replicas = ptr.To[int32](1)
	pass(4 * time.Minute)
	w.sync()
	assert.Equal(t, 6*time.Minute, w.last.RequeueAfter)
	pass(6*time.Minute - time.Second)
	assert.Equal(t, "a=web:1 canary=web:2", w.images())
	pass(time.Second)
	assert.Equal(t, "a=web:2 canary=web:2", w.images())
}

func TestACanaryThatBreaksWhileSoakingHaltsTheRollout(t *testing.T) {
	w := stagedWorld(t, poolsync.Deployment, canaryFirst("10m"), "a", "canary")
	w.setImage("web:2")
	w.sync()
	require.NoError(t, w.Advance(ctx, time.Minute))
	w.sync()
	w.NeverReady(func(pod *corev1.Pod) bool { return pod.Spec.Containers[0].Image == "web:2" })
	w.settle()
	assert.Equal(t, "a=web:1 canary=web:2", w.images())
}

func TestAPoolThatOnlyScalesKeepsItsPlaceInLine(t *testing.T) {
	w := stagedWorld(t, poolsync.StatefulSet, canaryFirst(""), "a", "canary")
	w.NeverReady(func(pod *corev1.Pod) bool { return pod.Labels[appsv1.PodIndexLabel] == "2" })
	w.pool(0).Replicas = ptr.To[int32](3)
	w.settle()
	w.setImage("web:2")
	w.sync()
	assert.Equal(t, "a=web:1 canary=web:2", w.images())
}

func TestGroupsAndGates(t *testing.T) {
	w := newWorld(t, poolsync.Deployment, "a", "b", "c", "d")
	w.pool(1).Labels, w.pool(2).Labels = map[string]string{"ring": "1"}, map[string]string{"ring": "1"}
	strategy := canaryFirst("")
	strategy.Groups = []pool.Group{
		{Name: "first", Pools: []string{"c", "unknown"}},
		{Name: "second", Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"ring": "1"}}},
		{Name: "third", Pools: []string{"a", "b", "c"}},
	}
	strategy.Gates = []rollout.Gate{{GroupName: "second"}, {GroupName: "third"}}
	w.set.Spec.RolloutStrategy = strategy
	w.settle()
	assert.Equal(t, "True/Ready", w.condition("Ready"), "new pools wait at no gate")

	w.setImage("web:2")
	for i, want := range []string{"a=web:1 b=web:1 c=web:2 d=web:1", "a=web:1 b=web:2 c=web:2 d=web:1"} {
		w.settle()
		assert.Equal(t, want, w.images())
		strategy.Gates[i].ApprovedRevision = w.last.Status.Rollout.Revision
		w.pool(3).Replicas = ptr.To(int32(3 + i)) // which closes no gate
	}
	w.settle()
	assert.Equal(t, "a=web:2 b=web:2 c=web:2 d=web:2", w.images())
}

func TestAnInvalidCanaryLetsNothingThrough(t *testing.T) {
	w := stagedWorld(t, poolsync.Deployment, canaryFirst(""), "a", "canary")
	w.setImage("web:2")
	w.pool(1).Patch = rawPatch(`[]`)
	require.ErrorContains(t, w.trySettle(), "spec.topology.pools[1].patch")
	assert.Equal(t, "a=web:1 canary=web:1", w.images())
}

func TestAChangeOfKindIsStaged(t *testing.T) {
	strategy := &pool.Rollout{Strategy: rollout.Strategy{Type: rollout.Progressive, Progressive: &rollout.ProgressiveSettings{MaxConcurrency: ptr.To(intstr.FromInt32(1))}}}
	w := stagedWorld(t, poolsync.Deployment, strategy, "a", "b")
	w.set.Spec.WorkloadTemplate = templateOf(poolsync.StatefulSet, podTemplate("web:bad"))
	w.settle()
	require.NoError(t, w.Delete(ctx, w.workload("b")))
	w.settle()
	assert.Equal(t, "a=web:1 b=web:1", w.images(), "the held pool is rebuilt as a Deployment")

	w.kind = poolsync.StatefulSet
	assert.Equal(t, "a=web:bad", w.images())
	w.setImage("web:1")
	w.settle()
	assert.Equal(t, "a=web:1 b=web:1", w.images())
	assert.Empty(t, list(t, w, poolsync.Deployment))
}

func TestHistoryIsBounded(t *testing.T) {
	w := newWorld(t, poolsync.Deployment, "lyon")
	w.set.Spec.RevisionHistoryLimit = ptr.To[int32](2)
	for _, image := range []string{"web:1", "web:2", "web:3", "web:1", "web:4"} {
		w.setImage(image)
		w.settle()
	}
	got := map[int64]string{}
	for _, r := range w.revisions() {
		template, err := reconcilekit.Convert[pool.WorkloadTemplate](r.Data)
		require.NoError(t, err)
		got[r.Revision] = template.DeploymentTemplate.Spec.Template.Spec.Containers[0].Image
	}
	assert.Equal(t, map[int64]string{3: "web:3", 4: "web:1", 5: "web:4"}, got)
}

func TestAHeldPoolOutlivesItsOwnerAndItsRecord(t *testing.T) {
	w := stagedWorld(t, poolsync.Deployment, canaryFirst(""), "a", "canary", "gone")
	w.set.Spec.RolloutStrategy.Paused = true
	w.setImage("web:2")
	w.settle()
	pods := w.pods("a")

	require.NoError(t, w.DeleteWith(ctx, w.set.DeepCopy(), metav1.DeletePropagationOrphan))
	require.NoError(t, w.Advance(ctx, 0))
	require.NoError(t, w.Delete(ctx, w.workload("gone")))
	w.set.UID, w.set.Spec.Topology.Pools = "", w.set.Spec.Topology.Pools[:2]
	require.NoError(t, w.Create(ctx, w.set))
	w.settle()
	assert.Equal(t, "a=Held canary=Held", w.states())
	require.Len(t, w.revisions(), 2+2)
	for _, r := range w.revisions() {
		assert.True(t, metav1.IsControlledBy(&r, w.set), r.Name)
		require.NoError(t, w.Delete(ctx, &r))
	}
	w.settle()
	assert.Equal(t, "a=Held canary=Held", w.states())
	assert.Equal(t, pods, w.pods("a"))

	seen := observe(t, w)
	for i := range seen.Revisions {
		seen.Revisions[i].Data.Raw = []byte(`{}`)
	}
	result, err := adapter.Plan(w.set, seen, w.opts)
	require.NoError(t, err)
	assert.Empty(t, result.Steps, "the workloads stand in for records that cannot be read")
}

func TestABreachOutlastsWhatHidesTheFailure(t *testing.T) {
	for name, disturb := range map[string]func(*world){
		"the failed pool is scaled": func(w *world) { w.scale("a", 3) },
		"its workload is made anew": func(w *world) { require.NoError(w.t, w.Delete(ctx, w.workload("a"))) },
	} {
		t.Run(name, func(t *testing.T) {
			window := &rollout.ProgressiveSettings{MaxConcurrency: ptr.To(intstr.FromInt32(2))}
			window.MinSuccessTime = "1h"
			w := stagedWorld(t, poolsync.Deployment, &pool.Rollout{Strategy: rollout.Strategy{Type: rollout.Progressive, Progressive: window}}, "a", "b", "c")
			w.NeverReady(func(pod *corev1.Pod) bool {
				return pod.Labels[pool.PoolLabel] == "a" && pod.Spec.Containers[0].Image == "web:2"
			})
			w.setImage("web:2")
			w.settle()
			require.NoError(t, w.Advance(ctx, 2*time.Hour))
			w.settle()
			require.Equal(t, "a=web:2 b=web:2 c=web:1", w.images())

			disturb(w)
			w.settle()
			assert.Equal(t, "a=web:2 b=web:2 c=web:1", w.images())

			w.NeverReady(func(*corev1.Pod) bool { return false })
			w.settle()
			assert.Equal(t, "a=web:2 b=web:2 c=web:2", w.images(), "recovery ends it")
		})
	}
}
