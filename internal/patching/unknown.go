package patching

import (
	"reflect"

	"github.com/reconcilekit/reconcilekit/internal/jsonfield"
)

// KeepUnknown puts into the values that d sets whole the fields that only stored has.
// That is the object which was seen, at the same version, as unstructured data.
func (d *Difference) KeepUnknown(stored map[string]any) {
	carry(stored, d.from, d.to, jsonfield.Field{Type: d.of})
}

// carry gives to, which goes on from from, what stored has beyond that.
func carry(stored, from, to any, f jsonfield.Field) {
	switch next := to.(type) {
	case map[string]any:
		whole, _ := stored.(map[string]any)
		old, _ := from.(map[string]any)
		for name, value := range whole {
			if next[name] != nil {
				carry(value, old[name], next[name], memberOf(f.Type, name))
			} else if old[name] == nil {
				next[name] = value
			}
		}
	case []any:
		whole, _ := stored.([]any)
		old, _ := from.([]any)
		sources, _ := pair(old, next, f)
		for i, source := range sources {
			if source >= 0 && len(whole) == len(old) {
				carry(whole[source], old[source], next[i], jsonfield.Field{Type: elementOf(f)})
			}
		}
	}
}

func elementOf(f jsonfield.Field) reflect.Type {
	if f.Type.Kind() == reflect.Slice {
		return f.Type.Elem()
	}
	return reflect.TypeFor[any]()
}
