package rgdconditions

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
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
		i := slices.IndexFunc(versions, func(v object) bool { return v["name"] == name })
		if i < 0 {
			c.add(field.NewPath(name), "version removed or renamed")
			continue
		}
		c.schemas(field.NewPath(name), nested(old, "schema", "openAPIV3Schema"), nested(versions[i], "schema", "openAPIV3Schema"))
	}
	return c.errs
}

type comparison struct{ errs field.ErrorList }

func (c *comparison) add(path *field.Path, format string, args ...any) {
	c.errs = append(c.errs, field.Forbidden(path, fmt.Sprintf(format, args...)))
}

func (c *comparison) schemas(path *field.Path, old, next object) {
	if old == nil {
		return
	}
	if from, to := stringAt(old, "type"), stringAt(next, "type"); from != to {
		c.add(path, "type changed from %q to %q", from, to)
		return
	}
	c.values(path, old, next)
	c.bounds(path, old, next)
	c.properties(path, old, next)
	c.schemas(path.Key("*"), nested(old, "items"), nested(next, "items"))
	c.schemas(path.Key("*"), nested(old, "additionalProperties"), nested(next, "additionalProperties"))
}

func (c *comparison) properties(path *field.Path, old, next object) {
	before, after := nested(old, "properties"), nested(next, "properties")
	for _, name := range slices.Sorted(maps.Keys(before)) {
		if _, kept := after[name]; !kept {
			c.add(path.Child(name), "removed")
			continue
		}
		c.schemas(path.Child(name), nested(before, name), nested(after, name))
	}
	wasRequired := map[string]bool{}
	for _, item := range listAt(old, "required") {
		wasRequired[fmt.Sprint(item)] = true
	}
	for _, item := range listAt(next, "required") {
		switch name := fmt.Sprint(item); {
		case !wasRequired[name]:
			c.add(path.Child(name), "newly required")
		case nested(before, name)["default"] != nil && nested(after, name)["default"] == nil:
			c.add(path.Child(name), "required, and its default was dropped")
		}
	}
}

func (c *comparison) values(path *field.Path, old, next object) {
	// Whether one pattern allows all that another does is not worth deciding.
	for _, key := range []string{"pattern", "format"} {
		if to := stringAt(next, key); to != "" && to != stringAt(old, key) {
			c.add(path, "%s changed to %q", key, to)
		}
	}
	if was, now := setAt(old, "enum"), setAt(next, "enum"); len(now) > 0 && (len(was) == 0 || !now.IsSuperset(was)) {
		c.add(path, "enum tightened")
	}
	for _, key := range []string{"nullable", "additionalProperties", "x-kubernetes-preserve-unknown-fields"} {
		if old[key] == true && next[key] != true {
			c.add(path, "%s turned off", key)
		}
	}
}

// setAt returns the JSON of each item of a list.
func setAt(schema object, key string) sets.Set[string] {
	set := sets.New[string]()
	for _, item := range listAt(schema, key) {
		data, _ := json.Marshal(item) // it was decoded from JSON
		set.Insert(string(data))
	}
	return set
}

var schemaBounds = []struct {
	key       string
	exclusive string
	upper     bool
}{
	{"minimum", "exclusiveMinimum", false}, {"maximum", "exclusiveMaximum", true},
	{"minLength", "", false}, {"maxLength", "", true},
	{"minItems", "", false}, {"maxItems", "", true},
	{"minProperties", "", false}, {"maxProperties", "", true},
}

func (c *comparison) bounds(path *field.Path, old, next object) {
	for _, b := range schemaBounds {
		to, bounded := number(next[b.key])
		from, wasBounded := number(old[b.key])
		// A size is at least zero whether or not a schema says so.
		wasBounded = wasBounded || !b.upper && b.exclusive == ""
		moved := b.upper && to < from || !b.upper && to > from
		closed := to == from && next[b.exclusive] == true && old[b.exclusive] != true
		if bounded && (!wasBounded || moved || closed) {
			c.add(path, "%s tightened to %v", b.key, next[b.key])
		}
	}
}
