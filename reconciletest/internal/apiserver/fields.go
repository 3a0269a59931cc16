package apiserver

import (
	"maps"
	"reflect"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilekit/reconcilekit/reconciletest/internal/builtin"
)

// The functions here take stored objects of one kind, typed or unstructured.

func part(obj Object, name string) reflect.Value {
	return reflect.ValueOf(obj).Elem().FieldByName(name)
}

// Clone returns a deep copy.
func Clone(obj Object) Object {
	return obj.DeepCopyObject().(Object)
}

// shallowCopy returns a copy whose top-level fields, and those of its metadata, may be set.
func shallowCopy(u *unstructured.Unstructured) *unstructured.Unstructured {
	content := maps.Clone(u.Object)
	if metadata, ok := content["metadata"].(map[string]any); ok {
		content["metadata"] = maps.Clone(metadata)
	}
	return &unstructured.Unstructured{Object: content}
}

func equal(a, b Object) bool {
	if message, typed := a.(builtin.Message); typed {
		return builtin.Same(message, b.(builtin.Message))
	}
	return reflect.DeepEqual(a, b)
}

// setStatus gives obj the status of from, or none if from is nil.
func setStatus(obj, from Object) {
	u, custom := obj.(*unstructured.Unstructured)
	switch {
	case !custom && from == nil:
		part(obj, "Status").SetZero()
	case !custom:
		part(obj, "Status").Set(part(from, "Status"))
	default:
		delete(u.Object, "status")
		if source, ok := from.(*unstructured.Unstructured); ok && source.Object["status"] != nil {
			u.Object["status"] = source.Object["status"]
		}
	}
}

// onlyStatus returns what a status update makes of old. The built-in kinds let
// metadata through, but for a Deployment's labels.
func onlyStatus(next, old Object) Object {
	if u, custom := old.(*unstructured.Unstructured); custom {
		kept := shallowCopy(u)
		setStatus(kept, next)
		return kept
	}
	if spec := part(next, "Spec"); spec.IsValid() {
		spec.Set(part(old, "Spec"))
	}
	if _, ok := next.(*appsv1.Deployment); ok {
		next.SetLabels(old.GetLabels())
	}
	return next
}

// isNewGeneration expects the status to be settled already, so that for a custom
// kind it differs only where there is no status subresource.
func isNewGeneration(next, old Object) bool {
	if u, custom := next.(*unstructured.Unstructured); custom {
		a, b := maps.Clone(u.Object), maps.Clone(old.(*unstructured.Unstructured).Object)
		a["metadata"], b["metadata"] = nil, nil
		return !reflect.DeepEqual(a, b)
	}
	if _, ok := next.(*appsv1.Deployment); ok && !maps.Equal(next.GetAnnotations(), old.GetAnnotations()) {
		return true
	}
	spec := func(obj Object) builtin.Message { return part(obj, "Spec").Addr().Interface().(builtin.Message) }
	return !builtin.Same(spec(next), spec(old))
}
