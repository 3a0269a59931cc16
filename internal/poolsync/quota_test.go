package poolsync_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/poolsync"
	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/reconciletest"
	"github.com/reconcilekit/reconcilekit/workload"
)

func TestAVacantPoolGivesUpItsQuota(t *testing.T) {
	for quota, want := range map[int]string{4: "a=4 b=0", 6: "a=4 b=2"} {
		t.Run(fmt.Sprint(quota, " pods"), func(t *testing.T) {
			forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
				w := newWorld(t, kind)
				daemon := &workload.YurtAppDaemon{TypeMeta: w.set.TypeMeta, ObjectMeta: w.set.ObjectMeta, Spec: workload.YurtAppDaemonSpec{
					Selector: w.set.Spec.Selector, NodePoolSelector: &metav1.LabelSelector{}, WorkloadTemplate: w.set.Spec.WorkloadTemplate, Spread: &pool.ReplicaSpread{Replicas: 4},
				}}
				w.runInZones(daemon, "a", "b")
				w.limitPods(quota)
				w.NeverReady(failsIn("b", "web:1"))
				for _, pod := range w.allPods() {
					if pod.Labels[pool.PoolLabel] == "b" { // they go with their Nodes
						require.NoError(t, w.Delete(ctx, &pod))
					}
				}
				require.NoError(t, w.Advance(ctx, time.Minute))
				assert.Equal(t, want, w.runInZones(daemon, "a"))
				assert.Equal(t, "True/Ready", w.condition("Ready"))

				w.NeverReady(nil)
				if got := w.runInZones(daemon, "a", "b"); kind == poolsync.Deployment { // only that says why it has no pods
					assert.Equal(t, "a=2 b=2", got, "the zone is back")
				}
			})
		})
	}
}

func TestAStatefulSetWhosePodsAreRefusedSaysSo(t *testing.T) {
	for name, test := range map[string]struct {
		overflow, everywhere, mayNotList bool
		counts, states                   string
		serving                          int
	}{
		"in one pool":                    {counts: "a=3 b=3", states: "a=Failed b=RolledOut", serving: 4},
		"and the others take the rest":   {overflow: true, counts: "a=3 b=5", states: "a=Failed b=RolledOut", serving: 6},
		"or are refused too":             {overflow: true, everywhere: true, counts: "a=3 b=3", states: "a=Failed b=Failed", serving: 2},
		"without the right to list pods": {mayNotList: true, counts: "a=3 b=3", states: "a=Failed b=RolledOut", serving: 4},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := spreadWorld(t, poolsync.StatefulSet, pool.ReplicaSpread{Replicas: 2, Overflow: test.overflow}, "a", "b")
			if test.mayNotList {
				w.opts.Live = w.Intercept(func(call reconciletest.Call, do func() error) error {
					if call.Kind == "Pod" {
						return apierrors.NewForbidden(corev1.Resource("pods"), "", errors.New("no such right"))
					}
					return do()
				})
			}
			w.settle()
			full := true
			w.AddWebhook(func(obj, old reconcilekit.Object) error {
				if _, isPod := obj.(*corev1.Pod); isPod && old == nil && full && (test.everywhere || obj.GetLabels()[pool.PoolLabel] == "a") {
					return errors.New("exceeded quota: pods")
				}
				return nil
			})
			w.set.Spec.Spread.Replicas = 6
			w.sync()
			require.NoError(t, w.Advance(ctx, time.Second))
			w.sync()
			w.sync()
			assert.Equal(t, pool.Progressing, w.summary("a").State, "its controller may only be slow")
			assert.Positive(t, w.last.RequeueAfter)

			w.runFor(3)
			w.requireSilent()
			assert.Equal(t, test.counts, w.counts())
			assert.Equal(t, test.states, w.states())
			assert.Equal(t, "FailedCreate", w.summary("a").Reason)
			assert.Equal(t, test.serving, w.serving()[""])

			fewest := w.fewestServing()
			full = false
			w.runFor(20)
			assert.Equal(t, "a=3 b=3", w.counts())
			assert.Equal(t, "True/Ready", w.condition("Ready"))
			assert.GreaterOrEqual(t, fewest(), test.serving)
			assert.Len(t, w.revisions(), 1, "only the template")
		})
	}
}

func TestARolloutWaitsOutRefusedPods(t *testing.T) {
	const forward, back = "a=web:2 b=web:2", "a=web:1 b=web:1"
	for name, test := range map[string]struct {
		after, minutes int
		replicas       int32
		images         string
	}{
		"of a scale-up in the last soak": {3, 1, 6, forward},
		"of the update":                  {0, 3, 4, forward},
		"no longer than the deadline":    {0, 7, 4, back},
	} {
		t.Run(name, func(t *testing.T) {
			w := spreadWorld(t, poolsync.Deployment, pool.ReplicaSpread{Replicas: 4}, "a", "b")
			w.set.Spec.RolloutStrategy = oneByOne(true)
			w.settle()
			w.setImage("web:2")
			w.runFor(test.after)
			full := true
			w.AddWebhook(func(obj, old reconcilekit.Object) error {
				if _, isPod := obj.(*corev1.Pod); isPod && old == nil && full {
					return errors.New("exceeded quota: pods")
				}
				return nil
			})
			w.set.Spec.Spread.Replicas = test.replicas
			w.runFor(test.minutes)
			full = false
			w.runFor(10)
			assert.Equal(t, test.images, w.images())
		})
	}
}
