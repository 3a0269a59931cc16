package adapter

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/reconcilekit/reconcilekit/internal/poolsync"
)

// DeploymentAdapter is the [Adapter] for Deployments. The zero value works: it
// never calls its Client.
type DeploymentAdapter struct {
	Client
	// Scheme gives the kind of a set that has no TypeMeta.
	Scheme *runtime.Scheme
}

var _ Adapter = (*DeploymentAdapter)(nil)

// NewResourceObject returns an empty Deployment.
func (*DeploymentAdapter) NewResourceObject() runtime.Object { return &appsv1.Deployment{} }

// NewResourceListObject returns an empty DeploymentList.
func (*DeploymentAdapter) NewResourceListObject() runtime.Object { return &appsv1.DeploymentList{} }

// GetStatusObservedGeneration returns status.observedGeneration, or 0 for
// anything but a Deployment.
func (*DeploymentAdapter) GetStatusObservedGeneration(pool metav1.Object) int64 {
	if deployment, _ := pool.(*appsv1.Deployment); deployment != nil {
		return deployment.Status.ObservedGeneration
	}
	return 0
}

// GetDetails returns spec.replicas, 0 if unset, and status.readyReplicas.
func (*DeploymentAdapter) GetDetails(pool metav1.Object) (ReplicasInfo, error) {
	return getDetails(poolsync.Deployment, pool)
}

// GetAvailableStatus returns the status of the Deployment's Available condition,
// or Unknown if it has none.
func (*DeploymentAdapter) GetAvailableStatus(set metav1.Object) (corev1.ConditionStatus, error) {
	deployment, _ := set.(*appsv1.Deployment)
	if deployment == nil {
		return corev1.ConditionUnknown, poolsync.WrongType(poolsync.Deployment, set, "set")
	}
	for _, condition := range deployment.Status.Conditions {
		if condition.Type == appsv1.DeploymentAvailable {
			return condition.Status, nil
		}
	}
	return corev1.ConditionUnknown, nil
}

// GetPoolFailure returns nil; see [Adapter].
func (*DeploymentAdapter) GetPoolFailure() *string { return nil }

// ApplyPoolTemplate renders the named pool onto a Deployment; see [Adapter].
func (a *DeploymentAdapter) ApplyPoolTemplate(yas *YurtAppSet, poolName, revision string, replicas int32, pool runtime.Object) error {
	return applyPoolTemplate(poolsync.Deployment, a.Scheme, yas, poolName, revision, replicas, pool)
}

// IsExpected reports whether the revision label equals revision. That is the
// opposite of OpenYurt's method: a ported caller must negate it.
func (*DeploymentAdapter) IsExpected(pool metav1.Object, revision string) bool {
	return isExpected(pool, revision)
}

// PostUpdate only checks that pool is a Deployment, whose controller replaces
// broken pods unaided.
func (*DeploymentAdapter) PostUpdate(_ *YurtAppSet, pool runtime.Object, _ string) error {
	_, err := poolsync.As(poolsync.Deployment, pool, "pool")
	return err
}
