package patching

import (
	"cmp"
	"encoding/json"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit/internal/decode"
	"github.com/reconcilekit/reconcilekit/internal/jsonfield"
)

// Package strategicpatch searches a list for each of its elements, and again for
// each comparison of a sort. For thousands of variables that takes seconds.

// element is a member of a list that is being merged.
type element struct {
	value reflect.Value
	was   int // its index before the merge, or -1
}

// mergeList merges patch into list, which is the field f, in
// linear time and with the library's result. It reports whether it did: repeated
// keys, and directives for the list as a whole, are left to the library.
func mergeList(f jsonfield.Field, list reflect.Value, patch []any, path *field.Path) (bool, *field.Error) {
	mergeKey := f.Tag.Get("patchMergeKey")
	index, unique := indexByKey(list, mergeKey)
	if !unique || !hasPlainItems(patch, mergeKey) {
		return false, nil
	}
	if fault := checkFields(list.Type(), patch, path, true); fault != nil {
		return true, fault
	}
	var patched []element
	named := make([]bool, list.Len())
	for i, item := range patch {
		object, _ := item.(map[string]any)
		at, found := index[object[mergeKey]]
		if found {
			named[at] = true
		}
		switch {
		case object["$patch"] == "delete":
		case found:
			if fault := mergeStruct(list.Index(at), object, path.Index(i)); fault != nil {
				return true, fault
			}
			patched = append(patched, element{list.Index(at), at})
		default:
			added := reflect.New(list.Type().Elem())
			data, err := json.Marshal(object)
			if fault := undecodable(path.Index(i), cmp.Or(err, decode.Unmarshal(data, added.Interface()))); fault != nil {
				return true, fault
			}
			patched = append(patched, element{added.Elem(), -1})
		}
	}
	list.Set(interleave(list, named, patched))
	return true, nil
}

// interleave keeps the order of the patch, and that of the elements which it does
// not name. One of those comes before a patched one only if it did before.
func interleave(list reflect.Value, named []bool, patched []element) reflect.Value {
	merged, next := reflect.MakeSlice(list.Type(), 0, list.Len()+len(patched)), 0
	keepUpTo := func(end int) {
		for ; next < end; next++ {
			if !named[next] {
				merged = reflect.Append(merged, list.Index(next))
			}
		}
	}
	for _, e := range patched {
		keepUpTo(e.was)
		merged = reflect.Append(merged, e.value)
	}
	keepUpTo(list.Len())
	return merged
}

// indexByKey maps each element's merge key, as JSON decodes it, to its index.
func indexByKey(list reflect.Value, mergeKey string) (index map[any]int, unique bool) {
	key, found := jsonfield.Find(list.Type().Elem(), mergeKey)
	if !found {
		return nil, false
	}
	index = make(map[any]int, list.Len())
	for i := range list.Len() {
		switch v := list.Index(i).FieldByIndex(key.Index); {
		case v.IsZero():
		case v.Kind() == reflect.String:
			index[v.String()] = i
		case v.CanInt():
			index[v.Int()] = i
		}
	}
	return index, len(index) == list.Len()
}

// hasPlainItems reports whether each item has a key of its own, and is merged or deleted.
func hasPlainItems(patch []any, mergeKey string) bool {
	keys := make(map[any]bool, len(patch))
	return !slices.ContainsFunc(patch, func(item any) bool {
		object, _ := item.(map[string]any)
		switch object[mergeKey].(type) {
		case string, int64:
		default:
			return true
		}
		repeated := keys[object[mergeKey]]
		keys[object[mergeKey]] = true
		directive, found := object["$patch"]
		return repeated || found && directive != "delete"
	})
}
