package instanceset

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/child"
)

// ChildKinds returns an empty object of each kind that [Sync] writes, for a
// controller to watch. With compressed templates, watch their ConfigMaps too.
func ChildKinds(Options) []reconcilekit.Object {
	return []reconcilekit.Object{&corev1.Pod{}, &corev1.PersistentVolumeClaim{}, &appsv1.ControllerRevision{}}
}

// ChildSelector matches the children of all sets. It is fit to filter a cache.
func ChildSelector(opts Options) labels.Selector {
	return labels.SelectorFromValidatedSet(labels.Set{opts.Keys.withDefaults().ManagedBy: managedByValue})
}

// OwnerOf returns the owner to reconcile when a child changes, if that is of the
// given kind. Unlike a watch on owner references, it also knows retained PVCs.
// For a cluster-scoped owner, ignore the key's namespace.
func OwnerOf(obj metav1.Object, ownerKind schema.GroupKind) (types.NamespacedName, bool) {
	return child.RecordedOwnerKey(obj, ownerKind)
}
