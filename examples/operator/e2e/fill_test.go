//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
)

// filler makes an object in which every field of a CRD's schema has a value. It
// walks one of our Go types beside the schema, to learn which of them we model
// and to fill the parts for which the schema accepts anything.
type filler struct {
	omit     []string       // ends of paths to leave out, where a rule allows only one of two fields
	modelled map[string]any // the values that our type must bring back, by path
	onlyOurs []string       // fields that we declare and the schema lacks
	serial   int64          // makes the values differ
}

type crdSchema = apiextensionsv1.JSONSchemaProps

// fill returns the value at path. typ is nil if we do not model it, and schema is
// nil if anything goes.
func (f *filler) fill(path string, typ reflect.Type, schema *crdSchema) any {
	for typ != nil && typ.Kind() == reflect.Pointer {
		typ = typ.Elem()
	}
	if schema != nil && ptr.Deref(schema.XPreserveUnknownFields, false) && len(schema.Properties) == 0 {
		schema = nil
	}
	var value any
	switch jsonType(typ, schema) {
	case "object":
		return f.object(path, typ, schema)
	case "array":
		if schema != nil {
			schema = schema.Items.Schema
		}
		return []any{f.fill(path+"[]", elem(typ), schema)}
	case "anything":
		value = map[string]any{"free": f.text(nil, nil)}
	case "boolean":
		value = true
	case "integer", "number":
		value = f.number(schema)
	default:
		value = f.text(typ, schema)
	}
	if typ != nil {
		flatten(path, value, f.modelled)
	}
	return value
}

func (f *filler) object(path string, typ reflect.Type, schema *crdSchema) map[string]any {
	if schema != nil && schema.AdditionalProperties != nil {
		return map[string]any{"key": f.fill(path+".key", elem(typ), schema.AdditionalProperties.Schema)}
	}
	if schema == nil && typ.Kind() == reflect.Map {
		return map[string]any{"key": f.fill(path+".key", elem(typ), nil)}
	}
	fields := jsonFields(typ)
	names := slices.Sorted(maps.Keys(fields))
	if schema != nil {
		for _, name := range names {
			// The CRD may be older than our k8s.io/api, which is no fault of ours.
			if _, ok := schema.Properties[name]; !ok && !strings.HasPrefix(typ.PkgPath(), "k8s.io/") {
				f.onlyOurs = append(f.onlyOurs, path+"."+name)
			}
		}
		names = slices.Sorted(maps.Keys(schema.Properties))
	}
	object := map[string]any{}
	for _, name := range names {
		var property *crdSchema
		if schema != nil {
			property = new(schema.Properties[name])
		}
		switch {
		case slices.ContainsFunc(f.omit, func(end string) bool { return strings.HasSuffix(path+"."+name, end) }):
		case keepsJSON(typ):
			object[name] = f.fill(path+"."+name, typ, property)
		default:
			object[name] = f.fill(path+"."+name, fields[name], property)
		}
	}
	return object
}

func (f *filler) number(schema *crdSchema) int64 {
	f.serial++
	if schema != nil && schema.Maximum != nil {
		return min(f.serial, int64(*schema.Maximum))
	}
	return f.serial
}

func (f *filler) text(typ reflect.Type, schema *crdSchema) string {
	f.serial++
	if schema == nil {
		schema = &crdSchema{}
	}
	switch {
	case len(schema.Enum) > 0:
		return strings.Trim(string(schema.Enum[0].Raw), `"`)
	case schema.Format == "date-time" || typ == reflect.TypeFor[metav1.Time]():
		return "2025-03-04T05:06:07Z"
	case typ == reflect.TypeFor[resource.Quantity]():
		return fmt.Sprintf("%dMi", 2*f.serial+1) // odd, so never respelt in Gi
	}
	for _, format := range []string{"v%d", "V%d", "%d", "%ds", "/%d"} {
		if text := fmt.Sprintf(format, f.serial); regexp.MustCompile(schema.Pattern).MatchString(text) {
			return text
		}
	}
	return "no candidate matches " + schema.Pattern // the server names the field
}

// jsonType goes by the schema where there is one, so that a Go type of ours that
// disagrees with it fails to decode.
func jsonType(typ reflect.Type, schema *crdSchema) string {
	switch {
	case schema != nil:
		return schema.Type
	case typ == reflect.TypeFor[metav1.Time](), typ == reflect.TypeFor[resource.Quantity](), typ == reflect.TypeFor[intstr.IntOrString]():
		return "string"
	case typ == nil || keepsJSON(typ):
		return "anything"
	}
	switch typ.Kind() {
	case reflect.Struct, reflect.Map:
		return "object"
	case reflect.Slice:
		return "array"
	case reflect.Bool:
		return "boolean"
	case reflect.String:
		return "string"
	default:
		return "integer"
	}
}

// keepsJSON reports whether typ decodes itself, as runtime.RawExtension does, and
// so must bring back everything under it.
func keepsJSON(typ reflect.Type) bool {
	return typ != nil && reflect.PointerTo(typ).Implements(reflect.TypeFor[json.Unmarshaler]())
}

func elem(typ reflect.Type) reflect.Type {
	if typ == nil || keepsJSON(typ) {
		return typ
	}
	return typ.Elem()
}

func jsonFields(typ reflect.Type) map[string]reflect.Type {
	fields := map[string]reflect.Type{}
	if typ == nil || keepsJSON(typ) {
		return fields
	}
	for field := range typ.Fields() {
		switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case name == "" && field.Anonymous:
			maps.Copy(fields, jsonFields(field.Type))
		case name != "" && name != "-":
			fields[name] = field.Type
		}
	}
	return fields
}

// flatten adds the scalars of value to leaves, by path.
func flatten(path string, value any, leaves map[string]any) {
	switch value := value.(type) {
	case map[string]any:
		for name, member := range value {
			flatten(path+"."+name, member, leaves)
		}
	case []any:
		for _, item := range value {
			flatten(path+"[]", item, leaves)
		}
	default:
		leaves[path] = value
	}
}
