package child

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit"
)

// Cascades reports whether a deleted owner is known not to have been deleted with --cascade=orphan. The garbage
// collector soon removes its finalizer, and all that lasts is whether any object still has a reference to the owner.
func (o *Owner) Cascades(objects []reconcilekit.Object) bool {
	finalizers := o.Object.GetFinalizers()
	return !slices.Contains(finalizers, metav1.FinalizerOrphanDependents) && (slices.Contains(finalizers, metav1.FinalizerDeleteDependents) ||
		slices.ContainsFunc(objects, func(obj reconcilekit.Object) bool { return o.Controls(obj) }))
}
