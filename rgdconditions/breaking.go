package rgdconditions

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// breakingChanges lists the ways in which an instance that fits one CRD might
// lose data under another, or be refused by it. Paths are those of an instance's
// fields, after its version.
func breakingChanges(from, to *unstructured.Unstructured) field.ErrorList {
	var c comparison
	before, after := nested(from.Object, "spec"), nested(to.Object, "spec")
	if stringAt(before, "scope") != stringAt(after, "scope") {
		c.add(field.NewPath("scope"), "changed")
	}
	if stringAt(nested(before, "names"), "kind") != stringAt(nested(after, "names"), "kind") {
		c.add(field.NewPath("kind"), "changed")
	}
	versions := objectsAt(after, "versions")
	for _, old := range objectsAt(before, "versions") {
		name := stringAt(old, "name")
		path := field.NewPath(name)
		i := slices.IndexFunc(versions, func(v object) bool { return v["name"] == name })
		if i < 0 {
			c.add(path, "version removed or renamed")
			continue
		}
		if old["served"] == true && versions[i]["served"] != true {
			c.add(path, "version no longer served")
		}
		c.schemas(path, withObjectMeta(nested(old, "schema", "openAPIV3Schema")), withObjectMeta(nested(versions[i], "schema", "openAPIV3Schema")))
	}
	return c.errs
}

// withStatusOf returns a copy of crd whose versions have the status schemas that they have in other.
func withStatusOf(other, crd *unstructured.Unstructured) *unstructured.Unstructured {
	crd = crd.DeepCopy()
	for _, version := range objectsAt(nested(crd.Object, "spec"), "versions") {
		for _, theirs := range objectsAt(nested(other.Object, "spec"), "versions") {
			fields, status := nested(version, "schema", "openAPIV3Schema", "properties"), nested(theirs, "schema", "openAPIV3Schema", "properties", "status")
			if version["name"] == theirs["name"] && fields != nil && status != nil {
				fields["status"] = status
			}
		}
	}
	return crd
}

// A comparison collects the breaking changes between two schemas.
type comparison struct {
	errs field.ErrorList
	// inBranch is set inside allOf or anyOf, where a schema only validates: it
	// does not say which fields are stored.
	inBranch bool
}

func (c *comparison) add(path *field.Path, format string, args ...any) {
	c.errs = append(c.errs, field.Forbidden(path, fmt.Sprintf(format, args...)))
}

func (c *comparison) schemas(path *field.Path, old, next object) {
	if from, to := stringAt(old, "type"), stringAt(next, "type"); from != to {
		c.add(path, "type changed from %q to %q", from, to)
		return
	}
	if old[embeddedResource] == true {
		old, next = withObjectMeta(old), withObjectMeta(next)
	}
	c.constraints(path, old, next)
	c.properties(path, old, next)
	c.required(path, old, next)
	if before, after := nested(old, "items"), nested(next, "items"); before != nil || after != nil {
		c.schemas(path.Key("*"), before, after)
	}
	if before, after := c.undeclared(old), nested(next, "additionalProperties"); after != nil && before != nil || nested(old, "additionalProperties") != nil {
		c.schemas(path.Key("*"), before, after)
	}
}

// undeclared returns the schema of the fields that an object does not list, or
// nil if the API server drops them, so that no instance has one.
func (c *comparison) undeclared(schema object) object {
	switch values := nested(schema, "additionalProperties"); {
	case values != nil:
		return values
	case schema[preserveUnknownFields] == true:
		return object{preserveUnknownFields: true}
	case c.inBranch || schema["additionalProperties"] == true:
		return object{}
	}
	return nil
}

func (c *comparison) properties(path *field.Path, old, next object) {
	before, after := nested(old, "properties"), nested(next, "properties")
	for _, name := range slices.Sorted(maps.Keys(before)) {
		if _, kept := after[name]; kept {
			c.schemas(path.Child(name), nested(before, name), nested(after, name))
		} else if !c.inBranch {
			c.add(path.Child(name), "removed")
		}
	}
	if undeclared := c.undeclared(old); undeclared != nil { // instances may have the new fields already
		for _, name := range slices.Sorted(maps.Keys(after)) {
			if _, known := before[name]; !known {
				c.schemas(path.Child(name), undeclared, nested(after, name))
			}
		}
	}
}

// required allows any field with a default, which the API server fills in as it
// reads an instance.
func (c *comparison) required(path *field.Path, old, next object) {
	wasRequired := setAt(old, "required")
	for _, item := range listAt(next, "required") {
		switch name := fmt.Sprint(item); {
		case nested(next, "properties", name)["default"] != nil:
		case !wasRequired.Has(jsonOf(item)):
			c.add(path.Child(name), "newly required, with no default")
		case nested(old, "properties", name)["default"] != nil:
			c.add(path.Child(name), "required, and its default was dropped")
		}
	}
}

// withObjectMeta adds the fields that every resource has, declared or not, so
// that a first constraint on one of them shows.
func withObjectMeta(schema object) object {
	withFields := func(schema object, names ...string) object {
		out, properties := object{"type": "object"}, object{}
		for _, name := range names {
			properties[name] = object{"type": "string"}
		}
		maps.Copy(out, schema)
		maps.Copy(properties, nested(schema, "properties"))
		out["properties"] = properties
		return out
	}
	out := withFields(schema, "apiVersion", "kind")
	nested(out, "properties")["metadata"] = withFields(nested(schema, "properties", "metadata"), "name", "generateName")
	return out
}
