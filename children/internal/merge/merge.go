// Package merge lays what is wanted of an object over what the server holds. It works
// on decoded JSON, changes no input, and returns values that share memory with both.
package merge

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"maps"
	"slices"
)

// Memory is what has to be kept between two merges. It holds no value.
type Memory struct {
	// Fields are those that were set last.
	Fields Set `json:"fields,omitempty"`
	// Rewrites are the pairs of a wanted value and what the server made of it.
	Rewrites Set `json:"rewrites,omitempty"`
	// Defaults are the fields that the server added inside those of a custom kind.
	Defaults Set `json:"defaults,omitempty"`
}

// Equal reports whether the two hold the same.
func (m Memory) Equal(other Memory) bool {
	return maps.Equal(m.Fields, other.Fields) && maps.Equal(m.Rewrites, other.Rewrites) && maps.Equal(m.Defaults, other.Defaults)
}

// Input is the three sides of a merge.
type Input struct {
	Schema     Schema
	Want, Live map[string]any
	Last       Memory
	// Empty is what [Schema.Empty] returns for Want.
	Empty Set
	// Salt goes into the hash of each rewrite.
	Salt string
	// Resend sets again the fields that the server dropped, since its schema may have grown.
	Resend bool
}

// Output is the object as it should be.
type Output struct {
	Object map[string]any
	// Changed has the path of each field in which Object differs from the live one.
	Changed []string
	// Rewrites are those of the last merge that still stand.
	Rewrites Set
}

// Merge sets what is wanted, removes what was set last and is not now, and keeps the rest.
func Merge(in Input) Output {
	m := merger{Input: in, standing: Set{}}
	object := m.object(in.Want, in.Live, position{node: in.Schema.root(), place: top})
	slices.Sort(m.changed)
	return Output{Object: object, Changed: slices.Compact(m.changed), Rewrites: m.standing}
}

type merger struct {
	Input
	learning bool // every difference is a rewrite
	changed  []string
	standing Set
}

// overrules is asked where live is not what is wanted. It notes a change, unless
// live is known to be what the server makes of want.
func (m *merger) overrules(want, live any, at position) bool {
	data, _ := json.Marshal([]any{m.Salt, uint64(at.place), want, withoutEmpty(live)}) // decoded JSON encodes
	sum := sha256.Sum256(data)
	rewrite := place(binary.BigEndian.Uint64(sum[:]))
	if m.learning || m.Last.Rewrites.has(rewrite) && (live != nil || !m.Resend) {
		m.standing.add(rewrite)
		return false
	}
	m.change(at)
	return true
}

func (m *merger) change(at position) { m.changed = append(m.changed, at.String()) }

// value returns nil for a field that stays absent.
func (m *merger) value(want, live any, at position) any {
	switch want := want.(type) {
	case map[string]any:
		if live, ok := live.(map[string]any); ok && !isExact(at.node) {
			return m.object(want, live, at)
		}
	case []any:
		if live, ok := live.([]any); ok && isKeyed(at.node, want) && !m.Last.Fields.has(at.place.whole()) {
			return m.keyed(want, live, at)
		}
	}
	if m.holds(want, live, at) || !m.overrules(want, live, at) {
		return live
	}
	return want
}

func (m *merger) object(want, live map[string]any, at position) map[string]any {
	out := maps.Clone(live)
	before := len(m.changed)
	for name, wanted := range want {
		held, present := live[name]
		if present && held == nil && wanted == "" {
			continue // an empty file in a Secret
		}
		if merged := m.value(wanted, held, at.field(name)); merged != nil {
			out[name] = merged
		}
	}
	for name, held := range live {
		if _, wanted := want[name]; !wanted && m.Last.Fields.has(at.place.then(name)) {
			if out[name] = m.withdraw(held, at.field(name)); out[name] == nil {
				delete(out, name)
			}
		}
		if want[name] == nil && out[name] != nil && m.Empty.has(at.place.then(name)) {
			if out[name] = m.emptied(out[name], at.field(name)); out[name] == nil {
				delete(out, name)
			}
		}
	}
	if len(m.changed) > before {
		for _, name := range displaced(at.node, want, live, out) {
			delete(out, name)
			m.change(at.field(name))
		}
	}
	return out
}

// holds reports whether live has all of a value that is set as a whole, and nothing
// that an earlier one set. It may have more, since the server defaults inside lists too.
func (m *merger) holds(want, live any, at position) bool {
	if live == nil {
		return want == nil || isEmpty(want) && (at.plain && at.builtIn || at.optional && !at.pointer)
	}
	inner := merger{Input: Input{Last: Memory{Fields: m.Last.Fields}, Empty: m.Empty}}
	switch want := want.(type) {
	case map[string]any:
		live, ok := live.(map[string]any)
		if !ok || isExact(at.node) {
			return ok && same(want, live)
		}
		inner.object(want, live, at)
		return len(inner.changed) == 0
	case []any:
		live, ok := live.([]any)
		if !ok || len(live) != len(want) {
			return false
		}
		// What was set by key cannot be looked up by index.
		switch wasKeyed := m.Last.Fields.has(at.place) && !m.Last.Fields.has(at.place.whole()); {
		case wasKeyed && isKeyed(at.node, want):
			inner.keyed(want, live, at)
			return len(inner.changed) == 0
		case wasKeyed:
			return same(want, live)
		}
		for i, key := range indexes(want) {
			if !m.holds(want[i], live[i], at.element(key)) {
				return false
			}
		}
		return true
	}
	return isScalar(live) && want == live
}

// withdraw returns what is left of a field that is no longer set, or nil.
func (m *merger) withdraw(live any, at position) any {
	switch held := live.(type) {
	case map[string]any:
		if isExact(at.node) || goesWhole(at.node) {
			break
		}
		rest := m.object(nil, held, at)
		for name := range rest {
			if !m.Last.Defaults.has(at.place.then(name)) {
				return rest
			}
		}
		if len(held) == 0 && at.plain {
			return live // Go cannot leave it out
		}
		if len(rest) == 0 && len(held) > 0 {
			return nil
		}
	case []any:
		if m.Last.Fields.has(at.place.whole()) || len(held) == 0 {
			break
		}
		if rest := m.keyed(nil, held, at); len(rest) > 0 {
			return rest
		}
		return nil
	}
	if live != nil {
		m.change(at)
	}
	return nil
}
