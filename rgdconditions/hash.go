package rgdconditions

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"hash/fnv"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit/internal/decode"
)

const defaultGroup = "kro.run"

// SpecHash returns the 16 hexadecimal digits that stand for a definition's spec,
// given as JSON. An edit issues a revision exactly when it changes them.
//
// Every field counts, known to this package or not, and numbers count by their
// digits. These do not: the order of keys, of resources, of readyWhen and of
// includeWhen; spelling out the default group or scope; and, outside free-form
// JSON, a null or an empty list. A spec with no schema, or with a value of the
// wrong type, is a [reconcilekit.InvalidSpecError].
func SpecHash(spec []byte) (string, error) {
	path := field.NewPath("spec")
	typed, fieldErr := decode.JSON[ResourceGraphDefinitionSpec](spec, path)
	if fieldErr != nil {
		return "", invalid(fieldErr)
	}
	if typed.Schema == nil {
		return "", invalid(field.Required(path.Child("schema"), ""))
	}
	var content object
	decoder := json.NewDecoder(bytes.NewReader(spec))
	decoder.UseNumber()
	if err := decoder.Decode(&content); err != nil {
		return "", fmt.Errorf("decoding the spec: %w", err)
	}
	normalizeSchema(nested(content, "schema"), typed.Schema)
	normalizeResources(content)
	dropEmpty(content)

	canonical, err := json.Marshal(content)
	sum := fnv.New64a()
	sum.Write(canonical)
	return fmt.Sprintf("%016x", sum.Sum64()), err
}

// readSpec returns the JSON and the hash of a spec that was read from the cluster.
func readSpec(spec object) (data []byte, hash string, err error) {
	if data, err = json.Marshal(spec); err != nil {
		return nil, "", err
	}
	hash, err = SpecHash(data)
	return data, hash, err
}

func normalizeSchema(schema object, typed *Schema) {
	schema["group"] = cmp.Or(typed.Group, defaultGroup)
	schema["scope"] = cmp.Or(typed.Scope, NamespacedScope)
	dropEmpty(schema)
	dropEmpty(nested(schema, "metadata"))
}

func normalizeResources(spec object) {
	for _, resource := range objectsAt(spec, "resources") {
		sortBy(listAt(resource, "readyWhen"), func(s string) string { return s })
		sortBy(listAt(resource, "includeWhen"), func(s string) string { return s })
		dropEmpty(resource)
		selector := nested(resource, "externalRef", "metadata", "selector")
		dropEmpty(selector)
		for _, requirement := range objectsAt(selector, "matchExpressions") {
			dropEmpty(requirement)
		}
	}
	sortBy(listAt(spec, "resources"), func(resource object) string { return stringAt(resource, "id") })
}

// sortBy sorts a decoded list of T. A null among them sorts as T's zero value.
func sortBy[T any](list []any, key func(T) string) {
	slices.SortStableFunc(list, func(a, b any) int {
		x, _ := a.(T)
		y, _ := b.(T)
		return cmp.Compare(key(x), key(y))
	})
}

// dropEmpty removes nulls and empty lists from one level of obj. Deeper, in a
// template, they may mean something.
func dropEmpty(obj object) {
	maps.DeleteFunc(obj, func(_ string, value any) bool {
		list, isList := value.([]any)
		return value == nil || isList && len(list) == 0
	})
}
