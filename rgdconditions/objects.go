package rgdconditions

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/decode"
	"github.com/reconcilekit/reconcilekit/internal/edit"
	"github.com/reconcilekit/reconcilekit/rgdconditions/graphrevision"
)

// All three kinds are read and written as unstructured data: our types of the
// first two are subsets, and the third's is in a module that we do not import.
var (
	definitionKind = GroupVersion.WithKind("ResourceGraphDefinition")
	revisionKind   = graphrevision.GroupVersion.WithKind("GraphRevision")
	crdKind        = schema.GroupVersionKind{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition"}
)

// object is a decoded JSON object.
type object = map[string]any

func newObject(kind schema.GroupVersionKind) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(kind)
	return obj
}

// listByDefinition lists the objects of a kind that carry a definition's name label.
func listByDefinition(ctx context.Context, r reconcilekit.Reader, kind schema.GroupVersionKind, definition string) ([]unstructured.Unstructured, error) {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	err := r.List(ctx, "", selectorFor(definition), list)
	return list.Items, err
}

// patch makes change to obj in the cluster, provided that obj is current, and
// leaves in obj what the server stored.
func patch(ctx context.Context, w reconcilekit.Writer, obj *unstructured.Unstructured, change func(*unstructured.Unstructured)) error {
	wanted := obj.DeepCopy()
	change(wanted)
	step, err := edit.Merge(obj, wanted)
	if err != nil {
		return err
	}
	return w.Patch(ctx, obj, step.PatchType, step.Patch)
}

func decodeObject(data []byte) (object, error) {
	content, fieldErr := decode.JSON[object](data, nil)
	if fieldErr != nil {
		return nil, invalid(fieldErr)
	}
	return *content, nil
}

// nested returns the object at path, not a copy, or nil if there is none.
func nested(obj object, path ...string) object {
	for _, key := range path {
		obj, _ = obj[key].(object)
	}
	return obj
}

// objectsAt returns the objects in the list at key.
func objectsAt(obj object, key string) (objects []object) {
	for _, item := range listAt(obj, key) {
		if o, ok := item.(object); ok {
			objects = append(objects, o)
		}
	}
	return objects
}

func listAt(obj object, key string) []any {
	list, _ := obj[key].([]any)
	return list
}

func stringAt(obj object, key string) string {
	s, _ := obj[key].(string)
	return s
}

func invalid(errs ...*field.Error) error { return &reconcilekit.InvalidSpecError{Errs: errs} }
