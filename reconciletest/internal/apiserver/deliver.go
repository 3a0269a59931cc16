package apiserver

import (
	"fmt"
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
)

// A view is a stored object as seen through another Go type than its own.
type view struct {
	stored  Object
	goType  reflect.Type
	version string
}

// Deliver replaces into with a copy of a stored object. Like a real client, it
// leaves the TypeMeta empty if a scheme can tell the kind from the Go type.
func (s *Server) Deliver(kind *Kind, stored, into Object) error {
	target := reflect.ValueOf(into).Elem()
	if target.Type() == kind.goType {
		target.Set(reflect.ValueOf(stored.DeepCopyObject()).Elem())
		return nil
	}
	if u, ok := into.(*unstructured.Unstructured); ok {
		content, err := kind.Content(stored)
		if err == nil {
			u.Object = content.Object
		}
		return err
	}
	obj, err := s.viewAs(kind, stored, target.Type())
	if err != nil {
		return fmt.Errorf("reading %s %s into %T: %w", kind.Kind, stored.GetName(), into, err)
	}
	target.Set(reflect.ValueOf(obj).Elem())
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.goTypes[target.Type()].inScheme {
		into.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{})
	}
	return nil
}

// viewAs returns a new value of a Go type. A reconciler reads its owner on every
// pass, and copying is far cheaper than decoding, so each version is decoded once.
func (s *Server) viewAs(kind *Kind, stored Object, goType reflect.Type) (Object, error) {
	key := view{stored: stored, goType: goType, version: kind.Version}
	s.mu.Lock()
	decoded := s.views[key]
	s.mu.Unlock()
	if decoded != nil {
		return Clone(decoded), nil
	}
	decoded, err := kind.decodeAs(stored, goType)
	if err != nil || !hasGeneratedCopy(goType) {
		return decoded, err
	}
	s.mu.Lock()
	s.views[key] = decoded
	s.mu.Unlock()
	return Clone(decoded), nil
}

// hasGeneratedCopy looks for the DeepCopyInto that generators write. A DeepCopyObject
// written by hand for a test is often shallow, and would let one reader's edits reach the next.
func hasGeneratedCopy(goType reflect.Type) bool {
	pointer := reflect.PointerTo(goType)
	method, found := pointer.MethodByName("DeepCopyInto")
	return found && method.Type.NumIn() == 2 && method.Type.In(1) == pointer
}

// decodeAs goes through JSON, as a real client does. The unstructured converter
// has rules of its own, and panics on an unexported field.
func (k *Kind) decodeAs(stored Object, goType reflect.Type) (Object, error) {
	data, err := k.encode(stored)
	if err != nil {
		return nil, err
	}
	obj := reflect.New(goType).Interface().(Object)
	return obj, json.Unmarshal(data, obj)
}
