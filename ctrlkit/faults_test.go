package ctrlkit_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/ctrlkit"
	"github.com/reconcilekit/reconcilekit/ctrlkit/ctrltest"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

func TestReadyIsNeverTrueEarlyUnderFaults(t *testing.T) {
	t.Parallel()
	newQueue := func() *Queue {
		queue := &Queue{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "orders"}}
		queue.SetGroupVersionKind(queueKind)
		queue.Spec.Replicas = 3
		return queue
	}
	isReady := func(queue *Queue) bool {
		c := meta.FindStatusCondition(queue.Status.Conditions, conditions.Ready)
		return c != nil && c.Status == metav1.ConditionTrue && c.ObservedGeneration == queue.Generation
	}
	_, err := reconciletest.Scenario{
		Setup: func() *reconciletest.Cluster { return ctrltest.NewCluster(nil, newQueue()) },
		Start: func(env reconciletest.Env) reconciletest.ReconcileFunc {
			c, controller := ctrltest.NewClient(env.Client, ctrltest.Options{}), ctrlkit.For(queueKind, reconcileQueue)
			controller.Clock = env.Clock
			return c.ReconcileEach(&metav1.PartialObjectMetadata{TypeMeta: newQueue().TypeMeta}, controller.Reconciler(c))
		},
		Steps: []reconciletest.Action{{Name: "scale out", Do: func(ctx context.Context, c *reconciletest.Cluster) error {
			return c.Patch(ctx, newQueue(), types.MergePatchType, []byte(`{"spec":{"replicas":4}}`))
		}}},
		Invariant: func(ctx context.Context, c *reconciletest.Cluster, _ reconciletest.Write) error {
			var pods corev1.PodList
			queue, err := storedQueue(ctx, c)
			if err = errors.Join(err, c.List(ctx, "", nil, &pods)); err == nil && isReady(queue) && len(pods.Items) != int(queue.Spec.Replicas) {
				return fmt.Errorf("it is Ready with %d pods of %d", len(pods.Items), queue.Spec.Replicas)
			}
			return err
		},
		Check: func(ctx context.Context, c *reconciletest.Cluster) error {
			queue, err := storedQueue(ctx, c)
			if err == nil && !isReady(queue) {
				return fmt.Errorf("it is not Ready: %v", queue.Status.Conditions)
			}
			return err
		},
	}.Soak(t.Context(), 1, 30)
	require.NoError(t, err)
}

func storedQueue(ctx context.Context, r reconcilekit.Reader) (*Queue, error) {
	queue := &Queue{}
	queue.SetGroupVersionKind(queueKind)
	return queue, r.Get(ctx, types.NamespacedName{Namespace: "shop", Name: "orders"}, queue)
}
