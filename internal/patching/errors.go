package patching

import (
	"encoding/json"
	"errors"
	"reflect"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit/internal/jsonfield"
)

func invalid(path *field.Path, detail string) *field.Error {
	return field.Invalid(path, field.OmitValueType{}, detail)
}

// undecodable describes a decoder's error, which may be nil.
func undecodable(path *field.Path, err error) *field.Error {
	var mismatch *json.UnmarshalTypeError
	var badTime *time.ParseError
	switch {
	case err == nil:
		return nil
	case errors.As(err, &mismatch):
		if mismatch.Field != "" {
			path = path.Child(mismatch.Field)
		}
		return invalid(path, "must fit the type "+mismatch.Type.String())
	case errors.Is(err, resource.ErrFormatWrong), errors.Is(err, resource.ErrNumeric), errors.Is(err, resource.ErrSuffix):
		return invalid(path, "has a quantity that is malformed or too large")
	case errors.As(err, &badTime):
		return invalid(path, "has a time that is not in RFC 3339 form")
	}
	return invalid(path, "is not JSON that fits its fields")
}

// missingMergeKey finds an item in patch that cannot be merged into its list in a
// value of type t, or returns nil.
func missingMergeKey(t reflect.Type, patch map[string]any, path *field.Path) *field.Error {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	for _, name := range sortedKeys(patch) {
		f, found := jsonfield.Find(t, name)
		if !found {
			continue
		}
		if object, ok := patch[name].(map[string]any); ok {
			if fault := missingMergeKey(f.Type, object, path.Child(name)); fault != nil {
				return fault
			}
		}
		list, _ := patch[name].([]any)
		key := f.Tag.Get("patchMergeKey")
		for i := 0; key != "" && f.Type.Kind() == reflect.Slice && i < len(list); i++ {
			item, _ := list[i].(map[string]any)
			if item[key] == nil && item["$patch"] != "replace" {
				return field.Required(path.Child(name).Index(i).Child(key), "it is the merge key of the list")
			}
			if fault := missingMergeKey(f.Type.Elem(), item, path.Child(name).Index(i)); fault != nil {
				return fault
			}
		}
	}
	return nil
}
