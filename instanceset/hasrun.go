package instanceset

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const hasRunPrefix = "has-run.reconcilekit.io/"

// HasRunAnnotation returns the annotation by which an owner shows, in every backup of it, that
// a set with PVCs has run. A restored owner then waits for those PVCs, and makes no empty ones.
// status is that of a Sync which returned no error.
//
// ctrlkit writes it. Without ctrlkit, put it on the owner after each such Sync, unless the value is empty. Never remove it.
func HasRunAnnotation(owner metav1.Object, set *InstanceSet, status *InstanceSetStatus) (key, value string) {
	ready := meta.FindStatusCondition(status.Conditions, ConditionInstancesReady)
	hasPVCs := len(set.Spec.VolumeClaimTemplates) > 0 ||
		slices.ContainsFunc(set.Spec.Instances, func(t InstanceTemplate) bool { return len(t.VolumeClaimTemplates) > 0 })
	if hasPVCs && status.ReadyReplicas > 0 && ready != nil && ready.Reason != ReasonRestoring {
		value = string(owner.GetUID())
	}
	return hasRunPrefix + set.Name, value
}
