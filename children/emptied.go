package children

import (
	"fmt"
	"maps"
	"slices"

	"github.com/reconcilekit/reconcilekit/children/internal/merge"
)

// lostKeys returns the keys of a generated Secret that are wanted, have had a value, and have none now.
// A key that the list gained after the Secret was made is not among them.
func lostKeys(w *wanted, live *member) (lost []string) {
	if !w.isGenerated() {
		return nil
	}
	last, stored := live.stamp, valuesOf(live.content)
	had := func(data map[string]any) bool { return len(w.fieldsOfData(data).Without(last.Fields)) == 0 }
	if data, _ := live.content["data"].(map[string]any); w.isPassedBack() && len(data) == 0 && had(nil) {
		return []string{"any key"} // the list cannot say which
	}
	// One that was replaced, or made again by hand, has no stamp to say which keys it had.
	hadAll := len(stored) == 0 || last.Self == "" && w.isIrreplaceable()
	for _, key := range slices.Sorted(maps.Keys(valuesOf(w.content))) {
		if stored[key] == nil && (hadAll || had(map[string]any{key: ""})) {
			lost = append(lost, key)
		}
	}
	return lost
}

// isPassedBack reports whether a child is wanted as it was read, to leave it alone.
func (w *wanted) isPassedBack() bool { return stampOf(w.Object.GetAnnotations()).Self != "" }

// valuesOf returns the entries of a Secret that are not empty.
func valuesOf(secret map[string]any) map[string]any {
	data, _ := secret["data"].(map[string]any)
	data = maps.Clone(data)
	maps.DeleteFunc(data, func(_ string, value any) bool { return value == nil || value == "" })
	return data
}

func (w *wanted) fieldsOfData(data map[string]any) merge.Set {
	return w.schema().Fields(map[string]any{"data": data})
}

// keepGenerated returns the write, if one is needed, and the state of a generated Secret that exists.
func (s *scope) keepGenerated(w *wanted, live *member, awaited *wanted) (*write, state) {
	st, last := judge(w, live.content), stampOf(live.object.GetAnnotations())
	if lost := lostKeys(w, live); lost != nil {
		st = failing(ReasonLost, fmt.Sprintf("it has no value for %s, which stored data may need: restore it or, to have new values, delete it and %s",
			listed(lost), s.howToForget(w)))
		if last.Self == "" {
			return nil, st // a stamp would say that it never had those keys
		}
	}
	// It counts as made with the wanted keys that it has, even if it was taken over or someone else added them.
	had := valuesOf(w.content)
	maps.DeleteFunc(had, func(key string, _ any) bool { return textAt(live.content, "data", key) == "" })
	known := s.newStamp(w, live.stamp)
	if known.Fields = last.Fields; len(had) > 0 && (last.Self == "" || !w.isPassedBack()) {
		known.Fields = last.Fields.With(w.fieldsOfData(had))
	}
	out := merge.Output{Object: live.content}
	switch keys := newKeys(w, live); {
	case keys == nil:
	case whyNotAdded(w, live, keys) != "":
		st = failing(ReasonImmutable, fmt.Sprintf("it lacks %s, and %s", listed(keys), whyNotAdded(w, live, keys)))
	case awaited != nil:
		st = waiting(ReasonDependency, "it gets %s after %s", listed(keys), awaited.id)
	default:
		// The write is not complete, since nothing must be learnt from the stored values that differ from the wanted ones.
		out, st = withKeys(w, live, keys), waiting(ReasonPending, "it has yet to get %s", listed(keys))
		known.Fields = known.Fields.With(w.fieldsOfData(valuesOf(w.content)))
	}
	return s.patch(w, live, out, known), st
}
