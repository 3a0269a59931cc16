package merge

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
)

// isKeyed reports whether the elements of a list are set one by one. A custom kind's
// schema is not known, so there the convention decides: elements that have names.
func isKeyed(n node, list []any) bool {
	if n.merges || n.builtIn && n.typ != nil {
		return n.merges
	}
	return len(list) > 0 && !slices.ContainsFunc(list, func(element any) bool { return nameOf(element) == "" })
}

func nameOf(element any) string {
	object, _ := element.(map[string]any)
	name, _ := object["name"].(string)
	return name
}

func keyOf(n node, element any) string {
	object, isObject := element.(map[string]any)
	if !isObject {
		return fmt.Sprint(element)
	}
	key := fmt.Sprint(object[cmp.Or(n.mergeKey, "name")])
	if protocol, _ := object["protocol"].(string); isPorts(n) && protocol != "" && protocol != "TCP" {
		key += "/" + protocol
	}
	return key
}

// keysOf names the elements of a keyed list. Those that share a key go by their order.
func keysOf(n node, list []any) []string {
	keys, seen := make([]string, len(list)), make(map[string]int, len(list))
	for i, element := range list {
		keys[i] = keyOf(n, element)
		for shared := keys[i]; seen[keys[i]] > 0; {
			seen[shared]++
			keys[i] = shared + "#" + strconv.Itoa(seen[shared])
		}
		seen[keys[i]] = 1
	}
	return keys
}

func indexes(list []any) []string {
	keys := make([]string, len(list))
	for i := range keys {
		keys[i] = strconv.Itoa(i)
	}
	return keys
}

// keyed merges a list element by element. Ours take the wanted order, as that of
// variables and init containers matters, and those of others keep their places.
func (m *merger) keyed(want, live []any, at position) []any {
	wantKeys, liveKeys := keysOf(at.node, want), keysOf(at.node, live)
	wanted := make(map[string]int, len(want))
	for i, key := range wantKeys {
		wanted[key] = i
	}
	ours, paired := make([]any, len(want)), make([]bool, len(want))
	var order []int
	for j, key := range liveKeys {
		if i, ok := wanted[key]; ok {
			ours[i], paired[i], order = m.value(want[i], live[j], at.element(key)), true, append(order, i)
		}
	}
	var added []any
	for i, key := range wantKeys {
		if !paired[i] && m.overrules(want[i], nil, at.element(key)) {
			ours[i], added = want[i], append(added, want[i])
		}
	}
	keepOrder := !slices.IsSorted(order) && (isScalar(want[0]) || !m.overrules(wantKeys, order, at))

	out, next := make([]any, 0, len(live)+len(added)), 0
	taken := takenPortNames(at.node, ours)
	for j, key := range liveKeys {
		i, isOurs := wanted[key]
		_, repeatsOurs := wanted[keyOf(at.node, live[j])]
		switch {
		case isOurs && keepOrder:
			out = append(out, ours[i])
		case isOurs:
			for done := false; !done; next++ {
				out, done = append(out, ours[next]), paired[next]
			}
		case m.Last.Fields.has(at.element(key).place), len(added) > 0 && taken[nameOf(live[j])]:
			m.change(at.element(key))
		case repeatsOurs && m.overrules(nil, live[j], at.element(key)): // a second variable of a name overrides the first
		default:
			out = append(out, live[j])
		}
	}
	if !keepOrder {
		added = ours[next:]
	}
	return slices.DeleteFunc(append(out, added...), func(element any) bool { return element == nil })
}
