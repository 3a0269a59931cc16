package main

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit"
)

// instanceID is the name by which expressions refer to the instance.
const instanceID = "schema"

const quoted = `"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'`

// These find references, and parse no CEL. They miss one inside nested braces
// rather than see one that is not there.
var (
	expression    = regexp.MustCompile(`\$\{((?:` + quoted + `|[^{}"']|\{[^{}]*\})*)\}`)
	stringLiteral = regexp.MustCompile(quoted)
	plainPath     = regexp.MustCompile(`^\s*([a-zA-Z]\w*)(?:\.\??\w+|\[\d+\])+\s*$`)
	pathRoot      = regexp.MustCompile(`(?:^|[^\w.?])([a-zA-Z]\w*)(?:\.\??\w+|\[)+(\(?)`)
	macroVariable = regexp.MustCompile(`[(,]\s*(\w+)\s*,(?:\s*(\w+)\s*,)?`)
)

// references returns the ids that the expressions in part of a definition name.
// A plain field path that starts from nothing known is an error.
func references(part any, self string, forEach []map[string]string, ids sets.Set[string], path *field.Path) (needs []string, errs field.ErrorList) {
	local, found := sets.New(instanceID, "each"), sets.New[string]()
	for _, dimension := range forEach {
		local = local.Union(sets.KeySet(dimension))
	}
	content, err := reconcilekit.Convert[map[string]any](part)
	if err != nil {
		return nil, field.ErrorList{field.Invalid(path, field.OmitValueType{}, "must be an object")}
	}
	for _, key := range slices.Sorted(maps.Keys(*content)) {
		eachString((*content)[key], path.Child(key), func(text string, at *field.Path) {
			for _, match := range expression.FindAllStringSubmatch(text, -1) {
				if root := plainPath.FindStringSubmatch(match[1]); root != nil && !ids.Has(root[1]) && !local.Has(root[1]) {
					errs = append(errs, field.Invalid(at, field.OmitValueType{}, "no resource has the id "+root[1]))
				}
				named := rootsOf(match[1]).Intersection(ids).Difference(local)
				if key == "readyWhen" { // which is about the resource itself
					named.Delete(self)
				}
				found = found.Union(named)
			}
		})
	}
	return sets.List(found), errs
}

// rootsOf returns the names from which an expression's field paths start.
func rootsOf(source string) sets.Set[string] {
	source, roots := stringLiteral.ReplaceAllString(source, `""`), sets.New[string]()
	for _, match := range pathRoot.FindAllStringSubmatch(source, -1) {
		// As in random.seededString(...), one name and a call may be a library's function.
		if match[2] == "" || strings.Count(match[0], ".") > 1 {
			roots.Insert(match[1])
		}
	}
	for _, match := range macroVariable.FindAllStringSubmatch(source, -1) {
		roots.Delete(match[1:]...)
	}
	return roots
}

func eachString(value any, path *field.Path, visit func(string, *field.Path)) {
	switch value := value.(type) {
	case string:
		visit(value, path)
	case []any:
		for i, item := range value {
			eachString(item, path.Index(i), visit)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			eachString(value[key], path.Child(key), visit)
		}
	}
}

// sortNodes puts each node after those that it needs, or reports a cycle.
func sortNodes(nodes []node, path *field.Path) (sorted []node, errs field.ErrorList) {
	unsorted := map[string]node{}
	for _, n := range nodes {
		unsorted[n.id] = n
	}
	var visit func(id string, trail []string)
	visit = func(id string, trail []string) {
		n, pending := unsorted[id]
		if !pending || len(errs) > 0 {
			return
		}
		if i := slices.Index(trail, id); i >= 0 {
			errs = append(errs, field.Forbidden(path, "references form a cycle: "+strings.Join(trail[i:], " -> ")+" -> "+id))
			return
		}
		for _, need := range n.needs {
			visit(need, append(trail, id))
		}
		delete(unsorted, id)
		sorted = append(sorted, n)
	}
	for _, n := range nodes {
		visit(n.id, nil)
	}
	return sorted, errs
}
