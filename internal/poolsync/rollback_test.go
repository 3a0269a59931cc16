package poolsync_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/adapter"
	"github.com/reconcilekit/reconcilekit/internal/poolsync"
	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/reconciletest"
	"github.com/reconcilekit/reconcilekit/rollout"
)

// rollingBack updates the pool "canary", then "a", and then the rest.
func rollingBack() *pool.Rollout {
	strategy := canaryFirst("")
	strategy.RollbackOnFailure, strategy.Groups = true, append(strategy.Groups, pool.Group{Name: "second", Pools: []string{"a"}})
	return strategy
}

func failsIn(poolName, image string) func(*corev1.Pod) bool {
	return func(pod *corev1.Pod) bool {
		return pod.Labels[pool.PoolLabel] == poolName && pod.Spec.Containers[0].Image == image
	}
}

func (w *world) requireRolledBack(images string) {
	w.t.Helper()
	require.Equal(w.t, images, w.images())
	assert.Equal(w.t, "True/RolledBack", w.condition("Stalled"))
	assert.Equal(w.t, "False/RolledBack", w.condition("Ready"))
	assert.Equal(w.t, "True/Ready", w.condition(adapter.ConditionPoolAvailable))
}

func TestABreachRollsEveryUpdatedPoolBack(t *testing.T) {
	forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
		w := stagedWorld(t, kind, rollingBack(), "a", "b", "canary")
		w.set.Spec.RevisionHistoryLimit = ptr.To[int32](0)
		w.pool(2).Patch = rawPatch(`{"spec":{"minReadySeconds":3,"template":{"spec":{"containers":[{"name":"main","args":["--old"]}]}}}}`)
		w.settle()
		before, untouched := w.parts("canary").Template, w.pods("b")
		w.NeverReady(failsIn("a", "web:2"))
		w.setImage("web:2")
		w.pool(2).Patch = rawPatch(`{"spec":{"template":{"spec":{"containers":[{"name":"main","args":["--new"]}]}}}}`)
		w.settle()
		w.requireRolledBack("a=web:1 b=web:1 canary=web:1")
		assert.Equal(t, before, w.parts("canary").Template, "the patch goes back too")
		assert.Contains(t, fmt.Sprint(w.workload("canary")), "MinReadySeconds:3")
		assert.Contains(t, w.message("Stalled"), "1 failed in group 1 (second)")
		assert.Equal(t, untouched, w.pods("b"))

		t.Log("it stands through a lost status, scaling, lost workloads and pools that come and go")
		w.Watch(func(write reconciletest.Write) {
			if pod, ok := write.After().(*corev1.Pod); ok {
				assert.NotEqual(t, "web:2", pod.Spec.Containers[0].Image)
			}
		})
		w.set.Status, w.pool(0).Replicas = adapter.YurtAppSetStatus{}, ptr.To[int32](3)
		require.NoError(t, w.Delete(ctx, w.workload("canary")))
		w.pool(1).Name = "new"
		w.settle()
		w.requireRolledBack("a=web:1 canary=web:1 new=web:1")
		assert.EqualValues(t, 3, w.replicas("a"))

		t.Log("a slip does not end it")
		w.pool(0).Patch = rawPatch(`{"spec":{"replicaz":1}}`)
		require.Error(t, w.trySettle())
		w.pool(0).Patch = nil
		w.settle()
		w.requireRolledBack("a=web:1 canary=web:1 new=web:1")

		w.setImage("web:3")
		w.settle()
		assert.Equal(t, "a=web:3 canary=web:3 new=web:3", w.images())
		assert.Equal(t, "True/Ready", w.condition("Ready"))
		assert.Len(t, w.revisions(), 1+3, "the template, and a record for each pool")
	})
}

func TestWhatARollbackGoesBackTo(t *testing.T) {
	gated := func(w *world, images ...string) {
		w.set.Spec.RolloutStrategy.Gates = []rollout.Gate{{GroupName: "second"}}
		for _, image := range images {
			w.setImage(image)
			w.settle()
		}
	}
	for name, test := range map[string]struct {
		play func(*world)
		want string
	}{
		"the last revision that each pool passed": {func(w *world) {
			gated(w, "web:2", "web:3", "web:bad", "web:also-bad")
		}, "a=web:1 canary=web:3"},
		"not one that it had yet to pass": {func(w *world) {
			w.set.Spec.RolloutStrategy.ProgressivePerGroup.MinSuccessTime = "5m"
			w.setImage("web:2")
			w.runFor(1)
			w.setImage("web:bad")
		}, "a=web:1 canary=web:1"},
		"nor one that the spec has reverted": {func(w *world) { gated(w, "web:2", "web:1", "web:bad") }, "a=web:1 canary=web:1"},
		"nor the one that is aborted": {func(w *world) {
			gated(w, "web:2", "web:bad", "web:2")
			w.set.Spec.RolloutStrategy.Abort = true
		}, "a=web:1 canary=web:1"},
		"the last good one, a second time": {func(w *world) {
			w.setImage("web:bad")
			w.settle()
			w.setImage("web:also-bad")
		}, "a=web:1 canary=web:1"},
		"what ran before the strategy": {func(w *world) {
			w.set.Spec.RolloutStrategy, w.pool(1).Patch = nil, imagePatch("web:patched")
			w.settle()
			w.set.Spec.RolloutStrategy, w.pool(1).Patch = rollingBack(), imagePatch("web:bad")
		}, "a=web:1 canary=web:patched"},
		"the others' revision, for a pool that never succeeded": {func(w *world) {
			w.addPool("late")
			w.set.Spec.RolloutStrategy.Groups[0].Pools = []string{"late"}
			w.sync()
			w.setImage("web:bad")
		}, "a=web:1 canary=web:1 late=web:1"},
		"the old kind": {func(w *world) {
			w.NeverReady(failsIn("a", "web:2"))
			w.set.Spec.WorkloadTemplate = templateOf(poolsync.StatefulSet, podTemplate("web:2"))
		}, "a=web:1 canary=web:1"},
	} {
		t.Run(name, func(t *testing.T) {
			w := stagedWorld(t, poolsync.Deployment, rollingBack(), "a", "canary")
			test.play(w)
			w.settle()
			w.requireRolledBack(test.want)
			assert.Empty(t, list(t, w, poolsync.StatefulSet))
		})
	}
}

func TestAnAbortRollsBackUntilItIsRemoved(t *testing.T) {
	w := stagedWorld(t, poolsync.Deployment, canaryFirst(""), "a", "canary")
	strategy := w.set.Spec.RolloutStrategy
	strategy.Groups, strategy.Gates = rollingBack().Groups, []rollout.Gate{{GroupName: "second"}}
	w.setImage("web:2")
	w.settle()
	require.Equal(t, "a=web:1 canary=web:2", w.images())
	strategy.Abort = true
	w.settle()
	w.requireRolledBack("a=web:1 canary=web:1")
	strategy.Abort, strategy.Gates = false, nil
	w.settle()
	assert.Equal(t, "a=web:2 canary=web:2", w.images())
}

func TestRevertingTheSpecAfterARollbackRestartsNothing(t *testing.T) {
	w := stagedWorld(t, poolsync.StatefulSet, rollingBack(), "a", "canary")
	w.setImage("web:bad")
	w.settle()
	pods := w.pods("canary")
	w.setImage("web:1")
	w.settle()
	assert.Equal(t, pods, w.pods("canary"))
	assert.Equal(t, "True/Ready", w.condition("Ready"))
}

func TestARollbackUnderFaults(t *testing.T) {
	kind := poolsync.Deployment
	var starts int
	scenario := reconciletest.Scenario{
		Setup: func() *reconciletest.Cluster {
			set := newSet(kind, "a", "canary")
			set.Spec.RolloutStrategy, starts = rollingBack(), 0
			c := newCluster(set)
			c.NeverReady(failsIn("a", "web:2"))
			return c
		},
		Start: reconcileSet(kind),
		Steps: []reconciletest.Action{editOwner("a bad image", func(set *adapter.YurtAppSet) { set.Spec.WorkloadTemplate = templateOf(kind, podTemplate("web:2")) })},
		Invariant: func(_ context.Context, _ *reconciletest.Cluster, write reconciletest.Write) error {
			if write.Kind == "Deployment" && write.Verb == reconciletest.Patch && write.By == reconciletest.Reconciler {
				before, after := kind.Parts(write.Before()).Template.Spec.Containers[0], kind.Parts(write.After()).Template.Spec.Containers[0]
				if before.Image == "web:1" && after.Image == "web:2" {
					starts++
				}
			}
			if starts > 2 {
				return fmt.Errorf("the bad image was tried again")
			}
			return nil
		},
		Check: wantImages(t, kind, "a=web:1 canary=web:1"),
	}
	explore(t, scenario)
}

func TestMaxConcurrencyWithinAGroup(t *testing.T) {
	for name, groups := range map[string][]pool.Group{"in a group": {{Name: "canary", Pools: []string{"a"}}}, "with no groups": nil} {
		t.Run(name, func(t *testing.T) {
			strategy := canaryFirst("1m")
			strategy.Groups, strategy.ProgressivePerGroup.MaxConcurrency = groups, ptr.To(intstr.FromString("40%"))
			w := stagedWorld(t, poolsync.Deployment, strategy, "a", "b", "c", "d", "e")
			w.setImage("web:2")
			var most int32
			require.NoError(t, w.Settle(ctx, func(context.Context) (time.Duration, error) {
				err := w.syncWith(w)
				most = max(most, w.last.Status.Rollout.Progressing+w.last.Status.Rollout.Soaking)
				return w.last.RequeueAfter, err
			}))
			assert.EqualValues(t, 2, most)
			assert.Equal(t, "True/Ready", w.condition("Ready"))
		})
	}
}

func TestAJudgeDecidesASoak(t *testing.T) {
	for name, test := range map[string]struct {
		verdict        rollout.Verdict
		rollsBack      bool
		images, reason string
	}{
		"pass":               {rollout.Pass, true, "a=web:2 canary=web:2", ""},
		"fail":               {rollout.Fail, false, "a=web:1 canary=web:2", pool.ReasonJudgedFailed},
		"fail and roll back": {rollout.Fail, true, "a=web:1 canary=web:1", rollout.ReasonRolledBack},
		"unreachable":        {rollout.Unknown, true, "a=web:1 canary=web:2", rollout.ReasonUnreachable},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, poolsync.Deployment, "a", "canary")
			w.set.Spec.RolloutStrategy = canaryFirst("5m")
			w.set.Spec.RolloutStrategy.RollbackOnFailure = test.rollsBack
			verdict, asked := rollout.Pass, 0
			w.opts.Judge = func(context.Context, rollout.Trial) (rollout.Verdict, string) {
				asked++
				return verdict, "5% of requests fail"
			}
			w.settle()
			asked, verdict = 0, test.verdict
			w.requireSilent()
			assert.Zero(t, asked, "a settled set is not judged")

			w.setImage("web:2")
			w.settle()
			assert.Equal(t, test.images, w.images())
			assert.Equal(t, test.reason, w.summary("canary").Reason)
			if verdict != rollout.Pass {
				assert.Contains(t, fmt.Sprint(w.last.Status.Conditions), "5% of requests fail")
				assert.Contains(t, w.condition("Ready"), "False")
			}

			verdict = rollout.Pass
			w.settle()
			assert.Equal(t, test.reason != rollout.ReasonRolledBack, w.condition("Ready") == "True/Ready")
		})
	}
}

func TestAFirstRevisionThatTheJudgeFailsIsNotGood(t *testing.T) {
	w := newWorld(t, poolsync.Deployment, "canary")
	w.set.Spec.RolloutStrategy = rollingBack()
	w.opts.Judge = func(context.Context, rollout.Trial) (rollout.Verdict, string) { return rollout.Fail, "" }
	for _, image := range []string{"web:1", "web:2"} {
		w.setImage(image)
		w.settle()
		assert.Equal(t, "canary="+image, w.images())
		assert.Equal(t, "canary=Failed", w.states())
	}
}

func TestAPoolThatWasAlreadyDownRollsNothingBack(t *testing.T) {
	for name, test := range map[string]struct {
		minutes     int
		image, want string
	}{
		"a good revision stays":           {3, "web:2", "a=web:2 b=web:2 canary=web:2"},
		"though it went down just before": {1, "web:2", "a=web:2 b=web:2 canary=web:2"},
		"a bad one goes":                  {3, "web:bad", "a=web:1 b=web:1 canary=web:1"},
		"or a moment before":              {0, "web:2", "a=web:2 b=web:2 canary=web:2"},
	} {
		t.Run(name, func(t *testing.T) {
			forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
				strategy := canaryFirst("")
				strategy.RollbackOnFailure, strategy.ProgressivePerGroup.ProgressDeadline = true, "2m"
				w := stagedWorld(t, kind, strategy, "a", "b", "canary")
				w.NeverReady(func(pod *corev1.Pod) bool {
					return pod.Labels[pool.PoolLabel] == "b" || pod.Spec.Containers[0].Image == "web:bad"
				})
				w.runFor(test.minutes)
				w.setImage(test.image)
				w.runFor(5)
				assert.Equal(t, test.want, w.images())
				assert.Contains(t, w.condition("Ready"), "False")
			})
		})
	}
}

func TestARollbackOutlastsTheLossOfAnAdoptedWorkload(t *testing.T) {
	forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
		w := newWorld(t, kind, "a", "canary")
		w.runPlain()
		w.pool(1).Adopt, w.set.Spec.RolloutStrategy = plainName, rollingBack()
		w.settle()
		w.pool(0).Patch = imagePatch("web:bad")
		w.settle()
		require.Equal(t, "True/RolledBack", w.condition("Stalled"))

		w.Watch(func(write reconciletest.Write) {
			if obj := write.After(); obj != nil && write.Kind == kind.GroupVersionKind.Kind {
				assert.Equal(t, "web:1", kind.Parts(obj).Template.Spec.Containers[0].Image)
			}
		})
		require.NoError(t, w.Delete(ctx, w.plain()))
		w.settle()
		assert.Equal(t, "True/RolledBack", w.condition("Stalled"))
		assert.NotEmpty(t, w.plainPods())
	})
}
