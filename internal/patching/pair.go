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
// one with its [outline], or else its subject. Once that changes it is another one, and the unknown fields of the old may contradict it.
//
// So is a union that gains a member, since its old one may be unknown.
func pair(from, to []any, list jsonfield.Field) (sources, kept []int) {
	mergeKey, unions := cmp.Or(list.Tag.Get("patchMergeKey"), "name"), strings.Contains(list.Tag.Get("patchStrategy"), "retainKeys")
	sources, taken := slices.Repeat([]int{-1}, len(to)), make([]bool, len(from))
	byKey := rule{identity: func(fields map[string]any) any {
		if fields[mergeKey] == nil {
			return nil
		}
		protocol, _ := fields["protocol"].(string) // the rest of a port's key
		return []any{fields[mergeKey], cmp.Or(protocol, "TCP")}
	}}
	byOutline := func(counts func(name string) bool) rule {
		return rule{onlyOne: true, identity: func(fields map[string]any) any {
			if fields[mergeKey] != nil {
				return nil
			}
			return outline(withoutDefaults(fields), counts)
		}}
	}
	rules := []rule{byKey} // which spares encoding each container
	if mergeKey != "name" || !namesAreDistinct(from) || !namesAreDistinct(to) {
		byEquality := rule{identity: func(fields map[string]any) any { return withoutDefaults(fields) }}
		rules = []rule{byEquality, byKey, byOutline(func(string) bool { return true }), byOutline(namesSubject)}
	}
	for _, r := range rules {
		idOf := func(element any) string {
			if fields, ok := element.(map[string]any); ok {
				if id := r.identity(fields); id != nil {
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
		maps.DeleteFunc(free, func(id string, alike []int) bool { return id == "" || r.onlyOne && len(alike) > 1 })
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

// A rule pairs the elements that have the same identity, unless that is nil.
type rule struct {
	identity func(fields map[string]any) any
	// onlyOne says that it pairs none of several old elements that are alike.
	onlyOne bool
}

// namesSubject reports whether a member says which thing an element is about, such as a taint or a Secret.
func namesSubject(name string) bool { return name == "key" || name == "name" || name == "topologyKey" }

// outline is the objects in v, and of their texts and lists those that count, without what the lists hold.
func outline(v any, counts func(name string) bool) map[string]any {
	fields, _ := v.(map[string]any)
	out := map[string]any{}
	for name, value := range fields {
		switch value.(type) {
		case map[string]any:
			out[name] = outline(value, counts)
		case []any:
			if counts(name) {
				out[name] = []any{}
			}
		case string:
			if counts(name) {
				out[name] = value
			}
		}
	}
	return out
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
