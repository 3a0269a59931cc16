package adapter

import (
	"cmp"
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/pass"
	"github.com/reconcilekit/reconcilekit/internal/poolsync"
)

// StatefulSetAdapter is the [Adapter] for StatefulSets. Only PostUpdate needs
// the Client.
type StatefulSetAdapter struct {
	Client
	// Scheme gives the kind of a set that has no TypeMeta.
	Scheme *runtime.Scheme
	// Clock tells PostUpdate how long a pod has been down. It is nil for real time.
	Clock clock.PassiveClock

	ctx context.Context
}

var _ Adapter = (*StatefulSetAdapter)(nil)

// WithContext returns a copy of the adapter that makes its API calls with ctx,
// in place of [context.Background].
func (a *StatefulSetAdapter) WithContext(ctx context.Context) *StatefulSetAdapter {
	return &StatefulSetAdapter{Client: a.Client, Scheme: a.Scheme, Clock: a.Clock, ctx: ctx}
}

// NewResourceObject returns an empty StatefulSet.
func (*StatefulSetAdapter) NewResourceObject() runtime.Object { return &appsv1.StatefulSet{} }

// NewResourceListObject returns an empty StatefulSetList.
func (*StatefulSetAdapter) NewResourceListObject() runtime.Object { return &appsv1.StatefulSetList{} }

// GetStatusObservedGeneration returns status.observedGeneration, or 0 for
// anything but a StatefulSet.
func (*StatefulSetAdapter) GetStatusObservedGeneration(pool metav1.Object) int64 {
	if set, _ := pool.(*appsv1.StatefulSet); set != nil {
		return set.Status.ObservedGeneration
	}
	return 0
}

// GetDetails returns spec.replicas, 0 if unset, and status.readyReplicas.
func (*StatefulSetAdapter) GetDetails(pool metav1.Object) (ReplicasInfo, error) {
	return getDetails(poolsync.StatefulSet, pool)
}

// GetAvailableStatus returns True if the StatefulSet has as many pods as it asks
// for and all its pods are available, and otherwise False.
func (*StatefulSetAdapter) GetAvailableStatus(set metav1.Object) (corev1.ConditionStatus, error) {
	switch s, _ := set.(*appsv1.StatefulSet); {
	case s == nil:
		return corev1.ConditionUnknown, poolsync.WrongType(poolsync.StatefulSet, set, "set")
	case s.Status.AvailableReplicas == s.Status.Replicas && s.Status.AvailableReplicas >= ptr.Deref(s.Spec.Replicas, 0):
		return corev1.ConditionTrue, nil
	}
	return corev1.ConditionFalse, nil
}

// GetPoolFailure returns nil; see [Adapter].
func (*StatefulSetAdapter) GetPoolFailure() *string { return nil }

// ApplyPoolTemplate renders the named pool onto a StatefulSet; see [Adapter].
func (a *StatefulSetAdapter) ApplyPoolTemplate(yas *YurtAppSet, poolName, revision string, replicas int32, pool runtime.Object) error {
	return applyPoolTemplate(poolsync.StatefulSet, a.Scheme, yas, poolName, revision, replicas, pool)
}

// IsExpected reports whether the revision label equals revision. That is the
// opposite of OpenYurt's method: a ported caller must negate it.
func (*StatefulSetAdapter) IsExpected(pool metav1.Object, revision string) bool {
	return isExpected(pool, revision)
}

// PostUpdate frees a rollout that waits for a pod which an earlier template
// broke. The StatefulSet controller never replaces that pod, even after the
// template is fixed or reverted.
//
// It deletes at most one pod: the one that the controller waits for, which in an
// ordered set is the lowest that is not ready. It does so only when that pod is
// outdated, its replacement would get the update revision, every pod on that
// revision is ready, and the StatefulSet's observedGeneration is current. So it does
// nothing straight after an update: call it on every pass, with the StatefulSet
// as you last read it. All that it goes by is in the StatefulSet and its pods.
// If another pod is missing and none has run the update revision, it first gives
// the pod a minute to recover.
// If the Client can read past its cache, the pods are read again that way first.
func (a *StatefulSetAdapter) PostUpdate(_ *YurtAppSet, pool runtime.Object, _ string) error {
	set, _ := pool.(*appsv1.StatefulSet)
	switch {
	case set == nil:
		return poolsync.WrongType(poolsync.StatefulSet, pool, "pool")
	case !poolsync.Rolling(set):
		return nil
	case a.Client == nil:
		return poolsync.Invalid(field.Required(field.NewPath("client"), "got nil"))
	}
	selector, err := poolsync.OwnerSelector(set.Spec.Selector)
	if err != nil {
		return err
	}
	ctx := cmp.Or(a.ctx, context.Background())
	pod, err := a.findStuckPod(ctx, a.Client, set, selector)
	if cached, ok := a.Client.(interface{ Live() reconcilekit.Reader }); ok && pod != nil && cached.Live() != nil {
		pod, err = a.findStuckPod(ctx, cached.Live(), set, selector)
	}
	if pod == nil {
		return err
	}
	if err := a.Delete(ctx, pod); err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("deleting the stuck pod %s: %w", pod.Name, err)
	}
	return nil
}

func (a *StatefulSetAdapter) findStuckPod(ctx context.Context, r reconcilekit.Reader, set *appsv1.StatefulSet, selector labels.Selector) (*corev1.Pod, error) {
	var list corev1.PodList
	if err := r.List(ctx, set.Namespace, selector, &list); err != nil {
		return nil, fmt.Errorf("listing the pods of StatefulSet %s: %w", set.Name, err)
	}
	pods := make([]*corev1.Pod, len(list.Items))
	for i := range pods {
		pods[i] = &list.Items[i]
	}
	pod, _ := poolsync.StuckPod(set, pods, pass.Now(a.Clock))
	return pod, nil
}
