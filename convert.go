package reconcilekit

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit/internal/decode"
)

// Convert copies from into a new T by way of their JSON names. From may be an
// upstream project's Go type, a type of your own, an unstructured object or a
// map. The result shares no memory with it.
//
// Fields that T lacks are dropped, so never write the result back to the
// cluster. A nil from, or a value that does not fit its field, is an
// [InvalidSpecError] that gives the field's path. So is a quantity with over
// 1,000 digits or an exponent beyond ±1,000, which would stall its parser. No
// error quotes a value, since one from a template may be a password.
func Convert[T any](from any) (*T, error) {
	data, err := json.Marshal(byPointer(from))
	if inner := (*json.MarshalerError)(nil); errors.As(err, &inner) {
		return nil, fmt.Errorf("converting %T: a %v in it does not encode as JSON", from, inner.Type)
	} else if err != nil {
		return nil, fmt.Errorf("converting %T: %w", from, err)
	}
	out, fault := decode.JSON[T](data, nil)
	if fault != nil {
		return nil, &InvalidSpecError{Errs: field.ErrorList{fault}}
	}
	return out, nil
}

// byPointer returns a pointer to a copy of a struct, and anything else as it is.
// Unstructured objects and lists encode as their content only through a pointer.
func byPointer(from any) any {
	value := reflect.ValueOf(from)
	if value.Kind() != reflect.Struct {
		return from
	}
	pointer := reflect.New(value.Type())
	pointer.Elem().Set(value)
	return pointer.Interface()
}
