package instanceset

import (
	"maps"
	"slices"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/ordinals"
)

// keptRoom bounds status.keptRevisions, in bytes.
const keptRoom = 64 << 10

// stateless reports whether a wanted instance has no PVC that could hold a spare.
func (m *member) stateless() bool { return len(m.template.plain.Volumes) == 0 }

// keptRevisions lists the stateless instances that the canary limit keeps back. Until a revert
// is over it goes on listing them, since that alone tells it from an update.
func (inv *inventory) keptRevisions(p *policy, t targets) map[string]string {
	if len(inv.wanted) == 0 {
		return maps.Clone(inv.scope.set.Status.KeptRevisions)
	}
	if p.canary == unlimited {
		return nil
	}
	lists, reverting := map[string]ordinals.List{}, slices.ContainsFunc(inv.wanted, inv.rollsBack)
	for _, m := range inv.wanted {
		if m.stateless() && (m.outdated() && !t.of[m.index].admitted || reverting && m.current == m.target) {
			lists[m.current] = lists[m.current].With(m.template.name, m.ordinal)
		}
	}
	var kept map[string]string
	room := keptRoom
	for _, hash := range slices.Sorted(maps.Keys(lists)) {
		if text := lists[hash].AppendText(nil, max(0, room-len(hash))); len(text) > 0 {
			kept, room = overlay(kept, map[string]string{hash: string(text)}), room-len(hash)-len(text)
		}
	}
	return kept
}
