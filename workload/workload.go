package workload

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/nilcheck"
	"github.com/reconcilekit/reconcilekit/internal/poolsync"
	"github.com/reconcilekit/reconcilekit/pool"
)

// Workload is a Deployment or StatefulSet as a [WorkloadControllor] found it.
// Its getters give zero values for a nil Workload or a nil Ref.
type Workload struct {
	// Name, Namespace and Kind identify the object in Spec.Ref.
	Name, Namespace, Kind string
	// Spec has the object itself.
	Spec WorkloadSpec
	// Status is as of the time that the object was listed.
	Status WorkloadStatus
}

// WorkloadSpec is the object, and where its pods may run.
type WorkloadSpec struct {
	// Ref is the *appsv1.Deployment or *appsv1.StatefulSet.
	Ref metav1.Object
	// Toleration is the pod template's tolerations.
	Toleration []corev1.Toleration
	// NodeSelector is the pod template's node selector.
	NodeSelector map[string]string
}

// WorkloadStatus is what the workload's status said.
type WorkloadStatus struct {
	// Replicas is the number of pods wanted, and ReadyReplicas the number ready.
	Replicas, ReadyReplicas int32
	// AvailableCondition says whether enough pods serve.
	AvailableCondition corev1.ConditionStatus
}

func newWorkload(kind *pool.Kind, obj reconcilekit.Object) *Workload {
	pod, health := &kind.Parts(obj).Template.Spec, kind.Health(obj)
	return &Workload{
		Name: obj.GetName(), Namespace: obj.GetNamespace(), Kind: kind.GroupVersionKind.Kind,
		Spec:   WorkloadSpec{Ref: obj, Toleration: pod.Tolerations, NodeSelector: pod.NodeSelector},
		Status: WorkloadStatus{Replicas: health.Replicas, ReadyReplicas: health.ReadyReplicas, AvailableCondition: poolsync.StatusOf(health.Available)},
	}
}

// GetKind returns "Deployment" or "StatefulSet".
func (w *Workload) GetKind() string { return w.orEmpty().Kind }

// GetNodePoolName returns the pool annotation of Ref.
func (w *Workload) GetNodePoolName() string { return w.ref().GetAnnotations()[pool.PoolAnnotation] }

// GetRevision returns the revision label of Ref.
func (w *Workload) GetRevision() string { return w.ref().GetLabels()[pool.RevisionLabel] }

// GetNodeSelector returns the pods' node selector: the template's, with the pool's
// node label. So test it for that label, and not for equality.
func (w *Workload) GetNodeSelector() map[string]string { return w.orEmpty().Spec.NodeSelector }

// GetToleration returns the pods' tolerations.
func (w *Workload) GetToleration() []corev1.Toleration { return w.orEmpty().Spec.Toleration }

func (w *Workload) orEmpty() *Workload {
	if w == nil {
		return &Workload{}
	}
	return w
}

func (w *Workload) ref() metav1.Object {
	if ref := w.orEmpty().Spec.Ref; !nilcheck.IsNil(ref) {
		return ref
	}
	return &metav1.ObjectMeta{}
}

// CreateNodeSelectorByNodepoolName returns the node selector for the nodes of an
// OpenYurt NodePool.
func CreateNodeSelectorByNodepoolName(nodepool string) map[string]string {
	return map[string]string{pool.NodeLabel: nodepool}
}

// TaintsToTolerations returns a toleration for each taint, in order. It tolerates
// the taint's key and effect with any value.
func TaintsToTolerations(taints []corev1.Taint) []corev1.Toleration {
	tolerations := make([]corev1.Toleration, len(taints))
	for i, taint := range taints {
		tolerations[i] = corev1.Toleration{Key: taint.Key, Operator: corev1.TolerationOpExists, Effect: taint.Effect}
	}
	return tolerations
}
