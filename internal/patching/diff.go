package patching

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/reconcilekit/reconcilekit/internal/jsonfield"
)

// The API server takes 10,000 operations in one patch. Past manyOperations, a list that adds
// more than fewOperations is replaced.
const manyOperations, fewOperations = 9000, 50

// Difference is the RFC 6902 operations between two typed objects. They name only what
// changes, so they spare the fields that the type does not know, also inside lists.
type Difference struct {
	// EntersList says that a list changes, and keeps an element that is an object.
	// EntersAtomicList says so of one that a strategic patch would replace.
	EntersList, EntersAtomicList bool
	// LongestList is the length of the longest that changes, and that a strategic patch would merge.
	LongestList int
	// Overwrites says that an operation sets whole a value which may hold unknown fields that are
	// to stay: see [Difference.KeepUnknown].
	Overwrites bool

	operations []operation
	// from and to are the two objects, of the type of. The operations' values are parts of to.
	from, to map[string]any
	of       reflect.Type
}

type operation struct {
	Op    string `json:"op"`
	From  string `json:"from,omitempty"`
	Path  string `json:"path"`
	Value *any   `json:"value,omitempty"`
}

// Diff compares two pointers to objects of one type.
func Diff(seen, changed any) (*Difference, error) {
	from, fromErr := runtime.DefaultUnstructuredConverter.ToUnstructured(seen)
	to, toErr := runtime.DefaultUnstructuredConverter.ToUnstructured(changed)
	if err := errors.Join(fromErr, toErr); err != nil {
		return nil, fmt.Errorf("encoding a %T: %w", seen, err)
	}
	d := &Difference{from: from, to: to, of: reflect.TypeOf(seen)}
	d.object("", from, to, d.of)
	return d, nil
}

// Patch returns the operations, with a resourceVersion as their precondition unless that is empty.
func (d *Difference) Patch(resourceVersion string) ([]byte, error) {
	guarded := Difference{operations: slices.Clip(d.operations)}
	if resourceVersion != "" {
		guarded.add("/metadata/resourceVersion", resourceVersion)
	}
	return json.Marshal(guarded.operations)
}

// add also replaces a member of an object.
func (d *Difference) add(path string, value any) {
	d.operations = append(d.operations, operation{Op: "add", Path: path, Value: &value})
}

func (d *Difference) remove(path string) {
	d.operations = append(d.operations, operation{Op: "remove", Path: path})
}

var escaper = strings.NewReplacer("~", "~0", "/", "~1")

func (d *Difference) object(path string, from, to map[string]any, t reflect.Type) {
	for _, name := range slices.Sorted(maps.Keys(from)) {
		if from[name] != nil && to[name] == nil {
			d.remove(path + "/" + escaper.Replace(name))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(to)) {
		if to[name] != nil && !reflect.DeepEqual(from[name], to[name]) {
			d.member(path+"/"+escaper.Replace(name), from[name], to[name], memberOf(t, name))
		}
	}
}

// memberOf has the type any for a member of free JSON.
func memberOf(t reflect.Type, name string) jsonfield.Field {
	if t = indirect(t); t.Kind() == reflect.Map {
		return jsonfield.Field{Type: t.Elem()}
	}
	if f, found := jsonfield.Find(t, name); found {
		return f
	}
	return jsonfield.Field{Type: reflect.TypeFor[any]()}
}

func indirect(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}

func (d *Difference) member(path string, from, to any, f jsonfield.Field) {
	switch next := to.(type) {
	case map[string]any:
		// JSON shows a struct even if the server has none, and then no path leads into it.
		if old, ok := from.(map[string]any); ok && (f.Type.Kind() != reflect.Struct || !isBlank(old)) {
			d.object(path, old, next, f.Type)
			return
		}
		d.Overwrites = d.Overwrites || f.Type.Kind() == reflect.Struct
	case []any:
		if old, _ := from.([]any); d.list(path, old, next, f) {
			return
		}
	}
	d.add(path, to)
}

// isBlank reports whether v may be the JSON of a zero value. That of a quantity is "0".
func isBlank(v any) bool {
	if fields, ok := v.(map[string]any); ok {
		return !slices.ContainsFunc(slices.Collect(maps.Values(fields)), func(v any) bool { return !isBlank(v) })
	}
	return v == nil || v == "" || v == "0" || v == false || v == int64(0)
}

// list reports false if the list is to be replaced: it keeps no object, or editing it would take more than a patch may hold.
func (d *Difference) list(path string, from, to []any, f jsonfield.Field) bool {
	strategy := f.Tag.Get("patchStrategy")
	if strategy != "" {
		d.LongestList = max(d.LongestList, len(from), len(to))
	}
	sources, kept := pair(from, to, f)
	if len(kept) == 0 {
		return false
	}
	d.EntersList, d.EntersAtomicList = true, d.EntersAtomicList || strategy == ""
	at := func(i int) string { return path + "/" + strconv.Itoa(i) }
	start := len(d.operations)
	for i := len(from) - 1; i >= 0; i-- {
		if _, stays := slices.BinarySearch(kept, i); !stays {
			d.remove(at(i))
		}
	}
	// The list now begins with to[:i], and goes on with kept.
	for i, source := range sources {
		if source < 0 {
			d.add(at(i), to[i])
		} else {
			ahead, _ := slices.BinarySearch(kept, source)
			if ahead > 0 {
				d.operations = append(d.operations, operation{Op: "move", From: at(i + ahead), Path: at(i)})
			}
			copy(kept[1:], kept[:ahead])
			kept = kept[1:]
			old, _ := from[source].(map[string]any) // only objects are paired
			next, _ := to[i].(map[string]any)
			d.object(at(i), old, next, elementOf(f))
		}
		if len(d.operations) > manyOperations && len(d.operations)-start > fewOperations {
			d.operations, d.Overwrites = d.operations[:start], true
			return false
		}
	}
	return true
}
