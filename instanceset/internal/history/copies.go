package history

import (
	"slices"

	"github.com/reconcilekit/reconcilekit"
)

// WithoutOriginals keeps only the latest copy of each revision. It edits the list.
func WithoutOriginals(list []Revision) []Revision {
	if !slices.ContainsFunc(list, func(r Revision) bool { return r.Copies > 0 }) {
		return list
	}
	slices.SortStableFunc(list, func(a, b Revision) int { return b.Copies - a.Copies })
	kept, places := list[:0], map[string]int{}
	for _, r := range list {
		if at, copied := places[r.Hash]; !copied {
			places[r.Hash], kept = len(kept), append(kept, r)
		} else if r.Object != nil && r.Copies < kept[at].Copies {
			kept[at].originals = append(kept[at].originals, r.Object)
		}
	}
	return kept
}

func (h *History) originalsToDelete() (writes []Write) {
	for _, r := range h.revisions {
		for _, object := range r.originals {
			writes = append(writes, Write{Hash: r.Hash, Step: reconcilekit.Step{Verb: reconcilekit.Delete, Object: object, Message: "a copy has taken its place"}})
		}
	}
	return writes
}
