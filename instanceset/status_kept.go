package instanceset

import (
	"maps"
	"slices"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/ordinals"
	"github.com/reconcilekit/reconcilekit/internal/limits"
)

// keptRoom bounds status.keptRevisions, in bytes.
const keptRoom = 64 << 10

// stateless reports whether a wanted instance has no PVC that could hold a spare.
func (m *member) stateless() bool { return len(m.template.plain.Volumes) == 0 }

// keptRevisions lists the stateless instances that the canary limit keeps back. Until a revert is over
// it goes on listing them, since that alone tells it from an update. A set that rests without pods lists all.
func (inv *inventory) keptRevisions(p *policy, t targets) map[string]string {
	if last := inv.scope.set.Status.KeptRevisions; len(inv.wanted) == 0 && len(last) > 0 && p.limitsCanary(limits.Instances) {
		return maps.Clone(last)
	}
	var listed []*member
	switch {
	case len(inv.wanted) == 0:
		listed = filter(inv.members, func(m *member) bool { return m.current != "" })
		if !p.limitsCanary(len(listed)) || slices.ContainsFunc(listed, func(m *member) bool { _, held := m.spare(); return held }) {
			return nil
		}
	case p.stop && !slices.ContainsFunc(inv.wanted, (*member).outdated):
		listed = filter(inv.wanted, func(m *member) bool { return m.current != "" })
	case p.canary != unlimited:
		reverting := slices.ContainsFunc(inv.wanted, inv.rollsBack)
		listed = filter(inv.wanted, func(m *member) bool {
			return (m.stateless() || t.stranded(m)) && m.outdated() && !t.of[m.index].admitted || m.stateless() && reverting && m.current == m.target
		})
	}
	lists := map[string]ordinals.List{}
	for _, m := range listed {
		lists[m.current] = lists[m.current].With(m.templateName, m.ordinal)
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
