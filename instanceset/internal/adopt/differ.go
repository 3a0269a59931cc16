package adopt

import (
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit/internal/jsonfield"
)

// differ walks three values of one type. asked and have are normalized, and are what is
// compared. out begins as asked was written, and gets have's value wherever they differ.
// It goes by reflection, so that a field which a later k8s.io/api adds counts too.
type differ struct {
	// exempt picks out the items of lists that never count, given a pointer to one.
	exempt func(item any) bool
	paths  []string
}

func (d *differ) note(path *field.Path) { d.paths = append(d.paths, path.String()) }

func (d *differ) take(path *field.Path, out, have reflect.Value) {
	out.Set(have)
	d.note(path)
}

func (d *differ) value(path *field.Path, out, asked, have reflect.Value) {
	switch t := asked.Type(); {
	case t == reflect.TypeFor[resource.Quantity]():
		if !sameAmount(as[resource.Quantity](asked), as[resource.Quantity](have)) {
			d.take(path, out, have)
		}
	case t == reflect.TypeFor[corev1.ResourceList]():
		d.amounts(path, out, as[corev1.ResourceList](asked), as[corev1.ResourceList](have))
	case jsonfield.IsObject(t):
		d.object(path, out, asked, have)
	case t.Kind() == reflect.Slice:
		d.list(path, out, asked, have)
	case t.Kind() == reflect.Map && asked.Len()+have.Len() == 0:
	case !reflect.DeepEqual(asked.Interface(), have.Interface()):
		d.take(path, out, have)
	}
}

func (d *differ) object(path *field.Path, out, asked, have reflect.Value) {
	for i := range asked.NumField() {
		a, h := asked.Field(i), have.Field(i)
		if a.IsZero() && h.IsZero() {
			continue
		}
		switch name := jsonfield.Name(asked.Type().Field(i)); {
		case name == "":
			d.object(path, out.Field(i), a, h)
		case name == "divisor" && isOne(a) && isOne(h):
		case a.Kind() == reflect.Pointer:
			d.optional(path.Child(name), name, out.Field(i), a, h)
		default:
			d.value(path.Child(name), out.Field(i), a, h)
		}
	}
}

// isOne reports whether a divisor is 1, as it is by default.
func isOne(divisor reflect.Value) bool {
	q := as[resource.Quantity](divisor)
	return q.IsZero() || sameAmount(q, *resource.NewQuantity(1, resource.DecimalSI))
}

func (d *differ) optional(path *field.Path, name string, out, asked, have reflect.Value) {
	t := asked.Type().Elem()
	a, h := meaningOf(name, asked), meaningOf(name, have)
	if !a.IsValid() || !h.IsValid() {
		d.take(path, out, have)
		return
	}
	edited, before := reflect.New(t), len(d.paths)
	if !out.IsNil() {
		edited.Elem().Set(out.Elem())
	}
	switch d.value(path, edited.Elem(), a, h); {
	case len(d.paths) == before:
	case have.IsNil():
		out.SetZero()
	default:
		out.Set(edited)
	}
}

// meaningOf returns what a field points to, or what its absence stands for, if anything.
func meaningOf(name string, pointer reflect.Value) reflect.Value {
	switch t := pointer.Type().Elem(); {
	case !pointer.IsNil():
		return pointer.Elem()
	case emptyIsAbsent.Has(name):
		return reflect.New(t).Elem()
	case reflect.TypeOf(whenAbsent[name]) == t:
		return reflect.ValueOf(whenAbsent[name])
	}
	return reflect.Value{}
}

func (d *differ) amounts(path *field.Path, out reflect.Value, asked, have corev1.ResourceList) {
	result := corev1.ResourceList{}
	maps.Copy(result, as[corev1.ResourceList](out))
	before := len(d.paths)
	for _, name := range slices.Sorted(maps.Keys(sets.KeySet(asked).Union(sets.KeySet(have)))) {
		if has(asked, name) == has(have, name) && sameAmount(asked[name], have[name]) {
			continue
		}
		d.note(path.Key(string(name)))
		if result[name] = have[name]; !has(have, name) {
			delete(result, name)
		}
	}
	if len(result) == 0 {
		result = nil
	}
	if len(d.paths) > before {
		out.Set(reflect.ValueOf(result))
	}
}

// same compares by meaning, and changes nothing.
func (d *differ) same(asked, have reflect.Value) bool {
	trial := differ{exempt: d.exempt}
	trial.value(nil, reflect.New(asked.Type()).Elem(), asked, have)
	return len(trial.paths) == 0
}

func as[T any](v reflect.Value) T {
	value, _ := v.Interface().(T)
	return value
}
