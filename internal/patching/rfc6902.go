package patching

import (
	"encoding/json"
	"reflect"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Operation is one step of an RFC 6902 patch.
type Operation struct {
	Op    string          `json:"op"`
	Path  string          `json:"path"`
	Value json.RawMessage `json:"value,omitempty"`
}

// JSON applies operations to the struct that target points to. After an error
// the target may be half patched.
func JSON(target any, operations []Operation, path *field.Path) (fault *field.Error) {
	defer recoverAs(&fault, path)
	patched, err := apply(target, operations)
	if err != nil {
		return invalid(path, err)
	}
	reflect.ValueOf(target).Elem().SetZero()
	return Decode(target, patched, path)
}

func apply(target any, operations []Operation) ([]byte, error) {
	document, err := json.Marshal(target)
	if err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(operations)
	if err != nil {
		return nil, err
	}
	patch, err := jsonpatch.DecodePatch(encoded)
	if err != nil {
		return nil, err
	}
	return patch.Apply(document)
}
