package patching

import (
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit/internal/jsonfield"
)

// checkFields finds a key in value that type t has no field for. A decoder would
// ignore it, and would not even see one that is set to null. Values of the wrong
// type are left to the decoder.
func checkFields(t reflect.Type, value any, path *field.Path, directives bool) *field.Error {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch value := value.(type) {
	case []any:
		for i := 0; t.Kind() == reflect.Slice && i < len(value); i++ {
			if fault := checkFields(t.Elem(), value[i], path.Index(i), directives); fault != nil {
				return fault
			}
		}
	case map[string]any:
		if t.Kind() != reflect.Map && !jsonfield.IsObject(t) {
			return nil
		}
		for _, key := range sortedKeys(value) {
			if fault := checkMember(t, key, value[key], path.Child(key), directives); fault != nil {
				return fault
			}
		}
	}
	return nil
}

func checkMember(t reflect.Type, key string, value any, path *field.Path, directives bool) *field.Error {
	if directives && strings.HasPrefix(key, "$") {
		return checkDirective(t, key, value, path)
	}
	if t.Kind() == reflect.Map {
		return checkFields(t.Elem(), value, path, directives)
	}
	f, found := jsonfield.Find(t, key)
	if !found {
		return unknownField(path)
	}
	return checkFields(f.Type, value, path, directives)
}

func checkDirective(t reflect.Type, key string, value any, path *field.Path) *field.Error {
	switch directive, list, _ := strings.Cut(key, "/"); {
	case key == "$retainKeys":
	case key == "$patch":
		if value != "delete" && value != "replace" && value != "merge" {
			return field.NotSupported(path, field.OmitValueType{}, []string{"delete", "replace"})
		}
	case directive == "$setElementOrder", directive == "$deleteFromPrimitiveList":
		if _, found := jsonfield.Find(t, list); !found {
			return unknownField(path)
		}
	default:
		return field.Forbidden(path, "unknown directive")
	}
	return nil
}

func unknownField(path *field.Path) *field.Error {
	return field.Forbidden(path, "unknown field")
}
