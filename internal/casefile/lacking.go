package casefile

import (
	"maps"
	"reflect"
	"slices"
)

// LackingFields names the exported fields, of the values' struct types and those within them, that none of the values sets.
func LackingFields(values ...any) []string {
	isSet := map[string]bool{}
	var visit func(v reflect.Value)
	visit = func(v reflect.Value) {
		switch v.Kind() {
		case reflect.Pointer:
			visit(v.Elem())
		case reflect.Slice, reflect.Map:
			for _, element := range v.Seq2() {
				visit(element)
			}
		case reflect.Struct:
			for i := range v.NumField() {
				if f := v.Type().Field(i); f.IsExported() {
					name := v.Type().Name() + "." + f.Name
					isSet[name] = isSet[name] || !v.Field(i).IsZero()
					visit(v.Field(i))
				}
			}
		}
	}
	for _, value := range values {
		visit(reflect.ValueOf(value))
	}
	maps.DeleteFunc(isSet, func(_ string, set bool) bool { return set })
	return slices.Sorted(maps.Keys(isSet))
}
