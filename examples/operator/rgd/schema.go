package rgd

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gobuffalo/flect"
	apiext "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit/rgdconditions"
)

// maxNesting keeps one long type name from exhausting the stack.
const maxNesting = 16

type properties = map[string]apiext.JSONSchemaProps

func (c *compilation) buildCRD(s *rgdconditions.Schema, path *field.Path) {
	c.unsupported(path.Child("types"), len(c.object(s.Types, path.Child("types"))) > 0)
	root := &apiext.JSONSchemaProps{Type: "object", Properties: properties{
		"spec":   c.objectSchema(c.declared, path.Child("spec")),
		"status": c.statusSchema(path.Child("status")),
	}}
	version := apiext.CustomResourceDefinitionVersion{
		Name: s.APIVersion, Served: true, Storage: true,
		Schema:       &apiext.CustomResourceValidation{OpenAPIV3Schema: root},
		Subresources: &apiext.CustomResourceSubresources{Status: &apiext.CustomResourceSubresourceStatus{}},
	}
	for _, col := range s.AdditionalPrinterColumns {
		version.AdditionalPrinterColumns = append(version.AdditionalPrinterColumns, apiext.CustomResourceColumnDefinition{
			Name: col.Name, Type: col.Type, JSONPath: col.JSONPath, Format: col.Format, Description: col.Description, Priority: col.Priority,
		})
	}
	crd := &apiext.CustomResourceDefinition{Spec: apiext.CustomResourceDefinitionSpec{
		Group: cmp.Or(s.Group, rgdconditions.GroupVersion.Group),
		Scope: apiext.ResourceScope(cmp.Or(s.Scope, rgdconditions.NamespacedScope)),
		Names: apiext.CustomResourceDefinitionNames{
			Kind: s.Kind, Plural: flect.Pluralize(strings.ToLower(s.Kind)), ShortNames: s.ShortNames, Categories: s.Categories,
		},
		Versions: []apiext.CustomResourceDefinitionVersion{version},
	}}
	crd.Name = crd.Spec.Names.Plural + "." + crd.Spec.Group
	if s.Metadata != nil {
		crd.Labels, crd.Annotations = s.Metadata.Labels, s.Metadata.Annotations
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(crd)
	if err != nil {
		c.fail(field.InternalError(path, err))
	}
	c.crd = &unstructured.Unstructured{Object: content}
}

// statusSchema leaves the declared fields untyped: their types are those of other kinds' fields.
func (c *compilation) statusSchema(path *field.Path) apiext.JSONSchemaProps {
	objects := apiext.JSONSchemaProps{Type: "array", Items: &apiext.JSONSchemaPropsOrArray{
		Schema: &apiext.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)},
	}}
	fields := properties{"observedGeneration": {Type: "integer"}, "conditions": objects, "appliedResources": objects}
	for _, name := range slices.Sorted(maps.Keys(c.status)) {
		if _, taken := fields[name]; taken {
			c.fail(field.Forbidden(path.Child(name), "is written by the controller"))
		}
		fields[name] = apiext.JSONSchemaProps{XPreserveUnknownFields: new(true)}
	}
	// Without the default, kstatus would call an instance Current before its first pass.
	return apiext.JSONSchemaProps{Type: "object", Properties: fields, Default: &apiext.JSON{Raw: []byte(`{"observedGeneration":0}`)}}
}

func (c *compilation) objectSchema(fields map[string]any, path *field.Path) apiext.JSONSchemaProps {
	object := apiext.JSONSchemaProps{Type: "object", Properties: properties{}}
	hasDefaults := false
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		var f declaration
		switch value := fields[name].(type) {
		case map[string]any:
			f.JSONSchemaProps = c.objectSchema(value, path.Child(name))
		case string:
			if err := f.parse(value); err != nil {
				c.fail(field.Invalid(path.Child(name), value, err.Error()))
			}
		default:
			c.fail(field.Invalid(path.Child(name), value, "must be a type or an object of fields"))
		}
		object.Properties[name] = f.JSONSchemaProps
		hasDefaults = hasDefaults || f.Default != nil
		if f.required {
			object.Required = append(object.Required, name)
		}
	}
	// The server applies a field's default only inside an object that is there.
	if hasDefaults && len(object.Required) == 0 {
		object.Default = &apiext.JSON{Raw: []byte("{}")}
	}
	return object
}

// A declaration is a field as in `integer | default=1 minimum=0`.
type declaration struct {
	apiext.JSONSchemaProps

	required bool
}

var marker = regexp.MustCompile(`^(\w+)=("(?:[^"\\]|\\.)*"|\S+)\s*`)

func (d *declaration) parse(text string) (err error) {
	typeName, markers, _ := strings.Cut(text, "|")
	if strings.Count(typeName, "]") > maxNesting {
		return errors.New("lists and maps are nested too deeply")
	}
	if d.JSONSchemaProps, err = simpleType(strings.TrimSpace(typeName)); err != nil {
		return err
	}
	for markers = strings.TrimSpace(markers); markers != ""; {
		match := marker.FindStringSubmatch(markers)
		if match == nil {
			return errors.New("want name=value at " + markers)
		}
		value := match[2]
		if unquoted, err := strconv.Unquote(value); err == nil {
			value = unquoted
		}
		if err := d.set(match[1], value); err != nil {
			return errors.New("marker " + match[1] + ": " + err.Error())
		}
		markers = markers[len(match[0]):]
	}
	return nil
}

func (d *declaration) set(name, value string) error {
	switch name {
	case "required":
		return json.Unmarshal([]byte(value), &d.required)
	case "minimum":
		return json.Unmarshal([]byte(value), &d.Minimum)
	case "maximum":
		return json.Unmarshal([]byte(value), &d.Maximum)
	case "description":
		d.Description = value
	case "default":
		literal, err := d.literal(value)
		d.Default = &literal
		return err
	case "enum":
		for item := range strings.SplitSeq(value, ",") {
			literal, err := d.literal(strings.TrimSpace(item))
			if err != nil {
				return err
			}
			d.Enum = append(d.Enum, literal)
		}
	default:
		return errors.New("is not supported")
	}
	return nil
}

// literal leaves it to the API server to check a value against the field's type.
func (d *declaration) literal(value string) (apiext.JSON, error) {
	var content any = json.RawMessage(value)
	if d.Type == "string" {
		content = value
	}
	raw, err := json.Marshal(content)
	return apiext.JSON{Raw: raw}, err
}

func simpleType(name string) (apiext.JSONSchemaProps, error) {
	if element, ok := strings.CutPrefix(name, "[]"); ok {
		items, err := simpleType(element)
		return apiext.JSONSchemaProps{Type: "array", Items: &apiext.JSONSchemaPropsOrArray{Schema: &items}}, err
	}
	if element, ok := strings.CutPrefix(name, "map[string]"); ok {
		values, err := simpleType(element)
		return apiext.JSONSchemaProps{Type: "object", AdditionalProperties: &apiext.JSONSchemaPropsOrBool{Allows: true, Schema: &values}}, err
	}
	switch name {
	case "string", "integer", "number", "boolean":
		return apiext.JSONSchemaProps{Type: name}, nil
	case "float":
		return apiext.JSONSchemaProps{Type: "number"}, nil
	}
	return apiext.JSONSchemaProps{}, errors.New("type " + strconv.Quote(name) + " is not supported")
}
