package poolsync

import (
	"slices"
	"time"

	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/rollout"
)

// offerRollback tells the rollout of a rollback that is stored, and leaves a pool a last
// good revision to go back to only if that can be had.
func (s *spec) offerRollback(inv *inventory, targets []target, turns []turn, seen *rollout.Observed) {
	if !s.Rollout.RollbackOnFailure && !s.Rollout.Abort {
		return
	}
	if stored := s.standingRollback(&inv.history, targets); stored != nil {
		seen.Rollback = &rollout.Rollback{Revision: seen.Revision, Message: stored.Annotations[causeKey]}
	}
	proven := slices.ContainsFunc(turns, func(t turn) bool { return t.lastGood != version{} })
	for i := range targets {
		t, status := &targets[i], &seen.Statuses[i]
		switch {
		case t.finding.state == pool.Failed:
		// A return to either of the two is judged by the last good revision.
		case t.recordWith(turns[i].passed) != nil && s.nameOf(turns[i].passed) != status.WantRevision && status.LastGood != status.WantRevision:
			turns[i].stopsAtPassed, status.LastGood = true, s.nameOf(turns[i].passed)
		// A pool that joined too late to succeed goes back to what the others had, unless it still has the pods that it adopted.
		case status.LastGood == "" && proven && t.serving() != nil && !t.serving().keepsPods():
			if w := inv.renderEarlier(t.Pool, ""); w != nil && s.nameOf(w.version()) != status.WantRevision {
				turns[i].lastGood, status.LastGood = w.version(), s.nameOf(w.version())
			}
		case status.LastGood == "", status.LastGood == status.Revision, status.LastGood == status.WantRevision:
		case t.recordWith(turns[i].lastGood) == nil && s.goodWorkload(inv, t, turns[i].lastGood) == nil:
			status.LastGood = ""
		}
	}
}

// goodWorkload returns what the pool had on the version good, or nil if that is lost.
func (s *spec) goodWorkload(inv *inventory, t *target, good version) *wanted {
	if w := s.decode(t.recordWith(good)); w != nil {
		return w
	}
	if w := inv.renderEarlier(t.Pool, ""); w != nil && w.version() == good {
		return w
	}
	return nil
}

// wayBack returns the last good workload of a pool that is rolled back, and the member to
// write it to. That is nil if the rollout changed the kind, and the old workload has gone.
func (s *spec) wayBack(inv *inventory, t *target, good version) (m *member, _ *wanted) {
	w := s.goodWorkload(inv, t, good)
	if w == nil {
		return t.serving(), s.heldOn(inv, t, turn{})
	}
	if w.kind == s.Template.Kind {
		m = t.current
	} else if i := slices.IndexFunc(t.others, func(m *member) bool { return m.kind == w.kind && !m.terminating() }); i >= 0 {
		m = t.others[i]
	}
	if m != nil || t.recordWith(good) == nil {
		w = s.withSelector(inv, t, m, w)
	}
	return m, w.withReplicas(t.wantReplicas).withSizes(t.wantSizes)
}

// retireSuccessor deletes the workload of a new kind that was rolled back, once the old kind serves again.
func retireSuccessor(g gate, t *target, turn turn) []intent {
	if !turn.goesBack || t.current == nil || t.current == g.kept || t.current.orphan {
		return nil
	}
	g.held = false
	return []intent{g.delete(kindChanged, t.current.obj, t.current, "the change of kind is rolled back")}
}

// saveGood records the workload that an update is about to replace, if it is the last good one
// and has no record: a strategy may arrive together with the edit that it is to roll back, or
// the server may have refused that record so far.
func (s *spec) saveGood(inv *inventory, t *target, turn turn, now time.Time) []intent {
	m := t.serving()
	if m == nil || turn.held || !turn.servedWell(m.version()) || s.nameOf(m.version()) == t.revision {
		return nil
	}
	// If the server refuses, the update waits. That is worth it only for a pool that has something to lose.
	if len(t.records) > 0 && (!t.records[0].noted || t.recordWith(m.version()) != nil || !s.Rollout.RollbackOnFailure || !m.hasAvailablePod()) {
		return nil
	}
	w := s.heldOn(inv, t, turn)
	r := record{kind: m.version().kind, revision: w.revision, label: w.label, inputs: w.inputs, copied: w.copied, progress: t.progressOf(m, s.soak(), now)}
	return []intent{s.createRecord(inv, t, w, s.recordName(t.Name, &r), 0, &r)}
}
