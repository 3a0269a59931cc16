package instances

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/child"
)

// An identity names an object, in whatever version it is read.
type identity struct {
	kind schema.GroupKind
	key  types.NamespacedName
}

func identityOf(obj reconcilekit.Object) identity {
	return identity{obj.GetObjectKind().GroupVersionKind().GroupKind(), child.KeyOf(obj)}
}

// A readError is worth retrying, unlike a failed expression.
type readError struct{ error }

func (e readError) Unwrap() error { return e.error }

type objectsByName = map[types.NamespacedName]*unstructured.Unstructured

// A source reads for one evaluation, and lists each kind of child once.
type source struct {
	reader   reconcilekit.Reader
	selector labels.Selector // of the instance's children
	listed   map[schema.GroupVersionKind]objectsByName
}

func newSource(reader reconcilekit.Reader, selector labels.Selector) source {
	return source{reader, selector, map[schema.GroupVersionKind]objectsByName{}}
}

// children goes by our label, so that no expression sees a stranger's object of a wanted
// name. It leaves out those that are being deleted.
func (s source) children(ctx context.Context, kind schema.GroupVersionKind) (objectsByName, error) {
	if found, done := s.listed[kind]; done {
		return found, nil
	}
	objects, err := s.list(ctx, kind, "", s.selector)
	if err != nil {
		return nil, err
	}
	found := make(objectsByName, len(objects))
	for _, obj := range objects {
		if obj.GetDeletionTimestamp() == nil {
			found[child.KeyOf(obj)] = obj
		}
	}
	s.listed[kind] = found
	return found, nil
}

// list sorts, so that a cache and the server lead to the same objects.
func (s source) list(ctx context.Context, kind schema.GroupVersionKind, namespace string, selector labels.Selector) ([]*unstructured.Unstructured, error) {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	if err := s.reader.List(ctx, namespace, selector, list); err != nil {
		return nil, readError{fmt.Errorf("listing the kind %s: %w", kind.Kind, err)}
	}
	objects := make([]*unstructured.Unstructured, len(list.Items))
	for i := range list.Items {
		objects[i] = &list.Items[i]
	}
	slices.SortFunc(objects, func(a, b *unstructured.Unstructured) int {
		return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
	})
	return objects, nil
}

// external reads what a rendered reference names.
func (s source) external(ctx context.Context, resource Resource, ref *unstructured.Unstructured) ([]*unstructured.Unstructured, error) {
	if resource.Collection {
		selector, err := selectorOf(ref)
		if err != nil {
			return nil, fmt.Errorf("metadata.selector: %w", err)
		}
		return s.list(ctx, resource.Kind, ref.GetNamespace(), selector)
	}
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(resource.Kind)
	switch err := s.reader.Get(ctx, child.KeyOf(ref), obj); {
	case apierrors.IsNotFound(err):
		return nil, absent(ref)
	case err != nil:
		return nil, readError{fmt.Errorf("reading %s: %w", nameOf(ref), err)}
	}
	return []*unstructured.Unstructured{obj}, nil
}

func selectorOf(ref *unstructured.Unstructured) (labels.Selector, error) {
	content, _, _ := unstructured.NestedFieldNoCopy(ref.Object, "metadata", "selector")
	selector, err := reconcilekit.Convert[metav1.LabelSelector](content)
	if err != nil {
		return nil, err
	}
	return metav1.LabelSelectorAsSelector(selector)
}

// A wait is ErrNotYet in other words.
type wait string

func (w wait) Error() string { return string(w) }
func (wait) Unwrap() error   { return reconcilekit.ErrNotYet }

func absent(obj *unstructured.Unstructured) error { return wait(nameOf(obj) + " does not exist yet") }

func nameOf(obj *unstructured.Unstructured) string {
	if obj.GetNamespace() == "" {
		return obj.GetKind() + " " + obj.GetName()
	}
	return obj.GetKind() + " " + child.KeyOf(obj).String()
}
