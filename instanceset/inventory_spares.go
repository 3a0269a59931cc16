package instanceset

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/history"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/ordinals"
)

// spare returns the copy of a revision that one of an instance's PVCs holds.
func (m *member) spare() (s history.Spare, held bool) {
	for i := 0; i < len(m.pvcs) && !held; i++ {
		s = history.SpareOn(&m.pvcs[i].ObjectMeta)
		held = s != history.Spare{}
	}
	return s, held
}

// useSparesOfLeavers is useSpares for instances that are not wanted, and may still have a vote.
func (inv *inventory) useSparesOfLeavers() (unstored int) {
	for _, m := range inv.unwanted() {
		if s, held := m.spare(); held && inv.scope.opts.Membership.does(Leave) && m.pod == nil && m.current == "" && !m.takenToHaveLeft() {
			if unstored += count(inv.history.AddSpare(s)); inv.history.Load(s.Hash()) != nil {
				m.current, m.departed = s.Hash(), true
				m.templateName, _ = inv.scope.keys.templateOf(m.pvcs[0].Labels)
			}
		}
	}
	return unstored
}

// useSpares finds the revisions of instances that no pod and no revision tells of, as when the
// owner is made anew in the middle of an update. It returns how many are to be stored, and which each spare names.
func (inv *inventory) useSpares() (unstored int, said map[*member]string) {
	if all(inv.wanted, func(m *member) bool { return !m.unplaced() && (!m.outdated() || inv.history.Stored(m.current) != nil) }) {
		return 0, nil
	}
	var spares []history.Spare
	said = map[*member]string{}
	note := func(m *member, s history.Spare) {
		if m.unplaced() && said[m] == "" || m.current == s.Hash() && inv.history.Stored(m.current) == nil {
			said[m], unstored = s.Hash(), unstored+count(inv.history.AddSpare(s))
			m.resumes = m.rendered != nil && s == s.Against(m.rendered.Blueprint)
		}
	}
	for _, m := range inv.members {
		if s, held := m.spare(); held {
			if spares = append(spares, s); m.wanted() {
				note(m, s)
			}
		}
	}
	// What an instance's own PVC says counts for more than these lists.
	var moved ordinals.List
	spares = slices.Compact(spares)
	for _, s := range spares {
		moved = append(moved, s.Moved()...)
	}
	for _, m := range inv.wantedAmong(moved) {
		if m.unplaced() && said[m] == "" {
			m.current = m.target
		}
	}
	for _, s := range spares {
		for _, m := range inv.wantedAmong(s.Others()) {
			note(m, s)
		}
	}
	for m, hash := range said {
		if inv.history.Load(hash) != nil {
			m.current = hash
		}
	}
	return unstored, said
}

// recallReverts restores the order that tells a revert from an update, which is lost with the
// revisions. What an instance was let through to is newer than the spare that lists it.
func (inv *inventory) recallReverts(p *policy) {
	if p.canary == unlimited || !slices.ContainsFunc(inv.wanted, (*member).outdated) {
		return
	}
	moved := map[string]ordinals.List{}
	for _, m := range inv.wanted {
		if s, held := m.spare(); held && s.Hash() == m.target && m.current == m.target {
			moved[m.target] = append(moved[m.target], s.Moved()...)
		}
	}
	kept, returnedTo := inv.listedAsKept(), sets.New[int64]()
	for m, hash := range kept {
		if hash == m.target && m.current == m.target {
			returnedTo.Insert(inv.history.Number(hash))
		}
	}
	for _, m := range inv.wanted {
		if kept[m] == "" && m.outdated() && returnedTo.Has(inv.history.Number(m.target)) {
			moved[m.target] = moved[m.target].With(m.template.name, m.ordinal)
		}
	}
	for target, list := range moved {
		for _, m := range inv.wantedAmong(list) {
			if m.outdated() && m.target == target {
				inv.history.PutAfter(target, m.current, m.standIn)
			}
		}
	}
}

// wantedAmong merges the entries first, so that a mangled list names no instance twice.
func (inv *inventory) wantedAmong(list ordinals.List) (members []*member) {
	for _, entry := range list.Without(nil) {
		members = append(members, inv.wantedIn(entry)...)
	}
	return members
}
