package child

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/nilcheck"
)

// Owner is the object that controls a set's children.
type Owner struct {
	Object reconcilekit.Object
	Ref    metav1.OwnerReference
	// Namespace is that of the children: the set's, or else the owner's.
	Namespace string
}

// OwnerOf returns the owner of set's children: given or, if that is nil, set itself.
func OwnerOf(set, given reconcilekit.Object, scheme *runtime.Scheme) (Owner, error) {
	if given == nil {
		given = set
	}
	ref, err := OwnerRef(given, scheme)
	if err != nil {
		return Owner{}, err
	}
	own := given.GetNamespace()
	namespace := cmp.Or(set.GetNamespace(), own)
	if own != "" && own != namespace {
		return Owner{}, invalid(field.Invalid(field.NewPath("metadata", "namespace"), namespace,
			"must be the owner's namespace, "+own+": an owner reference cannot cross namespaces"))
	}
	return Owner{Object: given, Ref: ref, Namespace: namespace}, nil
}

// Is reports whether ref, which may be nil, refers to the owner. A manifest that
// is only previewed has no UID, and goes by its kind and name.
func (o *Owner) Is(ref *metav1.OwnerReference) bool {
	return ref != nil && ref.UID == o.Ref.UID && (ref.UID != "" || ref.Kind == o.Ref.Kind && ref.Name == o.Ref.Name)
}

// Controls reports whether the owner is the controller of obj.
func (o *Owner) Controls(obj metav1.Object) bool { return o.Is(metav1.GetControllerOfNoCopy(obj)) }

// OwnerRef returns the controller reference to obj. The kind comes from obj's
// TypeMeta, or else from scheme, which may be nil. It does not insist on a UID,
// since a manifest that is only previewed has none.
func OwnerRef(obj reconcilekit.Object, scheme *runtime.Scheme) (metav1.OwnerReference, error) {
	if nilcheck.IsNil(obj) {
		return metav1.OwnerReference{}, invalid(field.Required(field.NewPath("owner"), "got nil"))
	}
	apiVersion, kind, err := kindOf(obj, scheme)
	if err != nil {
		return metav1.OwnerReference{}, err
	}
	return metav1.OwnerReference{
		APIVersion: apiVersion, Kind: kind, Name: obj.GetName(), UID: obj.GetUID(),
		Controller: ptr.To(true), BlockOwnerDeletion: ptr.To(true),
	}, nil
}

func kindOf(obj reconcilekit.Object, scheme *runtime.Scheme) (apiVersion, kind string, err error) {
	// Reading the fields saves parsing the apiVersion only to join it again.
	if meta, ok := obj.GetObjectKind().(*metav1.TypeMeta); ok {
		apiVersion, kind = meta.APIVersion, meta.Kind
	} else {
		apiVersion, kind = obj.GetObjectKind().GroupVersionKind().ToAPIVersionAndKind()
	}
	if apiVersion != "" && kind != "" {
		return apiVersion, kind, nil
	}
	if scheme != nil {
		if kinds, _, err := scheme.ObjectKinds(obj); err == nil {
			apiVersion, kind = kinds[0].ToAPIVersionAndKind()
			return apiVersion, kind, nil
		}
	}
	return "", "", invalid(field.Required(field.NewPath("kind"),
		fmt.Sprintf("the owner, a %T, has no apiVersion and kind: set its TypeMeta, or give a Scheme that knows it", obj)))
}

func invalid(fault *field.Error) error {
	return &reconcilekit.InvalidSpecError{Errs: field.ErrorList{fault}}
}

// ControlledBy reports whether the controller of child has the given UID.
func ControlledBy(uid types.UID, child metav1.Object) bool {
	controller := metav1.GetControllerOfNoCopy(child)
	return controller != nil && controller.UID == uid
}

// WithOwner returns a copy of refs in which ref replaces the reference to the same
// owner, or is appended. Another controller is an error, even one of the same
// kind and name. That error is not terminal: the other controller may let go.
func WithOwner(refs []metav1.OwnerReference, ref metav1.OwnerReference) ([]metav1.OwnerReference, error) {
	same := func(r metav1.OwnerReference) bool { return r.Name == ref.Name && groupKind(r) == groupKind(ref) }
	for _, r := range refs {
		if ptr.Deref(r.Controller, false) && (r.UID != ref.UID || r.UID == "" && !same(r)) {
			return nil, fmt.Errorf("metadata.ownerReferences: already controlled by %s %s (uid %q)", r.Kind, r.Name, r.UID)
		}
	}
	out := append(make([]metav1.OwnerReference, 0, len(refs)+1), refs...)
	if i := slices.IndexFunc(refs, func(r metav1.OwnerReference) bool { return same(r) || r.UID != "" && r.UID == ref.UID }); i >= 0 {
		out[i] = ref
		return out, nil
	}
	return append(out, ref), nil
}

// WithoutOwner returns a copy of refs that has no reference to the given UID.
func WithoutOwner(refs []metav1.OwnerReference, uid types.UID) []metav1.OwnerReference {
	return slices.DeleteFunc(slices.Clone(refs), func(r metav1.OwnerReference) bool { return r.UID == uid })
}

// Adopt makes ref the controller of obj in place of any other, and reports whether
// that changed it. The caller must know that no other controller exists.
func Adopt(obj metav1.Object, ref metav1.OwnerReference) bool {
	if ControlledBy(ref.UID, obj) {
		return false
	}
	others := slices.DeleteFunc(WithoutOwner(obj.GetOwnerReferences(), ref.UID), func(r metav1.OwnerReference) bool { return ptr.Deref(r.Controller, false) })
	obj.SetOwnerReferences(append(others, *ref.DeepCopy()))
	return true
}

// OwnerKey returns the key of child's controller, if that is of the given kind. An
// owner shares its child's namespace, or has none: a reference does not say which.
func OwnerKey(child metav1.Object, kind schema.GroupKind) (types.NamespacedName, bool) {
	if nilcheck.IsNil(child) {
		return types.NamespacedName{}, false
	}
	controller := metav1.GetControllerOfNoCopy(child)
	if controller == nil || groupKind(*controller) != kind {
		return types.NamespacedName{}, false
	}
	return types.NamespacedName{Namespace: child.GetNamespace(), Name: controller.Name}, true
}

// OwnerAnnotation has the [OwnerText] of an object that may come to have no owner reference.
const OwnerAnnotation = "reconcilekit.io/owner"

// OwnerText names an owner in a way that outlives its UID.
func OwnerText(ref metav1.OwnerReference) string { return groupKind(ref).String() + "/" + ref.Name }

// RecordedOwnerKey is [OwnerKey], but for a child with no controller it goes by the [OwnerAnnotation].
func RecordedOwnerKey(child metav1.Object, kind schema.GroupKind) (types.NamespacedName, bool) {
	if nilcheck.IsNil(child) || metav1.GetControllerOfNoCopy(child) != nil {
		return OwnerKey(child, kind)
	}
	name, ok := strings.CutPrefix(child.GetAnnotations()[OwnerAnnotation], kind.String()+"/")
	if !ok {
		return types.NamespacedName{}, false
	}
	return types.NamespacedName{Namespace: child.GetNamespace(), Name: name}, true
}

func groupKind(ref metav1.OwnerReference) schema.GroupKind {
	return schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind()
}

// ReadOwner gets the object that has ref's kind and name now, which may have another
// UID. It reads unstructured data, so no scheme needs to know the kind.
func ReadOwner(ctx context.Context, live reconcilekit.Reader, namespace string, ref metav1.OwnerReference) (metav1.Object, error) {
	current := &unstructured.Unstructured{}
	current.SetAPIVersion(ref.APIVersion)
	current.SetKind(ref.Kind)
	return current, live.Get(ctx, types.NamespacedName{Namespace: namespace, Name: ref.Name}, current)
}

// ConfirmOwner reads the owner again, and fails if it is gone, terminating or
// replaced. Adopting for such an owner would have the garbage collector delete
// the orphan. The namespace is the owner's own.
func ConfirmOwner(ctx context.Context, live reconcilekit.Reader, namespace string, ref metav1.OwnerReference) error {
	current, err := ReadOwner(ctx, live, namespace, ref)
	if err != nil {
		return fmt.Errorf("reading %s %s before adopting for it: %w", ref.Kind, ref.Name, err)
	}
	return CanAdopt(current, ref)
}

// CanAdopt is ConfirmOwner for an owner that has just been read.
func CanAdopt(current metav1.Object, ref metav1.OwnerReference) error {
	switch {
	case current.GetUID() != ref.UID:
		return fmt.Errorf("%s %s was replaced: its uid is %q, not %q", ref.Kind, ref.Name, current.GetUID(), ref.UID)
	case current.GetDeletionTimestamp() != nil:
		return fmt.Errorf("%s %s is being deleted", ref.Kind, ref.Name)
	}
	return nil
}
