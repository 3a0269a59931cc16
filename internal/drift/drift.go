// Package drift compares what we set with what the server holds. A zero value
// counts as not set, so the server's defaults are never a difference.
package drift

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit/internal/jsonfield"
)

// Difference is one place where two values part.
type Difference struct {
	// Path is in JSON names, as in "spec.containers[main].image".
	Path string
	// Want and Have are JSON, or empty for an entry that is absent.
	Want, Have string
}

// Changed lists what want sets and have lacks or holds otherwise. Both are of
// one API type, and path is where they are.
//
// Lists with a merge key may hold further elements, anywhere. Other lists must
// have the same length. The order of the wanted elements matters in both.
func Changed(path string, want, have any) []Difference {
	return under(path, walker{}.value(reflect.ValueOf(want), reflect.ValueOf(have), ""))
}

// Added lists what have sets and want does not.
func Added(path string, want, have any) []Difference {
	return under(path, walker{added: true}.value(reflect.ValueOf(want), reflect.ValueOf(have), ""))
}

// under prefixes paths on the way back up, so equal values build none.
func under(prefix string, found []Difference) []Difference {
	for i := range found {
		found[i].Path = prefix + found[i].Path
	}
	return found
}

type walker struct{ added bool }

func (w walker) value(want, have reflect.Value, mergeKey string) []Difference {
	if !w.added && want.IsZero() || w.added && have.IsZero() {
		return nil
	}
	switch t := want.Type(); {
	case t.Kind() == reflect.Pointer && jsonfield.IsObject(t.Elem()):
		if have.IsNil() {
			return differ(want, have)
		}
		if want.IsNil() {
			want = reflect.New(t.Elem())
		}
		return w.object(want.Elem(), have.Elem())
	case jsonfield.IsObject(t):
		return w.object(want, have)
	case t.Kind() == reflect.Map && t.Key().Kind() == reflect.String:
		return w.entries(want, have)
	case t.Kind() == reflect.Slice && t.Elem().Kind() != reflect.Uint8:
		if key, found := jsonfield.Find(t.Elem(), mergeKey); found {
			return w.keyed(want, have, key.Index)
		}
		return w.atomic(want, have)
	case w.added && want.IsZero(), !w.added && !equal(want, have):
		return differ(want, have)
	}
	return nil
}

// element compares members of a list or map, where even zero is a value.
func (w walker) element(want, have reflect.Value) []Difference {
	if jsonfield.IsObject(want.Type()) || want.Kind() == reflect.Pointer {
		return w.value(want, have, "")
	}
	if w.added || equal(want, have) {
		return nil
	}
	return differ(want, have)
}

func (w walker) object(want, have reflect.Value) (found []Difference) {
	// The server fills these in or drops them, depending on its version.
	if want.Type() == reflect.TypeFor[metav1.TypeMeta]() {
		return nil
	}
	// To list a variable is to set it, even to nothing.
	if !w.added && want.Type() == reflect.TypeFor[corev1.EnvVar]() {
		if v, _ := want.Interface().(corev1.EnvVar); v == (corev1.EnvVar{Name: v.Name}) && !equal(want, have) {
			return differ(want, have)
		}
	}
	for i := range want.NumField() {
		if !w.added && want.Field(i).IsZero() {
			continue
		}
		f := want.Type().Field(i)
		if !f.IsExported() {
			continue
		}
		inner := w.value(want.Field(i), have.Field(i), f.Tag.Get("patchMergeKey"))
		if len(inner) > 0 && jsonfield.Name(f) != "" {
			under("."+jsonfield.Name(f), inner)
		}
		found = append(found, inner...)
	}
	return found
}

func (w walker) entries(want, have reflect.Value) (found []Difference) {
	source := want
	if w.added {
		source = have
	}
	for entry := source.MapRange(); entry.Next(); {
		key := entry.Key()
		wanted, held := want.MapIndex(key), have.MapIndex(key)
		var inner []Difference
		if wanted.IsValid() && held.IsValid() {
			inner = w.element(wanted, held)
		} else {
			inner = differ(wanted, held)
		}
		if len(inner) > 0 {
			found = append(found, under("["+key.String()+"]", inner)...)
		}
	}
	slices.SortFunc(found, func(a, b Difference) int { return strings.Compare(a.Path, b.Path) })
	return found
}

func (w walker) atomic(want, have reflect.Value) (found []Difference) {
	if want.Len() != have.Len() {
		// An empty list is not set, any more than a nil one.
		if w.added == (want.Len() == 0) {
			return differ(want, have)
		}
		return nil
	}
	for i := range want.Len() {
		if inner := w.element(want.Index(i), have.Index(i)); len(inner) > 0 {
			found = append(found, under(fmt.Sprintf("[%d]", i), inner)...)
		}
	}
	return found
}

// keyed pairs elements by key, and those that share one by their order: a port
// may be listed once for TCP and once for UDP.
func (w walker) keyed(want, have reflect.Value, key []int) (found []Difference) {
	keyOf := func(element reflect.Value) string { return fmt.Sprint(element.FieldByIndex(key)) }
	unpaired := make(map[string][]int, have.Len())
	for i := range have.Len() {
		name := keyOf(have.Index(i))
		unpaired[name] = append(unpaired[name], i)
	}
	last := -1
	for i := range want.Len() {
		name := keyOf(want.Index(i))
		var inner []Difference
		if candidates := unpaired[name]; len(candidates) > 0 {
			at := candidates[0]
			unpaired[name] = candidates[1:]
			if inner = w.element(want.Index(i), have.Index(at)); at < last && !w.added {
				inner = append(inner, Difference{Want: `"in order"`, Have: `"moved"`})
			}
			last = at
		} else if !w.added {
			inner = differ(want.Index(i), reflect.Value{})
		}
		if len(inner) > 0 {
			found = append(found, under("["+name+"]", inner)...)
		}
	}
	for i := 0; w.added && i < have.Len(); i++ {
		if name := keyOf(have.Index(i)); len(unpaired[name]) > 0 && unpaired[name][0] <= i { // elements are paired in order
			found = append(found, under("["+name+"]", differ(reflect.Value{}, have.Index(i)))...)
		}
	}
	return found
}

func equal(a, b reflect.Value) bool {
	if a.Kind() == reflect.String {
		return a.String() == b.String()
	}
	return equality.Semantic.DeepEqual(a.Interface(), b.Interface())
}

func differ(want, have reflect.Value) []Difference {
	return []Difference{{Want: text(want), Have: text(have)}}
}

func text(v reflect.Value) string {
	if !v.IsValid() {
		return ""
	}
	data, err := json.Marshal(v.Interface())
	if err != nil {
		return err.Error()
	}
	return string(data)
}
