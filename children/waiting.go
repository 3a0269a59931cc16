package children

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilekit/reconcilekit/children/internal/kinds"
)

// holdBack returns the write, if one is needed, that keeps a child as it was last written while its change waits.
func (s *scope) holdBack(w *wanted, live *member) (next *write) {
	switch was := w.asItWas(live); {
	case was == nil && live == nil && w.isUnchanged():
		next = s.createCounted(w)
	case was == nil, w.isFrozen():
		return s.remark(w, live) // A new retention must not wait: the owner could be deleted meanwhile.
	case live == nil:
		next = s.createCounted(was)
	default:
		if w.undoesTo != nil {
			was.content, was.parts = withSpec(was.content, "template", w.undoesTo), live.stamp.Outgoing.Parts
			was.fields = w.schema().Fields(was.content)
		}
		if w.scalesTo > 0 {
			was.content, was.autoscaler = withSpec(was.content, "replicas", w.scalesTo), nil
			was.fields = was.fields.With(w.schema().Fields(withSpec(map[string]any{}, "replicas", w.scalesTo)))
		}
		if isPaused(w.id, w.content) { // its sources wait for that very pause
			was.content = withSpec(was.content, "paused", true)
			was.fields = was.fields.With(w.schema().Fields(withSpec(map[string]any{}, "paused", true)))
		}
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

// whileHeld is the state of a child whose change waits. It says what holdBack cannot do for it.
func whileHeld(w *wanted, live *member, awaited *wanted, states []state) state {
	st := waiting(ReasonDependency, "it waits for %s", awaited.id)
	if awaited == w.waitsForPaused {
		st.message += ", whose rollout is paused"
	}
	remedy := fmt.Sprintf("restore it from a backup, or it is made as it is wanted now once %s is ready", awaited.id)
	switch was := w.asItWas(live); {
	case w.holds != nil:
		st.message += ", since the pods that would be replaced may be the last that hold it"
	case runsOnce(w.id):
	case w.restored && live == nil:
		st.message = "the owner was restored in the middle of a change, and old pods may need it as the backup has it: " + remedy
	case was == nil && live == nil && w.note.UID != "" && !w.isUnchanged():
		st = failing(ReasonLost, "it was deleted, and no copy that can be trusted says what it held: "+remedy)
	case w.lacksRights(live):
		st = failing(ReasonLost, "it lacks a right that only a stamp says it had, and a stamp can be forged: "+remedy)
	case was == nil && live != nil:
		st.message += ", and until then an edit to it is not put back"
	}
	if live != nil && len(w.sources) > 0 && !runsOnce(w.id) && w.holds == nil {
		st.message += w.configurationWarning(live, w.partsInForce(states))
	}
	if w.changesCount(live) {
		if why := w.whyCountWaits(live, states); why != "" {
			st.message += "; its replicas wait too, since " + why
		}
	}
	if w.changeRefusal != nil {
		st = *w.changeRefusal
	}
	st.held = true
	return st
}

// configurationWarning ends the message of a workload whose change is not written, if that of its sources is.
func (w *wanted) configurationWarning(live *member, stored digestParts) string {
	if live == nil || runsOnce(w.id) || !w.readsOtherData(live, stored) {
		return ""
	}
	return ", while a pod that is replaced gets the new configuration: to avoid that, give each version of it a name of its own"
}

// isUnchanged reports whether a child that comes after another is wanted as it was last written.
func (w *wanted) isUnchanged() bool {
	return w.note.Want != "" && w.note.Want == wantHash(w) && !runsOnce(w.id)
}

// lacksPlace reports whether w cannot be created at all, since awaited is its Namespace or CRD and is not there.
func lacksPlace(w, awaited *wanted, inv inventory) bool {
	isPlace := awaited.id.kind == kinds.Namespace && awaited.id.key.Name == w.id.key.Namespace || awaited.id.kind == kinds.CRD && w.definedInList()
	place := inv[awaited.id]
	return isPlace && (place == nil || place.terminating() || !judge(awaited, place.content).open)
}

// heldByRefusals is holdBack for the children whose own change the server has just refused, and those after them.
// It adds these to refused, their seals to noted, for which the next pass hands out copies, and their states.
func (s *scope) heldByRefusals(d decision, states []state, refused, written map[id]bool, noted notes) (writes []*write) {
	allowance := newAllowance(d.list)
	allowance.Take(len(written))
	for _, w := range d.list {
		live, reason := d.inventory[w.id], d.states[w.index].reason
		after := slices.Concat(w.after, gatesFor(w, d.inventory))
		follows := slices.IndexFunc(after, func(earlier *wanted) bool { return refused[earlier.id] })
		refused[w.id] = refused[w.id] || follows >= 0
		switch {
		case !refused[w.id] || written[w.id] || d.states[w.index].current != nil:
		case reason != ReasonPending && reason != ReasonDependency, live != nil && live.tie != ours, w.unserved != nil:
		case live == nil && follows >= 0 && lacksPlace(w, after[follows], d.inventory):
		case live == nil && follows < 0 && (w.Recreate || w.isUnchanged()): // it would be deleted again, or refused again
		default:
			if n := noted[w.key]; w.canBeCopied() {
				n.Seal = sealOf(s.homeOf(w), w.key, *w.last)
				noted[w.key] = n
			}
			if n := noted[w.key]; w.key != "" && spentToNote(w, live) != nil {
				n.Spent = w.spent
				noted[w.key] = n
			}
			if follows >= 0 {
				st := whileHeld(w, live, after[follows], states)
				st.inForce = states[w.index].inForce
				states[w.index] = st
			}
			if next := s.holdBack(w.scalingMeanwhile(live, states), live); next != nil && !next.cosmetic && allowance.Take(1) {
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
	m := &member{object: &unstructured.Unstructured{}, id: w.id, kind: w.kind, tie: ours}
	m.stamp.Want, m.stamp.Fields = hashOf(content), w.schema().Fields(content)
	if isBinding(w.id.kind) {
		// Its role is not one that it may be given again, and needs no keeping: a missing binding grants nothing.
		content["roleRef"] = w.content["roleRef"]
	}
	if m.content, _ = withKnownRights(content, w, nil); m.content == nil {
		return nil
	}
	return m
}
