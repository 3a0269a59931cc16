// Package nilcheck finds the nil pointer inside an interface, which a comparison
// with nil misses and the first method call would panic on.
package nilcheck

import "reflect"

// IsNil reports whether v is nil or a nil pointer.
func IsNil(v any) bool {
	value := reflect.ValueOf(v)
	return v == nil || value.Kind() == reflect.Pointer && value.IsNil()
}
