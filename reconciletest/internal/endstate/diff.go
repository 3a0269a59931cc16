package endstate

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Diff returns a line for each object or field in which got departs from want, in order.
func Diff(want, got State) []string {
	var lines []string
	for _, name := range sets.List(sets.KeySet(want).Union(sets.KeySet(got))) {
		switch {
		case got[name] == nil:
			lines = append(lines, name+" is missing")
		case want[name] == nil:
			lines = append(lines, name+" should not exist")
		default:
			walk("", want[name], got[name], func(path string, want, got any) {
				lines = append(lines, fmt.Sprintf("%s: %s is %s, want %s", name, path, brief(got), brief(want)))
			})
		}
	}
	return lines
}

// ChangedFields returns the paths at which two versions of an object differ,
// without those that the server keeps.
func ChangedFields(before, after map[string]any) []string {
	var paths []string
	walk("", before, after, func(path string, _, _ any) { paths = append(paths, path) })
	return slices.DeleteFunc(paths, func(path string) bool {
		return path == "metadata.resourceVersion" || path == "metadata.generation" || strings.HasPrefix(path, "metadata.managedFields")
	})
}

func walk(path string, a, b any, differ func(path string, a, b any)) {
	if reflect.DeepEqual(a, b) {
		return
	}
	mapA, isMapA := a.(map[string]any)
	mapB, isMapB := b.(map[string]any)
	listA, _ := a.([]any)
	listB, _ := b.([]any)
	switch {
	case (isMapA || a == nil) && (isMapB || b == nil) && len(mapA)+len(mapB) > 0:
		for _, key := range sets.List(sets.KeySet(mapA).Union(sets.KeySet(mapB))) {
			walk(path+"."+key, mapA[key], mapB[key], differ)
		}
	case len(listA) == len(listB) && len(listA) > 0:
		for i := range listA {
			walk(fmt.Sprintf("%s[%d]", path, i), listA[i], listB[i], differ)
		}
	default:
		differ(strings.TrimPrefix(path, "."), a, b)
	}
}

func brief(value any) string {
	if value == nil {
		return "absent"
	}
	text, err := json.Marshal(value)
	if err != nil {
		return fmt.Sprint(value)
	}
	return fmt.Sprintf("%.200s", text)
}
