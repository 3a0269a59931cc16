package reconcilekit

import (
	"encoding/json"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit/internal/decode"
)

// Convert copies from into a new T by way of their JSON names. From may be an
// upstream project's Go type, a type of your own, an unstructured object or a
// map. The result shares no memory with it.
//
// Fields that T lacks are dropped, so never write the result back to the
// cluster. A nil from, or a value that does not fit its field, is an
// [InvalidSpecError] that gives the field's path.
func Convert[T any](from any) (*T, error) {
	// Only the pointer encodes as its content.
	if value, ok := from.(unstructured.Unstructured); ok {
		from = value.Object
	}
	data, err := json.Marshal(from)
	if err != nil {
		return nil, fmt.Errorf("converting %T: %w", from, err)
	}
	out, fault := decode.JSON[T](data, nil)
	if fault != nil {
		return nil, &InvalidSpecError{Errs: field.ErrorList{fault}}
	}
	return out, nil
}
