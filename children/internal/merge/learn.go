package merge

import "reflect"

// Fields returns the fields that content sets.
func (s Schema) Fields(content map[string]any) Set {
	fields := Set{}
	walk(content, position{node: s.root(), place: top}, func(at *position, value any) bool {
		fields.add(at.place)
		if list, ok := value.([]any); ok && !isKeyed(at.node, list) {
			fields.add(at.place.whole())
		}
		return true
	})
	return fields
}

// walk visits the fields under a value, and goes into those for which visit says so.
func walk(value any, at position, visit func(at *position, value any) bool) {
	enter := func(inner any, at position) {
		if visit(&at, inner) && !isOpaque(at.node) {
			walk(inner, at, visit)
		}
	}
	switch value := value.(type) {
	case map[string]any:
		for name, inner := range value {
			enter(inner, at.field(name))
		}
	case []any:
		keyed, keys := isKeyed(at.node, value), indexes(value)
		if keyed {
			keys = keysOf(at.node, value)
		}
		for i, inner := range value {
			if keyed || !isScalar(inner) {
				enter(inner, at.element(keys[i]))
			}
		}
	}
}

// Learn returns the memory to keep after a write. Live is the server's answer to sent,
// so where it is not what is wanted, that is the work of the server or a webhook.
func Learn(in Input, sent map[string]any) Memory {
	memory := Memory{Fields: in.Schema.Fields(in.Want), Defaults: Set{}}
	m := merger{Input: in, learning: true, standing: Set{}}
	m.Last = Memory{Fields: memory.Fields}
	m.object(in.Want, in.Live, position{node: in.Schema.root(), place: top})
	memory.Rewrites = m.standing
	if in.Schema.BuiltIn {
		return memory
	}
	known := in.Schema.Fields(sent)
	walk(in.Live, position{node: in.Schema.root(), place: top}, func(at *position, value any) bool {
		if memory.Fields.has(at.place) {
			return at.step != "metadata"
		}
		// The spec itself is never withdrawn, so its own defaults are not worth a write.
		nested := at.parent.parent != nil && at.parent.parent.parent != nil
		blank := at.plain && reflect.DeepEqual(withoutEmpty(value), map[string]any{})
		if nested && !blank && (!known.has(at.place) || in.Last.Defaults.has(at.place)) {
			memory.Defaults.add(at.place)
		}
		return false
	})
	return memory
}

// Patch returns the JSON merge patch from one object to another. The patch library
// would round integers beyond 2^53.
func Patch(from, to map[string]any) map[string]any {
	patch := map[string]any{}
	for name := range from {
		if _, kept := to[name]; !kept {
			patch[name] = nil
		}
	}
	for name, value := range to {
		was, wasObject := from[name].(map[string]any)
		is, isObject := value.(map[string]any)
		if wasObject && isObject {
			if inner := Patch(was, is); len(inner) > 0 {
				patch[name] = inner
			}
		} else if !reflect.DeepEqual(from[name], value) {
			patch[name] = value
		}
	}
	return patch
}
