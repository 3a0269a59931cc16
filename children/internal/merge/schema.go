package merge

import (
	"reflect"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/reconcilekit/reconcilekit/internal/jsonfield"
)

// Schema is what a Go type tells about a kind. The zero value knows only metadata.
type Schema struct {
	// Type is the kind's struct, or nil.
	Type reflect.Type
	// BuiltIn says that the server decodes into that same struct, so its tags are the
	// whole truth about lists, and a zero field is an absent one.
	BuiltIn bool
}

// A node is a Schema's view of one field.
type node struct {
	name     string
	typ      reflect.Type // without pointers; nil if unknown
	builtIn  bool
	plain    bool // a struct's field that is not a pointer
	pointer  bool
	optional bool // tagged omitempty
	merges   bool // tagged patchStrategy:"merge"
	mergeKey string
	zero     any // the JSON of a plain field's zero value, if that is a scalar
}

func (s Schema) root() node { return node{typ: s.Type, builtIn: s.BuiltIn} }

func (n node) isStruct() bool { return n.typ != nil && jsonfield.IsObject(n.typ) }

func (n node) field(name string) node {
	var inner node
	switch {
	case n.typ == nil && n.name == "" && name == "metadata":
		return node{name: name, typ: reflect.TypeFor[metav1.ObjectMeta](), builtIn: true, plain: true}
	case n.typ != nil && n.typ.Kind() == reflect.Map:
		inner.typ = elemOf(n.typ.Elem())
	case n.typ != nil && n.typ.Kind() == reflect.Struct:
		inner = fieldsOf(n.typ)[name]
	}
	inner.name, inner.builtIn = "."+name, n.builtIn
	return inner
}

func (n node) element() node {
	inner := node{name: n.name + "[]", builtIn: n.builtIn}
	if n.typ != nil && n.typ.Kind() == reflect.Slice {
		inner.typ = elemOf(n.typ.Elem())
	}
	return inner
}

func elemOf(t reflect.Type) reflect.Type {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.Kind() == reflect.Interface {
		return nil
	}
	return t
}

// structFields saves parsing tags in every pass. It depends on nothing but Go types.
var structFields sync.Map

func fieldsOf(t reflect.Type) map[string]node {
	cached, _ := structFields.Load(t)
	if fields, ok := cached.(map[string]node); ok {
		return fields
	}
	fields := map[string]node{}
	if jsonfield.IsObject(t) {
		addFields(fields, t)
	}
	structFields.Store(t, fields)
	return fields
}

func addFields(fields map[string]node, t reflect.Type) {
	for i := range t.NumField() {
		switch f := t.Field(i); jsonfield.Name(f) {
		case "-":
		case "":
			addFields(fields, f.Type)
		default:
			pointer := f.Type.Kind() == reflect.Pointer
			fields[jsonfield.Name(f)] = node{
				typ: elemOf(f.Type), plain: !pointer, pointer: pointer, zero: zeroOf(f.Type),
				optional: strings.Contains(f.Tag.Get("json"), ",omit"),
				merges:   strings.Contains(f.Tag.Get("patchStrategy"), "merge"), mergeKey: f.Tag.Get("patchMergeKey"),
			}
		}
	}
}

// zeroOf tells, for one, that the zero quantity is "0".
func zeroOf(t reflect.Type) (zero any) {
	if jsonfield.IsObject(t) {
		return nil
	}
	if data, err := json.Marshal(reflect.New(t).Interface()); err != nil || json.Unmarshal(data, &zero) != nil || !isScalar(zero) {
		return nil
	}
	return zero
}

// Trim removes from content, in place, what its author did not set: nulls and, if it
// was encoded from the Go type, the zero values that Go cannot leave out.
func (s Schema) Trim(content map[string]any, typed bool) {
	trim(content, s.root(), typed)
	if s.isAggregated(content) && isEmpty(content["rules"]) {
		delete(content, "rules") // the customary placeholder
	}
}

func trim(value any, n node, typed bool) {
	switch value := value.(type) {
	case []any:
		for _, element := range value {
			trim(element, n.element(), typed)
		}
	case map[string]any:
		for name, inner := range value {
			f := n.field(name)
			trim(inner, f, typed)
			unset := typed && f.plain && (f.builtIn || f.optional) && (isEmpty(inner) || isScalar(inner) && inner == f.zero)
			switch {
			case inner == nil && typed && !f.plain && f.typ == reflect.TypeFor[[]byte]():
				value[name] = "" // an empty file in a Secret
			case inner == nil, unset:
				delete(value, name)
			}
		}
	}
}
