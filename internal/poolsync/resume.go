package poolsync

import (
	"github.com/reconcilekit/reconcilekit/internal/catchup"
	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/rollout"
)

// A new revision may wait at a gate for days. So a pool that an earlier rollback or revert had yet
// to reach still returns, if it is down. One that serves is spared the restart, and waits for its turn.

// withdrawnOf returns the pool's version if a rollback or a revert was to take it off that, or the zero one.
func (s *spec) withdrawnOf(t *target, turn *turn, status *rollout.Status, rollsBack bool) version {
	r := t.recordOf(t.serving())
	switch {
	case r == nil || !r.isUnproven():
	case rollsBack && status.LastGood != "" && status.LastGood != status.Revision && status.LastGood != status.WantRevision,
		s.nameOf(turn.lastGood) == t.revision,
		r.withdrawn && (rollsBack || s.nameOf(r.version()) != t.revision):
		return r.version()
	}
	return version{}
}

// isWithdrawn is the like for a vacant pool.
func (s *spec) isWithdrawn(a *absentee, rollsBack bool) bool {
	return a.isUnproven() && (rollsBack && a.passed != a.version().String() || !s.isOutdated(a, parseVersion(a.good)) ||
		a.withdrawn && s.isOutdated(a, a.version()))
}

// resumeReturns sends each held pool that is down to the last good revision: the one that it missed, or else its own.
func (s *spec) resumeReturns(inv *inventory, targets []target, turns []turn, seen *rollout.Observed, rollsBack bool) {
	for i := range targets {
		t, turn := &targets[i], &turns[i]
		turn.withdrawn = s.withdrawnOf(t, turn, &seen.Statuses[i], rollsBack)
		isBehind := turn.standing == catchup.Due && !rollsBack
		if !isBehind && turn.withdrawn == (version{}) || !turn.held || turn.goesBack || turn.doubted != "" || s.Rollout.Paused ||
			t.finding.state == pool.Failed || s.nameOf(turn.lastGood) == t.revision || !s.isInOutage(t, turn, seen.Now) {
			continue
		}
		if turn.passed == turn.withdrawn {
			turn.stopsAtPassed = false
		}
		turn.catchesUp = isBehind
		turn.goesBack = isBehind || s.goodWorkload(inv, t, turn.wayBack()) != nil
	}
}
