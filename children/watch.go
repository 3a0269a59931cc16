package children

import (
	"cmp"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/internal/nilcheck"
)

// OwnerLabel is on every child, with one value for each owner and [Options.Name]. Every
// list that [Sync] reads selects one value of it, so it is the label for a cache to index.
const OwnerLabel = "reconcilekit.io/child-of"

// ChildSelector matches the children of all owners. It is fit to filter a cache.
func ChildSelector() labels.Selector {
	exists, _ := labels.NewRequirement(OwnerLabel, selection.Exists, nil) // a valid key
	return labels.NewSelector().Add(*exists)
}

// SelectorOf matches the children of one list of one owner, for a caller that builds its
// list from them. A copy that someone made of a child matches too, so go by name as well.
func SelectorOf(owner reconcilekit.Object, opts Options) (labels.Selector, error) {
	s, err := newScope(owner, opts, time.Time{})
	if err != nil {
		return nil, err
	}
	return s.selector(), nil
}

// ChildKinds returns an empty object of each kind in want, for a controller to watch.
// It is typed if [Sync] reads the kind typed.
func ChildKinds(want []Child, opts Options) ([]reconcilekit.Object, error) {
	var empty []reconcilekit.Object
	listed := map[schema.GroupVersionKind]bool{}
	for i, c := range want {
		kind, fault := kindOf(c.Object, opts, field.NewPath("want").Index(i).Child("object"))
		if fault != nil {
			return nil, invalid(fault)
		}
		if !listed[kind.GroupVersionKind] {
			listed[kind.GroupVersionKind], empty = true, append(empty, kind.New())
		}
	}
	return empty, nil
}

// OwnerOf returns the owner to reconcile when a child changes, if that is of the given
// kind. Unlike a watch on owner references, it also knows the children that have none.
func OwnerOf(obj metav1.Object, ownerKind schema.GroupKind) (types.NamespacedName, bool) {
	if nilcheck.IsNil(obj) {
		return types.NamespacedName{}, false
	}
	controller, controlled := child.OwnerKey(obj, ownerKind)
	text, marked := strings.CutPrefix(obj.GetAnnotations()[ownerAnnotation], ownerKind.String()+"/")
	namespace, name, whole := strings.Cut(text, "/")
	// Annotations get copied, as from a Deployment to its ReplicaSets.
	if marked && whole && (metav1.GetControllerOfNoCopy(obj) == nil || controlled && controller.Name == name) {
		return types.NamespacedName{Namespace: namespace, Name: name}, true
	}
	return controller, controlled
}

// Finalizer returns the finalizer that [Sync] puts on an owner for which the garbage
// collector is not enough: it has a child in another namespace or in none, or one that
// comes after another. [Options.Finalizer] replaces it.
//
// The default is also the key of the owner's annotation that says where the list has children.
// That is absent, or "{}", while it has none.
func Finalizer(opts Options) string { return cmp.Or(opts.Finalizer, recordAnnotation(opts)) }
