package poolsync_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/poolsync"
	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

func TestAPodThatNeverHadRoomHoldsUpNoUpdate(t *testing.T) {
	grow := func(w *world) { w.set.Spec.Spread.Replicas = 3 }
	update := func(w *world) { w.setImage("web:2") }
	pass := func(w *world) { w.sync() }
	wait := func(w *world) { require.NoError(w.t, w.Advance(ctx, 0)) }
	for name, story := range map[string][]func(*world){
		"it grows with the update":   {grow, update, pass, wait},
		"it grows just before":       {grow, pass, wait, update, pass, wait},
		"it grows during the update": {update, pass, grow, pass, wait},
	} {
		t.Run(name, func(t *testing.T) {
			forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
				w := spreadWorld(t, kind, pool.ReplicaSpread{Replicas: 2, Strategy: pool.Ordered, Overflow: true}, "a", "b")
				w.limit(map[string]int{"a": 2})
				w.settle()
				for _, act := range story {
					act(w)
				}
				w.settle()
				assert.Equal(t, "True/Ready", w.condition("Ready"))
				assert.Equal(t, map[string]int{"": 3, "a": 2, "b": 1}, w.serving())
				for _, pod := range w.allPods() {
					assert.Equal(t, "web:2", pod.Spec.Containers[0].Image, pod.Name)
				}
			})
		})
	}
}

func TestAPoolWhosePodsHaveNodesIsNotShortOfThem(t *testing.T) {
	forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
		w := spreadWorld(t, kind, pool.ReplicaSpread{Replicas: 4, Overflow: true}, "a", "b")
		room := map[string]int{"a": 0}
		w.limit(room)
		w.pool(0).Patch = imagePatch("web:bad")
		w.runFor(3)
		require.Equal(t, "True/Ready", w.condition("Ready"))
		clear(room)
		w.runFor(3)
		assert.Contains(t, w.condition("Ready"), "False/")
		assert.NotEqual(t, pool.ReasonUnschedulable, w.summary("a").Reason)
		assert.Equal(t, 4, w.serving()[""])
	})
}

func TestAPoolThatCanMakeNoPodOverflows(t *testing.T) {
	inA := func(pod *corev1.Pod) bool { return pod.Labels[pool.PoolLabel] == "a" }
	deleteIn := func(policy metav1.DeletionPropagation) func(*world) {
		return func(w *world) {
			w.LoseNode(inA)
			err := w.Send(ctx, reconciletest.Request{Verb: reconciletest.Delete, Object: w.workload("a"), Propagation: policy})
			require.NoError(w.t, err)
		}
	}
	for name, test := range map[string]struct {
		kind  *pool.Kind
		block func(*world)
	}{
		"a deleted StatefulSet's pods stay": {poolsync.StatefulSet, deleteIn(metav1.DeletePropagationBackground)},
		"and it stays with them":            {poolsync.StatefulSet, deleteIn(metav1.DeletePropagationForeground)},
		"admission refuses them": {poolsync.Deployment, func(w *world) {
			w.AddWebhook(func(obj, old reconcilekit.Object) error {
				if pod, ok := obj.(*corev1.Pod); ok && old == nil && inA(pod) {
					return errors.New("denied by policy")
				}
				return nil
			})
			w.evict(map[string]int{"a": 0})
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := spreadWorld(t, test.kind, pool.ReplicaSpread{Replicas: 4, Overflow: true}, "a", "b")
			w.settle()
			test.block(w)
			w.runFor(5)
			assert.Equal(t, map[string]int{"": 4, "b": 4}, w.serving())
		})
	}
}
