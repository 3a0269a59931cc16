// Package jsonfield sees the fields of API types by their JSON names.
package jsonfield

import (
	"cmp"
	"encoding/json"
	"reflect"
	"strings"
)

// Field is a struct's field. Its Index leads through inlined structs.
type Field = reflect.StructField

// Name returns the JSON name of f. It is empty for a struct that is inlined, and
// "-" for a field that JSON does not show.
func Name(f Field) string {
	name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
	switch {
	case name == "" && f.Anonymous && f.Type.Kind() == reflect.Struct:
		return ""
	case !f.IsExported():
		return "-"
	}
	return cmp.Or(name, f.Name)
}

// Find returns the field of t that has exactly the given JSON name.
func Find(t reflect.Type, name string) (Field, bool) {
	if t.Kind() != reflect.Struct || name == "" || name == "-" {
		return Field{}, false
	}
	for i := range t.NumField() {
		switch f := t.Field(i); Name(f) {
		case name:
			return f, true
		case "":
			if inner, found := Find(f.Type, name); found {
				inner.Index = append([]int{i}, inner.Index...)
				return inner, true
			}
		}
	}
	return Field{}, false
}

// IsObject reports whether t is a struct that JSON shows field by field, unlike
// a quantity or a time.
func IsObject(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && !reflect.PointerTo(t).Implements(reflect.TypeFor[json.Marshaler]())
}
