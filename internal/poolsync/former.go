package poolsync

import (
	"cmp"

	"github.com/reconcilekit/reconcilekit/rollout"
)

// A revision may finish its rollout and fail later. The one before it then has to prove itself
// again, but not to a pool that is down on the later one: that has nothing to lose, and would wait
// out every other pool's soak. Nor does it wait for a canary that is missing.

// formerOf returns [record.former] for a record of the version next.
func formerOf(t *target, turn turn, next version) string {
	if turn.goodEverywhere && turn.lastGood != (version{}) && turn.lastGood != next {
		return turn.lastGood.String()
	}
	if r := t.recordOf(nil); r != nil {
		return r.former
	}
	return ""
}

// offerFormer makes a revert of the update of each pool that is down, and is to have its former version.
func (s *spec) offerFormer(targets []target, turns []turn, seen *rollout.Observed) {
	if s.Rollout.Abort || seen.Rollback != nil {
		return
	}
	for i := range targets {
		t, status := &targets[i], &seen.Statuses[i]
		m := t.serving()
		if !turns[i].held || m == nil || !s.wantsFormer(t) || m.health.AvailableReplicas > 0 || status.State == rollout.Succeeded || status.Since.IsZero() {
			continue
		}
		if left := status.Since.Add(outage).Sub(seen.Now); left > 0 {
			turns[i].recheck = min(cmp.Or(turns[i].recheck, left), left)
		} else {
			status.LastGood = status.WantRevision
		}
	}
}

// wantsFormer reports whether the spec asks for the pool's former version.
func (s *spec) wantsFormer(t *target) bool {
	r := t.recordOf(nil)
	return r != nil && r.former != "" && s.nameOf(parseVersion(r.former)) == t.revision
}

// awaitsRevert reports whether pools wait for their turn, and all for their last good or their former version.
// One that has joined since has no former version, and goes with the others.
func (s *spec) awaitsRevert(targets []target, turns []turn) (awaits bool) {
	anyFormer, anyJoined := false, false
	for i := range targets {
		t := &targets[i]
		isFormer := s.wantsFormer(t)
		anyFormer, awaits = anyFormer || isFormer, awaits || turns[i].held
		if !turns[i].held || isFormer || s.nameOf(turns[i].lastGood) == t.revision {
			continue
		}
		if r := t.recordOf(nil); r != nil && r.former != "" {
			return false
		}
		anyJoined = true
	}
	return awaits && (anyFormer || !anyJoined)
}

// excuseInRevert keeps a pool that fails on either version from halting or undoing a revert, if it lacked
// pods before its turn, or had no turn, and has lost none since. awaited is [spec.awaitsRevert].
func (s *spec) excuseInRevert(targets []target, turns []turn, seen *rollout.Observed, awaited bool) {
	if s.Rollout.Abort || seen.Rollback != nil {
		return
	}
	for i := range targets {
		t, status := &targets[i], &seen.Statuses[i]
		m, isFormer := t.serving(), s.wantsFormer(t)
		r := t.recordOf(m)
		if m == nil || r == nil || status.Revision != t.revision || status.Judgement.Verdict == rollout.Fail || !isFormer && (!awaited || status.LastGood != t.revision) {
			continue
		}
		hadNoTurn := !isFormer && r.proven && r.before == before{}
		if !hadNoTurn && !m.isShortAsBefore(r) || !s.isOverdue(status, &turns[i], seen.Now) {
			continue
		}
		if status.Ailing = true; awaited {
			status.State = rollout.Skip
		}
	}
}
