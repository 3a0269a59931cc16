package children

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilekit/reconcilekit/children/internal/kinds"
)

// holdBack returns the write, if one is needed, that keeps a child as it was last written while its change waits.
func (s *scope) holdBack(w *wanted, live *member) (next *write) {
	switch was := w.asItWas(live); {
	case was == nil && live == nil && w.isUnchanged():
		next = s.createCounted(w)
	case was == nil:
		return s.remark(w, live) // A new retention must not wait: the owner could be deleted meanwhile.
	case live == nil:
		next = s.createCounted(was)
	default:
		next = s.update(was, live)
	}
	if next == nil {
		return nil
	}
	next.complete, next.interim = false, true
	if live == nil {
		next.Message, next.Disruptive = "it was deleted, and is made again as it was while it waits", true
	}
	return next
}

// isUnchanged reports whether a child that comes after another is wanted as it was last written.
func (w *wanted) isUnchanged() bool {
	return w.note.Want != "" && w.note.Want == wantHash(w) && !runsOnce(w.id)
}

// isPlaceFor reports whether w cannot be created at all until awaited is there.
func isPlaceFor(awaited, w *wanted) bool {
	return awaited.id.kind == kinds.Namespace && awaited.id.key.Name == w.id.key.Namespace || awaited.id.kind == kinds.CRD && w.definedInList()
}

// heldByRefusals is holdBack for the children whose own change the server has just refused, and those after them.
// It adds these to refused, and their seals to noted, for which the next pass hands out copies.
func (s *scope) heldByRefusals(d decision, refused, written map[id]bool, noted notes) (writes []*write) {
	allowance := newAllowance()
	allowance.Take(len(written))
	for _, w := range d.list {
		live, reason := d.inventory[w.id], d.states[w.index].reason
		follows := slices.IndexFunc(w.after, func(earlier *wanted) bool { return refused[earlier.id] })
		refused[w.id] = refused[w.id] || follows >= 0
		switch {
		case !refused[w.id] || written[w.id] || d.states[w.index].current != nil:
		case reason != ReasonPending && reason != ReasonDependency, live != nil && live.tie != ours:
		case live == nil && follows >= 0 && isPlaceFor(w.after[follows], w):
		case live == nil && follows < 0 && (w.Recreate || w.isUnchanged()): // it would be deleted again, or refused again
		default:
			if n := noted[w.key]; w.canBeCopied() {
				n.Seal = sealOf(s.homeOf(w), w.key, *w.last)
				noted[w.key] = n
			}
			if next := s.holdBack(w, live); next != nil && !next.cosmetic && allowance.Take(1) {
				writes = append(writes, next)
			}
		}
	}
	return writes
}

// lastSeen stands in for a deleted child as it was last written, without a status. It is nil if there is no copy.
func (w *wanted) lastSeen() *member {
	content := w.last.content()
	if content == nil {
		return nil
	}
	m := &member{object: &unstructured.Unstructured{}, id: w.id, kind: w.kind, content: content, tie: ours}
	m.stamp.Want, m.stamp.Fields = hashOf(content), w.schema().Fields(content)
	if isBinding(w.id.kind) {
		// Its role is not one that it may be given again, and needs no keeping: a missing binding grants nothing.
		content["roleRef"] = w.content["roleRef"]
	}
	if grantsMore(content, w, nil) {
		return nil
	}
	return m
}
