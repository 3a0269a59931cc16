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
	isPassedBack := stampOf(w.Object.GetAnnotations()).Self != ""
	if data, _ := live.content["data"].(map[string]any); isPassedBack && len(data) == 0 && had(nil) {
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
func (s *scope) keepGenerated(w *wanted, live *member) (*write, state) {
	st, last := judge(w, live.content), stampOf(live.object.GetAnnotations())
	if lost := lostKeys(w, live); lost != nil {
		st = failing(ReasonLost, fmt.Sprintf("it has no value for %s, which stored data may need: restore it or, to have new values, delete it and %s",
			listed(lost), s.howToForget(w)))
		if last.Self == "" {
			return nil, st // a stamp would say that it never had those keys
		}
	}
	if live.stamp.Self != "" {
		return s.remark(w, live), st
	}
	// One that is taken over, or taken back, counts as made with the wanted keys that it has.
	had := valuesOf(w.content)
	maps.DeleteFunc(had, func(key string, _ any) bool { return textAt(live.content, "data", key) == "" })
	known := *live
	if known.stamp.Fields = last.Fields; last.Self == "" && len(had) > 0 {
		known.stamp.Fields = w.fieldsOfData(had)
	}
	return s.remark(w, &known), st
}
