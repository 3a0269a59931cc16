package poolsync_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/adapter"
	"github.com/reconcilekit/reconcilekit/internal/poolsync"
	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/reconciletest"
	"github.com/reconcilekit/reconcilekit/rollout"
)

// runRefused is runFor with a server that forbids some calls, and a status that is always lost.
func (w *world) runRefused(minutes int, refuses func(reconciletest.Call) bool) {
	w.t.Helper()
	c := w.Intercept(func(call reconciletest.Call, do func() error) error {
		if refuses(call) {
			return apierrors.NewForbidden(schema.GroupResource{Resource: call.Kind}, call.Key.Name, errors.New("exceeded quota"))
		}
		return do()
	})
	for range minutes {
		for passes, busy := 0, true; busy; passes++ {
			require.Less(w.t, passes, 100, "it never comes to rest")
			writes := len(w.Writes())
			w.set.Status = adapter.YurtAppSetStatus{}
			if err := w.syncWith(c); err != nil {
				require.ErrorContains(w.t, err, "exceeded quota")
			}
			moved, err := w.Step(ctx)
			require.NoError(w.t, err)
			busy = moved || writes != len(w.Writes())
		}
		require.NoError(w.t, w.Advance(ctx, time.Minute))
	}
}

func revisionWrites(verbs ...reconciletest.Verb) func(reconciletest.Call) bool {
	return func(call reconciletest.Call) bool {
		return call.Kind == "ControllerRevision" && slices.Contains(verbs, call.Verb)
	}
}

var refusals = map[string]func(reconciletest.Call) bool{
	"a quota":  revisionWrites(reconciletest.Create),
	"a policy": revisionWrites(reconciletest.Create, reconciletest.Patch, reconciletest.Delete),
}

func (w *world) requireNoNotes() {
	w.t.Helper()
	for _, obj := range list(w.t, w, w.kind) {
		require.NotContains(w.t, obj.GetAnnotations(), "reconcilekit.io/record")
		require.NotContains(w.t, obj.GetAnnotations(), "reconcilekit.io/rollback")
		require.NotContains(w.t, obj.GetAnnotations(), "reconcilekit.io/denials")
	}
}

func TestARollbackNeedsNoControllerRevisionWrite(t *testing.T) {
	const back = "a=web:1 b=web:1 canary=web:1"
	for by, refuses := range refusals {
		for name, test := range map[string]struct {
			after    int // minutes of the rollout
			replicas int32
		}{"from the start": {0, 2}, "in the middle": {2, 2}, "with no pod left": {0, 1}} {
			t.Run(by+", "+name, func(t *testing.T) {
				forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
					strategy := rollingBack()
					strategy.ProgressivePerGroup.ProgressDeadline, strategy.ProgressivePerGroup.MinSuccessTime = "3m", "1m"
					w := stagedWorld(t, kind, strategy, "a", "b", "canary")
					w.pool(0).Replicas = ptr.To(test.replicas)
					w.settle()
					w.NeverReady(failsIn("a", "web:2"))
					starts := 0
					w.Watch(func(write reconciletest.Write) {
						if pod, ok := write.After().(*corev1.Pod); ok && write.Before() == nil && failsIn("a", "web:2")(pod) {
							starts++
						}
					})
					w.setImage("web:2")
					w.runFor(test.after)
					w.runRefused(12, refuses)
					require.Equal(t, back, w.images())
					assert.Equal(t, 4+test.replicas, w.last.Status.AvailableReplicas)
					assert.Contains(t, fmt.Sprint(w.last.Status.Conditions), "is rolled back")

					w.settle()
					w.requireRolledBack(back)
					w.requireNoNotes()
					assert.Equal(t, 1, starts, "the revision is tried once")
				})
			})
		}
	}
}

func TestNoPoolLeavesARevisionThatCannotBeStored(t *testing.T) {
	for by, refuses := range refusals {
		t.Run(by, func(t *testing.T) {
			forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
				w := stagedWorld(t, kind, rollingBack(), "a", "canary")
				w.setImage("web:2")
				w.runRefused(2, refuses)
				require.Equal(t, "a=web:2 canary=web:2", w.images())
				w.setImage("web:bad")
				w.runRefused(2, refuses)
				assert.Equal(t, "a=web:2 canary=web:2", w.images())

				w.settle()
				w.requireRolledBack("a=web:2 canary=web:2")
				w.requireNoNotes()
			})
		})
	}
}

func TestNotesReachEveryPool(t *testing.T) {
	for by, refuses := range refusals {
		t.Run(by, func(t *testing.T) {
			forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
				strategy := &pool.Rollout{Strategy: rollout.Strategy{Type: rollout.All, RollbackOnFailure: true, All: &rollout.AllSettings{ProgressDeadline: "3m"}}}
				w := stagedWorld(t, kind, strategy, strings.Split("abcdefghijklmnop", "")...)
				before := w.images()
				w.NeverReady(failsIn("j", "web:2"))
				w.setImage("web:2")
				w.runRefused(6, refuses)
				require.Equal(t, before, w.images())

				require.NoError(t, w.Delete(ctx, w.workload("a")))
				w.runRefused(1, refuses)
				require.Equal(t, before, w.images(), "the rollback outlasts a workload with its note")

				w.setImage("web:3")
				w.runRefused(2, refuses)
				assert.Equal(t, strings.ReplaceAll(before, "web:1", "web:3"), w.images())
				w.settle()
				w.requireNoNotes()
			})
		})
	}
}

// refuseRevisions is a policy on ControllerRevisions, for use with runBanned.
func (w *world) refuseRevisions() (lift func()) {
	refuses := true
	w.AddWebhook(func(obj, _ reconcilekit.Object) error {
		if _, is := obj.(*appsv1.ControllerRevision); is && refuses && obj.GetLabels()["reconcilekit.io/history-of"] != "" {
			return errors.New("denied by policy")
		}
		return nil
	})
	return func() { refuses = false }
}

func TestOverflowNeedsNoControllerRevisionWrite(t *testing.T) {
	for name, test := range map[string]struct {
		before          int // pools
		banned, refused string
	}{
		"a pool with no workload": {2, "a", "b=3 c=3"},
		"pools that cannot grow":  {3, "a b", "a=1 b=1 c=4"},
	} {
		for _, revisionsFirst := range []bool{true, false} {
			t.Run(fmt.Sprint(name, ", revisions are allowed first: ", revisionsFirst), func(t *testing.T) {
				forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
					w := spreadWorld(t, kind, pool.ReplicaSpread{Replicas: 3, Overflow: true}, "a", "b", "c")
					all := w.set.Spec.Topology.Pools
					w.set.Spec.Topology.Pools = all[len(all)-test.before:]
					w.settle()
					allowRevisions := w.refuseRevisions()
					allowPools := w.ban(func(poolName, _ string) bool { return strings.Contains(test.banned, poolName) })
					w.set.Spec.Topology.Pools, w.set.Spec.Spread.Replicas = all, 6
					counts := func() string {
						var counts []string
						for _, obj := range list(t, w, kind) {
							counts = append(counts, fmt.Sprint(poolOf(kind, obj), "=", **kind.Parts(obj).Replicas))
						}
						return strings.Join(counts, " ")
					}
					w.runBanned(2)
					require.Equal(t, test.refused, counts())

					fewest := w.fewestServing()
					if revisionsFirst {
						allowRevisions()
						w.runBanned(1)
						require.Equal(t, test.refused, counts())
						w.requireNoNotes()
					}
					allowPools()
					w.settle()
					assert.Equal(t, "a=2 b=2 c=2", w.counts())
					assert.Equal(t, 6, fewest())
					w.requireNoNotes()
				})
			})
		}
	}
}

func TestARefusedPoolFailsWithNoControllerRevisionWrite(t *testing.T) {
	for name, after := range map[string]int{"from the start": 0, "once the refusal is stored": 4} {
		t.Run(name, func(t *testing.T) {
			forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
				w := stagedWorld(t, kind, oneByOne(true), "a", "b")
				w.ban(func(poolName, image string) bool { return poolName == "b" && image == "web:2" })
				w.setImage("web:2")
				w.runBanned(after)
				lift := w.refuseRevisions()
				w.runBanned(5 - after)
				require.Equal(t, "a=web:2 b=web:1", w.images())
				w.runBanned(5)
				require.Equal(t, "a=web:1 b=web:1", w.images())

				lift()
				w.settle()
				w.requireRolledBack("a=web:1 b=web:1")
				w.requireNoNotes()
			})
		})
	}
}

func TestARefusalThatWasOnlyNotedKeepsItsAnswer(t *testing.T) {
	w := stagedWorld(t, poolsync.Deployment, oneByOne(false), "a", "b")
	w.ban(isUnsigned)
	lift := w.refuseRevisions()
	w.setImage("web:unsigned")
	w.runBanned(7)
	lift()
	w.runBanned(1)
	w.requireNoNotes()
	assert.Contains(t, fmt.Sprint(w.revisions()), "denied by policy")
}
