// Package revision gives templates a stable identity, and keeps their history
// in ControllerRevisions.
package revision

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/api/resource"
)

// Canonical returns the JSON of *v in a form that depends on its meaning alone,
// and decodes to an equal value. Hashes of it are stored in users' clusters, so
// the form may never change:
//
//   - There is no white space, and keys are sorted by their bytes.
//   - A struct's field is left out if it is nil, zero, an empty map or list, or a
//     struct with nothing left in it, whatever its tag says. So a field that a
//     later Kubernetes adds, or marks omitempty, changes nothing.
//   - A pointer that is set stays, even to nothing: an empty selector is not an
//     absent one. So do all entries of maps and lists.
//   - Strings escape only the quote, the backslash and control characters.
//
// encoding/json promises none of this from one release to the next.
func Canonical[T any](v *T) ([]byte, error) {
	e := encoder{out: make([]byte, 0, 1024)}
	e.value(reflect.ValueOf(v))
	return e.out, e.err
}

// Hash returns 16 hexadecimal digits that stand for data: the start of its
// SHA-256. They fit in a name or a label value.
func Hash(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:8])
}

type encoder struct {
	out []byte
	err error
}

// member is a field of a struct, or an entry of a map.
type member struct {
	name  string
	value reflect.Value
}

func (e *encoder) value(v reflect.Value) {
	switch {
	case v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface:
		e.value(v.Elem())
	case !v.IsValid():
		e.out = append(e.out, "null"...)
	case v.Type() == reflect.TypeFor[json.Number]():
		e.out = append(e.out, v.String()...)
	case encodesItself(v.Type()):
		e.delegate(v)
	case v.Kind() == reflect.String:
		e.text(v.String())
	case v.Kind() == reflect.Bool:
		e.out = strconv.AppendBool(e.out, v.Bool())
	case v.CanInt():
		e.out = strconv.AppendInt(e.out, v.Int(), 10)
	case v.Kind() == reflect.Struct:
		e.object(fields(nil, v), true)
	case v.Kind() == reflect.Map && v.Type().Key().Kind() == reflect.String:
		e.object(entries(v), false)
	case v.Kind() == reflect.Slice && v.Type().Elem().Kind() != reflect.Uint8:
		e.list(v)
	default:
		e.delegate(v)
	}
}

func encodesItself(t reflect.Type) bool {
	return t.PkgPath() != "" && reflect.PointerTo(t).Implements(reflect.TypeFor[json.Marshaler]())
}

// delegate has encoding/json write a quantity, a time, free JSON or the like,
// and puts the result in canonical form with its digits intact.
func (e *encoder) delegate(v reflect.Value) {
	pointer := reflect.New(v.Type())
	pointer.Elem().Set(v)
	var plain any
	data, err := json.Marshal(pointer.Interface())
	if err == nil {
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.UseNumber()
		err = decoder.Decode(&plain)
	}
	e.err = cmp.Or(e.err, err)
	e.value(reflect.ValueOf(plain))
}

func fields(out []member, v reflect.Value) []member {
	for i := range v.NumField() {
		value := v.Field(i)
		if isEmpty(value) {
			continue
		}
		field := v.Type().Field(i)
		switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case name == "" && field.Anonymous && reflect.Indirect(value).Kind() == reflect.Struct:
			out = fields(out, reflect.Indirect(value))
		case name != "-" && field.IsExported():
			out = append(out, member{cmp.Or(name, field.Name), value})
		}
	}
	return out
}

func isEmpty(v reflect.Value) bool {
	switch {
	case v.Kind() == reflect.Map || v.Kind() == reflect.Slice:
		return v.Len() == 0
	case v.Type() == reflect.TypeFor[resource.Quantity]() && v.CanInterface():
		// An absent quantity encodes as "0", which decodes to a zero with a format.
		quantity, _ := v.Interface().(resource.Quantity)
		return quantity.IsZero()
	}
	return v.IsZero()
}

func entries(v reflect.Value) []member {
	out := make([]member, 0, v.Len())
	for key, value := range v.Seq2() {
		out = append(out, member{key.String(), value})
	}
	return out
}

func (e *encoder) object(members []member, dropEmptyStructs bool) {
	slices.SortFunc(members, func(a, b member) int { return strings.Compare(a.name, b.name) })
	e.out = append(e.out, '{')
	first := len(e.out)
	for _, m := range members {
		start := len(e.out)
		if start > first {
			e.out = append(e.out, ',')
		}
		e.text(m.name)
		e.out = append(e.out, ':')
		valueStart := len(e.out)
		e.value(m.value)
		if written := e.out[valueStart:]; dropEmptyStructs && m.value.Kind() == reflect.Struct && (string(written) == "{}" || string(written) == "null") {
			e.out = e.out[:start]
		}
	}
	e.out = append(e.out, '}')
}

func (e *encoder) list(v reflect.Value) {
	e.out = append(e.out, '[')
	for i := range v.Len() {
		if i > 0 {
			e.out = append(e.out, ',')
		}
		e.value(v.Index(i))
	}
	e.out = append(e.out, ']')
}

func (e *encoder) text(s string) {
	e.out = append(e.out, '"')
	for _, r := range s {
		switch {
		case r == '"' || r == '\\':
			e.out = append(e.out, '\\', byte(r))
		case r < ' ':
			e.out = fmt.Appendf(e.out, `\u%04x`, r)
		default:
			e.out = utf8.AppendRune(e.out, r)
		}
	}
	e.out = append(e.out, '"')
}
