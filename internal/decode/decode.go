// Package decode reads JSON into API types, and finds the field at fault when
// that fails. The JSON decoder itself gives no list index, and no path at all
// for a malformed quantity or time.
package decode

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// maxDepth bounds the search, which decodes once for each level. It is deeper
// than any field of a pod template inside a custom resource.
const maxDepth = 32

// JSON decodes data into a new T, matching names by exact case as the API
// server does. The error's path begins at root, which may be nil. A quantity
// too large to work with is refused. The error quotes no value.
func JSON[T any](data []byte, root *field.Path) (*T, *field.Error) {
	var out *T
	if err := unmarshal(data, &out); err != nil {
		return nil, locate(data, root, err, func(part []byte) error { return unmarshal(part, new(T)) })
	}
	if out == nil {
		return nil, field.Required(orTop(root), "got null")
	}
	return out, nil
}

// locate descends to the smallest part of value that is refused by itself.
// try decodes a document that holds nothing but its argument, in value's place.
func locate(value []byte, path *field.Path, cause error, try func([]byte) error) *field.Error {
descend:
	for range maxDepth {
		outer := try
		for _, m := range members(value, path, outer) {
			inner := func(part []byte) error { return outer(slices.Concat(m.before, part, m.after)) }
			if err := inner(m.value); err != nil {
				value, path, cause, try = m.value, m.path, err, inner
				continue descend
			}
		}
		break
	}
	return field.TypeInvalid(orTop(path), field.OmitValueType{}, describe(cause, value))
}

// member is one entry of an object or list, with the text that encloses it.
type member struct {
	path                 *field.Path
	before, value, after []byte
}

// members splits value, unless no object or list belongs in its place at all.
func members(value []byte, path *field.Path, try func([]byte) error) (out []member) {
	var (
		object map[string]json.RawMessage
		list   []json.RawMessage
	)
	switch {
	case json.Unmarshal(value, &object) == nil && try([]byte("{}")) == nil:
		for _, key := range slices.Sorted(maps.Keys(object)) {
			quoted, _ := json.Marshal(key) // a string always encodes
			out = append(out, member{path.Child(key), fmt.Appendf(nil, "{%s:", quoted), object[key], []byte("}")})
		}
	case json.Unmarshal(value, &list) == nil && try([]byte("[]")) == nil:
		for i, item := range list {
			out = append(out, member{path.Index(i), []byte("["), item, []byte("]")})
		}
	}
	return out
}

func orTop(path *field.Path) *field.Path {
	if path == nil {
		return field.NewPath("(top level)")
	}
	return path
}
