package ctrlkit

import (
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit/conditions"
)

// rebase returns theirs, which was stored during the pass, with the pass's changes to every
// field and condition that they left alone. If they changed Ready or a planner's field, they
// are another copy of the operator, or the pass began on an old status. Then only the user's
// edits are kept, and whole is false.
func (d draft) rebase(ours, theirs map[string]any) (merged map[string]any, whole bool) {
	base := statusOf(d.stored.Object)
	baseConditions, theirConditions := conditionsByType(base), conditionsByType(theirs)
	whole = reflect.DeepEqual(baseConditions[conditions.Ready], theirConditions[conditions.Ready]) &&
		!slices.ContainsFunc(changed(base, theirs), func(key string) bool { return key != "conditions" && !d.isUsers(key) })
	if !whole {
		return threeWay(base, d.onlyUsersEdits(), theirs), false
	}
	merged = threeWay(base, ours, theirs)
	if reflect.DeepEqual(base["conditions"], theirs["conditions"]) || reflect.DeepEqual(base["conditions"], ours["conditions"]) {
		return merged, true
	}
	byType, entries := threeWay(baseConditions, conditionsByType(ours), theirConditions), []any{}
	for _, conditionType := range slices.SortedFunc(maps.Keys(byType), readyFirst) {
		entries = append(entries, byType[conditionType])
	}
	merged["conditions"] = entries
	return merged, true
}

// threeWay lets theirs stand where both have changed a field.
func threeWay(base, ours, theirs map[string]any) map[string]any {
	return withFields(theirs, ours, slices.DeleteFunc(changed(base, ours), func(key string) bool { return !reflect.DeepEqual(base[key], theirs[key]) }))
}

// changed returns the keys whose values differ.
func changed(a, b map[string]any) []string {
	return slices.DeleteFunc(sets.KeySet(a).Union(sets.KeySet(b)).UnsortedList(), func(key string) bool { return reflect.DeepEqual(a[key], b[key]) })
}

// withFields returns a copy of into that is like from in the keys given.
func withFields(into, from map[string]any, keys []string) map[string]any {
	into = without(into, keys...)
	for _, key := range keys {
		if value, ok := from[key]; ok {
			into[key] = value
		}
	}
	return into
}

func conditionsByType(status map[string]any) map[string]any {
	entries, _ := status["conditions"].([]any)
	byType := make(map[string]any, len(entries))
	for _, entry := range entries {
		fields, _ := entry.(map[string]any)
		if conditionType, ok := fields["type"].(string); ok {
			byType[conditionType] = entry
		}
	}
	return byType
}
