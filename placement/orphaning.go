package placement

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit"
)

// All that lasts of --cascade=orphan is the lack of the references that it removed: the garbage collector
// takes its finalizer off at once, and objects in the clusters' namespaces have no reference to lose.
// A restored object lacks them too, so the delivery's own objects say whether they have had one.

// storedForKey has the UID of the owner that last wrote the object and, after a patch, the object's own name and UID.
const storedForKey = "reconcilekit.io/stored-for"

func (s *scope) storedFor(obj metav1.Object) string {
	return string(s.owner.Ref.UID) + "/" + obj.GetName() + "/" + string(obj.GetUID())
}

// wasRestored reports whether obj was written for another owner, or as an earlier object of its name.
func (s *scope) wasRestored(obj metav1.Object) bool {
	owner, self, _ := strings.Cut(obj.GetAnnotations()[storedForKey], "/")
	uid, isSameName := strings.CutPrefix(self, obj.GetName()+"/") // a revision's copy has the original's annotations
	return owner != "" && owner != string(s.owner.Ref.UID) || isSameName && uid != string(obj.GetUID())
}

// isStored reports whether obj is one of the delivery's own objects.
func (s *scope) isStored(obj reconcilekit.Object) bool {
	_, isConfigMap := obj.(*corev1.ConfigMap)
	_, isRevision := obj.(*appsv1.ControllerRevision)
	return obj.GetNamespace() == s.owner.Namespace && obj.GetLabels()[DeliveryLabel] == s.id &&
		(isConfigMap && obj.GetName() == s.nameOf("") || isRevision && strings.HasPrefix(obj.GetName(), s.nameOf("")+"-"))
}

// isOrphaned reports whether the owner was deleted with --cascade=orphan.
func (s *scope) isOrphaned(objects []reconcilekit.Object) bool {
	return slices.Contains(s.owner.Object.GetFinalizers(), metav1.FinalizerOrphanDependents) ||
		slices.ContainsFunc(objects, func(obj reconcilekit.Object) bool {
			return s.isStored(obj) && metav1.GetControllerOfNoCopy(obj) == nil && !s.wasRestored(obj)
		})
}
