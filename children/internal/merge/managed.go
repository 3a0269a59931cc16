package merge

import (
	"encoding/json"
	"strings"
)

// Elements returns the elements of keyed lists in live that one entry of its managedFields
// has added, and the fields on the way to them. Its other fields may be the server's defaults.
func (s Schema) Elements(live, managed map[string]any) Set {
	found := Set{}
	findElements(live, managed, position{node: s.root(), place: top}, found)
	return found
}

func findElements(live any, managed map[string]any, at position, found Set) {
	before := len(found)
	switch live := live.(type) {
	case map[string]any:
		for name, inner := range live {
			if within, ok := managed["f:"+name].(map[string]any); ok {
				findElements(inner, within, at.field(name), found)
			}
		}
	case []any:
		if !isKeyed(at.node, live) {
			return
		}
		for i, key := range keysOf(at.node, live) {
			within := entryOf(live[i], managed)
			findElements(live[i], within, at.element(key), found)
			if _, added := within["."]; added {
				found.add(at.element(key).place)
			}
		}
	}
	// An element that someone else added stays theirs, whatever was put into it.
	if len(found) > before && at.parent != nil && !strings.HasPrefix(at.step, "[") {
		found.add(at.place)
	}
}

// entryOf returns what the managed fields of a list have for one element, under a key such as k:{"name":"app"}.
func entryOf(element any, managed map[string]any) map[string]any {
	object, _ := element.(map[string]any)
	for name, within := range managed {
		var key map[string]any
		text, keyed := strings.CutPrefix(name, "k:")
		matches := keyed && json.Unmarshal([]byte(text), &key) == nil && len(key) > 0
		for field, value := range key {
			matches = matches && same(object[field], value)
		}
		if matches {
			entry, _ := within.(map[string]any)
			return entry
		}
	}
	return nil
}
