package patching

import (
	"encoding/json"
	"fmt"
	"reflect"
	"sort"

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
		// A patch fails at its first bad operation, and so does every longer one.
		i := sort.Search(len(operations)-1, func(i int) bool {
			_, err := apply(target, operations[:i+1])
			return err != nil
		})
		return invalid(path, fmt.Sprintf("cannot %s %.256q: no such place, or a value of the wrong shape", operations[i].Op, operations[i].Path))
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
