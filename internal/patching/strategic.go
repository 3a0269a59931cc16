// Package patching applies users' patches to typed objects, and refuses those
// that name a field the object does not have. Its errors give paths and never
// values, which may be secrets; the libraries' own errors quote them. [Diff] makes a patch of our own.
package patching

import (
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit/internal/decode"
	"github.com/reconcilekit/reconcilekit/internal/jsonfield"
	"github.com/reconcilekit/reconcilekit/internal/limits"
)

// Strategic applies a strategic merge patch to the struct that target points
// to. After an error the target may be half patched.
//
// The result is that of package strategicpatch. But the trip through JSON costs
// far more than the merge, so only the fields that the patch changes make it.
func Strategic(target any, patch []byte, path *field.Path) (fault *field.Error) {
	defer recoverAs(&fault, path)
	tree, fault := parse(patch, path)
	if fault != nil {
		return fault
	}
	return mergeStruct(reflect.ValueOf(target).Elem(), tree, path)
}

// Decode fills the struct that target points to from a JSON object, strictly.
func Decode(target any, data []byte, path *field.Path) *field.Error {
	var tree any
	err := utiljson.Unmarshal(data, &tree)
	if err == nil {
		if fault := checkFields(reflect.TypeOf(target), tree, path, false); fault != nil {
			return fault
		}
		err = decode.Unmarshal(data, target)
	}
	return undecodable(path, err)
}

func parse(patch []byte, path *field.Path) (map[string]any, *field.Error) {
	if len(patch) > limits.PatchBytes {
		return nil, field.TooLong(path, "", limits.PatchBytes)
	}
	var tree map[string]any
	if err := utiljson.Unmarshal(patch, &tree); err != nil || tree == nil {
		return nil, invalid(path, "must be a JSON object")
	}
	return tree, nil
}

// recoverAs turns a panic into an error. Both patch libraries panic on some
// malformed patches, such as one with an object for a merge key.
func recoverAs(fault **field.Error, path *field.Path) {
	if recover() != nil {
		*fault = invalid(path, "malformed patch")
	}
}

// mergeStruct descends where the patch only leads further down, and hands the
// rest to the library.
func mergeStruct(v reflect.Value, patch map[string]any, path *field.Path) *field.Error {
	if hasDirective(patch) {
		return mergeFields(v, patch, nil, path)
	}
	var rest []jsonfield.Field
	for _, name := range sortedKeys(patch) {
		f, found := jsonfield.Find(v.Type(), name)
		if !found {
			return unknownField(path.Child(name))
		}
		done, fault := descend(f, v.FieldByIndex(f.Index), patch[name], path.Child(name))
		switch {
		case fault != nil:
			return fault
		case done:
			delete(patch, name)
		default:
			rest = append(rest, f)
		}
	}
	if len(rest) == 0 {
		return nil
	}
	return mergeFields(v, patch, rest, path)
}

// descend patches v in place if it can, and reports whether it did.
func descend(f jsonfield.Field, v reflect.Value, patch any, path *field.Path) (bool, *field.Error) {
	strategy := f.Tag.Get("patchStrategy")
	switch patch := patch.(type) {
	case string:
		if v.Type() == reflect.TypeFor[string]() {
			v.SetString(patch)
			return true, nil
		}
	case map[string]any:
		if v = reflect.Indirect(v); v.IsValid() && jsonfield.IsObject(v.Type()) && !v.IsZero() && strategy != "replace" {
			return true, mergeStruct(v, patch, path)
		}
	case []any:
		if v.Kind() != reflect.Slice || !strings.Contains(strategy, "merge") {
			break
		}
		positions := positionsOf(v, f.Tag.Get("patchMergeKey"), patch)
		if positions == nil && v.Len() > 0 {
			return mergeList(f, v, patch, path)
		}
		for i, at := range positions {
			item, _ := patch[i].(map[string]any)
			if fault := mergeStruct(v.Index(at), item, path.Index(i)); fault != nil {
				return true, fault
			}
		}
		return positions != nil, nil
	}
	return false, nil
}

// positionsOf returns the element of list that each item of patch edits. It is
// nil unless the merge would leave the list's members and order as they are.
func positionsOf(list reflect.Value, mergeKey string, patch []any) (positions []int) {
	key, found := jsonfield.Find(list.Type().Elem(), mergeKey)
	if !found || key.Type.Kind() != reflect.String {
		return nil
	}
	index := map[string]int{}
	for i := range list.Len() {
		index[list.Index(i).FieldByIndex(key.Index).String()] = i
	}
	if _, unnamed := index[""]; unnamed || len(index) < list.Len() {
		return nil
	}
	last := -1
	for _, item := range patch {
		object, _ := item.(map[string]any)
		name, _ := object[mergeKey].(string)
		at, found := index[name]
		if !found || at <= last || hasDirective(object) {
			return nil
		}
		positions, last = append(positions, at), at
	}
	return positions
}

// mergeFields has the library merge patch into the given fields of v, or into
// all of them if there are none.
func mergeFields(v reflect.Value, patch map[string]any, only []jsonfield.Field, path *field.Path) *field.Error {
	if fault := checkFields(v.Type(), patch, path, true); fault != nil {
		return fault
	}
	part := reflect.New(v.Type())
	copyFields(part.Elem(), v, only)
	original, err := runtime.DefaultUnstructuredConverter.ToUnstructured(part.Interface())
	if err != nil {
		return undecodable(path, err)
	}
	merged, err := strategicpatch.StrategicMergeMapPatchUsingLookupPatchMeta(original, patch, strategicpatch.PatchMetaFromStruct{T: v.Type()})
	if err != nil {
		return cmp.Or(missingMergeKey(v.Type(), patch, path), invalid(path, "cannot be merged: check its directives, and the types of its values"))
	}
	// Through bytes, because the converter lets numbers overflow.
	data, err := json.Marshal(merged)
	if err == nil {
		part.Elem().SetZero()
		err = decode.Unmarshal(data, part.Interface())
	}
	copyFields(v, part.Elem(), only)
	return undecodable(path, err)
}

func copyFields(to, from reflect.Value, only []jsonfield.Field) {
	if only == nil {
		to.Set(from)
	}
	for _, f := range only {
		to.FieldByIndex(f.Index).Set(from.FieldByIndex(f.Index))
	}
}

func hasDirective(patch map[string]any) bool {
	for key := range patch {
		if strings.HasPrefix(key, "$") {
			return true
		}
	}
	return false
}

// sortedKeys makes the first of several faults the same on every run.
func sortedKeys(object map[string]any) []string {
	keys := slices.AppendSeq(make([]string, 0, len(object)), maps.Keys(object))
	slices.Sort(keys)
	return keys
}

// Nulls reports whether a strategic merge patch sets key to null, at any depth
// outside lists.
func Nulls(patch []byte, key string) bool {
	var nulls func(object map[string]any) bool
	nulls = func(object map[string]any) bool {
		for name, value := range object {
			if inner, _ := value.(map[string]any); name == key && value == nil || nulls(inner) {
				return true
			}
		}
		return false
	}
	tree, _ := parse(patch, nil)
	return nulls(tree)
}
