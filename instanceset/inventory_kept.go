package instanceset

import (
	"maps"
	"slices"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/ordinals"
)

// listedAsKept returns the revision that the last status has for the instances that it lists.
func (inv *inventory) listedAsKept() map[*member]string {
	kept, said := inv.scope.set.Status.KeptRevisions, map[*member]string{}
	for _, hash := range slices.Sorted(maps.Keys(kept)) {
		for _, m := range inv.wantedAmong(ordinals.Parse(kept[hash])) {
			said[m] = hash
		}
	}
	return said
}

// recallKept places the instances of which nothing is left but the name of their revision, in the status or
// in a spare that had no room for its data. That is enough to keep them from passing a canary limit.
func (inv *inventory) recallKept(p *policy, named map[*member]string) {
	said, standIns := inv.listedAsKept(), map[string]string{}
	if maps.Copy(said, named); len(said) == 0 {
		return
	}
	for _, m := range inv.wanted {
		if b := inv.history.Load(m.standIn); b != nil && !b.Customized {
			standIns[m.current] = m.standIn
		}
	}
	anyLost := false
	for m, hash := range said {
		if m.unplaced() && !m.awaitsData() && (hash == m.target || p.canary != unlimited) {
			if m.current = hash; standIns[hash] != "" {
				m.current = standIns[hash]
			}
			anyLost = anyLost || inv.lacksRevision(m)
		}
	}
	// The others have had their turn.
	for i := 0; anyLost && i < len(inv.wanted); i++ {
		if m := inv.wanted[i]; m.unplaced() && !m.awaitsData() {
			m.current = m.target
		}
	}
}

// awaitsData reports whether an instance is to have PVCs, and has none. It is new, or they are yet to be restored.
func (m *member) awaitsData() bool { return !m.stateless() && len(m.pvcs) == 0 }

// unplaced reports whether no pod and no revision says what a wanted instance ran.
func (m *member) unplaced() bool { return m.pod == nil && m.current == "" && !m.departed }

// lacksRevision reports whether an instance has no pod, and nothing to come back on but its target.
func (inv *inventory) lacksRevision(m *member) bool {
	return m.pod == nil && m.outdated() && inv.history.Load(m.current) == nil
}
