package poolsync

import (
	"cmp"

	"github.com/reconcilekit/reconcilekit/rollout"
)

// A revision may finish its rollout and fail later. The one before it then has to prove itself
// again, but not to a pool that is down on the later one: that has nothing to lose, and would wait
// out every other pool's soak.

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
		m, r := t.serving(), t.recordOf(nil)
		if !turns[i].held || m == nil || r == nil || r.former == "" || s.nameOf(parseVersion(r.former)) != status.WantRevision ||
			m.health.AvailableReplicas > 0 || status.State == rollout.Succeeded || status.Since.IsZero() {
			continue
		}
		if left := status.Since.Add(outage).Sub(seen.Now); left > 0 {
			turns[i].recheck = min(cmp.Or(turns[i].recheck, left), left)
		} else {
			status.LastGood = status.WantRevision
		}
	}
}
