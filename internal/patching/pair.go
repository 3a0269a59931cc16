package patching

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit/internal/jsonfield"
)

// pair finds for each object in to the index of the one in from that it goes on from, or -1. kept has
// those indexes in order. An element that has no key or name goes on from its equal, or from the only
// one with its [outline]. Once that changes it is another one, and the unknown fields of the old may contradict it.
//
// So is a union that gains a member, since its old one may be unknown.
func pair(from, to []any, list jsonfield.Field) (sources, kept []int) {
	mergeKey, unions := cmp.Or(list.Tag.Get("patchMergeKey"), "name"), strings.Contains(list.Tag.Get("patchStrategy"), "retainKeys")
	sources, taken := slices.Repeat([]int{-1}, len(to)), make([]bool, len(from))
	identities := []func(map[string]any) any{
		func(fields map[string]any) any { return withoutDefaults(fields) },
		func(fields map[string]any) any {
			if fields[mergeKey] == nil {
				return nil
			}
			protocol, _ := fields["protocol"].(string) // the rest of a port's key
			return []any{fields[mergeKey], cmp.Or(protocol, "TCP")}
		},
		func(fields map[string]any) any {
			if fields[mergeKey] != nil {
				return nil
			}
			return outline(withoutDefaults(fields))
		},
	}
	if mergeKey == "name" && namesAreDistinct(from) && namesAreDistinct(to) {
		identities = identities[1:2] // which spares encoding each container
	}
	for n, identity := range identities {
		const byOutline = 2
		idOf := func(element any) string {
			if fields, ok := element.(map[string]any); ok {
				if id := identity(fields); id != nil {
					text, _ := json.Marshal(id) // it was decoded
					return string(text)
				}
			}
			return ""
		}
		free := map[string][]int{}
		for i := range from {
			if !taken[i] {
				id := idOf(from[i])
				free[id] = append(free[id], i)
			}
		}
		maps.DeleteFunc(free, func(id string, alike []int) bool { return id == "" || n == byOutline && len(alike) > 1 })
		for i := range to {
			if sources[i] >= 0 {
				continue
			}
			if id := idOf(to[i]); len(free[id]) > 0 && (!unions || !gainsMember(from[free[id][0]], to[i])) {
				sources[i], free[id] = free[id][0], free[id][1:]
				taken[sources[i]], kept = true, append(kept, sources[i])
			}
		}
	}
	slices.Sort(kept)
	return sources, kept
}

// outline is what says which thing v is about: its texts and its structure, without numbers, flags and what its lists hold.
func outline(v any) any {
	switch v := v.(type) {
	case map[string]any:
		out := map[string]any{}
		for name, value := range v {
			if part := outline(value); part != nil {
				out[name] = part
			}
		}
		return out
	case []any:
		return []any{}
	case string:
		return v
	}
	return nil
}

func namesAreDistinct(list []any) bool {
	names := sets.New("")
	for _, element := range list {
		fields, _ := element.(map[string]any)
		name, _ := fields["name"].(string)
		names.Insert(name)
	}
	return len(names) == len(list)+1
}

func gainsMember(from, to any) bool {
	old, _ := from.(map[string]any)
	next, _ := to.(map[string]any)
	return slices.ContainsFunc(slices.Collect(maps.Keys(next)), func(name string) bool { return old[name] == nil })
}

// defaults are what the server fills in inside the lists of a pod that have no key, or a repeated one.
var defaults = map[string]any{"protocol": "TCP", "apiVersion": "v1", "expirationSeconds": int64(3600)}

func withoutDefaults(v any) any {
	switch v := v.(type) {
	case map[string]any:
		out := make(map[string]any, len(v))
		for name, value := range v {
			if value != defaults[name] {
				out[name] = withoutDefaults(value)
			}
		}
		return out
	case []any:
		out := make([]any, len(v))
		for i := range v {
			out[i] = withoutDefaults(v[i])
		}
		return out
	}
	return v
}
