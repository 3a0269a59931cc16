package rgdconditions

import (
	"encoding/json"
	"maps"
	"math/big"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

const (
	preserveUnknownFields = "x-kubernetes-preserve-unknown-fields"
	embeddedResource      = "x-kubernetes-embedded-resource"
)

// constraints compares the keywords of one schema, and not those of its fields.
func (c *comparison) constraints(path *field.Path, old, next object) {
	for _, key := range []string{"nullable", "additionalProperties", preserveUnknownFields, embeddedResource} {
		if old[key] == true && next[key] != true {
			c.add(path, "%s turned off", key)
		}
	}
	if next["additionalProperties"] == false && old["additionalProperties"] == nil {
		c.add(path, "additionalProperties turned off")
	}
	c.bounds(path, old, next)
	for _, key := range slices.Sorted(maps.Keys(next)) {
		switch {
		case isUnset(next[key]) || allowsAsMuch(key, old, next):
		case isUnset(old[key]):
			c.add(path, "%s added", key)
		default:
			c.add(path, "%s changed", key)
		}
	}
}

// allowsAsMuch reports whether a keyword of next accepts every value that old
// did. Where that cannot be decided, as for two patterns, or for a keyword that
// is newer than this code, only the same value does.
func allowsAsMuch(key string, old, next object) bool {
	switch key {
	case "description", "title", "example", "externalDocs", "default", "x-kubernetes-map-type", "nullable", preserveUnknownFields:
		return true // these refuse nothing
	case "type", "properties", "required", "items", "additionalProperties", "exclusiveMinimum", "exclusiveMaximum",
		"minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties":
		return true // these are compared elsewhere
	case "enum", "x-kubernetes-list-map-keys":
		return !isUnset(old[key]) && setAt(next, key).IsSuperset(setAt(old, key))
	case "x-kubernetes-list-type":
		return next[key] == "atomic" || stringAt(next, key) == stringAt(old, key)
	case "x-kubernetes-validations":
		return celRules(old).IsSuperset(celRules(next))
	case "multipleOf":
		from, _ := new(big.Rat).SetString(jsonOf(old[key]))
		to, _ := new(big.Rat).SetString(jsonOf(next[key]))
		return from != nil && to != nil && to.Sign() != 0 && from.Quo(from, to).IsInt()
	case "allOf": // each new branch follows from an old one
		return eachHas(objectsAt(next, key), objectsAt(old, key), func(after, before object) bool { return branchAllows(before, after) })
	case "anyOf": // each old branch leads to a new one
		return !isUnset(old[key]) && eachHas(objectsAt(old, key), objectsAt(next, key), branchAllows)
	case "oneOf": // a looser branch can make two match
		return len(listAt(old, key)) == len(listAt(next, key)) && setAt(old, key).Equal(setAt(next, key))
	}
	return jsonOf(old[key]) == jsonOf(next[key])
}

func branchAllows(old, next object) bool {
	c := comparison{inBranch: true}
	c.schemas(nil, old, next)
	return len(c.errs) == 0
}

// eachHas reports whether each of these matches one of those.
func eachHas(these, those []object, match func(this, that object) bool) bool {
	return !slices.ContainsFunc(these, func(this object) bool {
		return !slices.ContainsFunc(those, func(that object) bool { return match(this, that) })
	})
}

// celRules leaves out the parts of a rule that only word its error.
func celRules(schema object) sets.Set[string] {
	rules := sets.New[string]()
	for _, rule := range objectsAt(schema, "x-kubernetes-validations") {
		rules.Insert(jsonOf([]any{rule["rule"], rule["optionalOldSelf"] == true}))
	}
	return rules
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

// isUnset is true of the values that the API server does not store.
func isUnset(value any) bool {
	list, isList := value.([]any)
	return value == nil || value == false || value == "" || isList && len(list) == 0
}

// setAt returns the JSON of each item of a list.
func setAt(schema object, key string) sets.Set[string] {
	set := sets.New[string]()
	for _, item := range listAt(schema, key) {
		set.Insert(jsonOf(item))
	}
	return set
}

func jsonOf(value any) string {
	data, _ := json.Marshal(value) // it was decoded from JSON
	return string(data)
}
