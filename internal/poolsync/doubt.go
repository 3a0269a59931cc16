package poolsync

import (
	"slices"
	"time"

	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/rollout"
)

// A pool that fails with no pod left may have gone down by itself, and its status looks the same
// either way. So it goes back alone, while the rollout halts. The revision is rolled back only if
// that mends the pool within a deadline.

// doubt is what a pool's record keeps of that.
type doubt struct {
	// doubted is the revision that it failed on, or "". It is stored before the pool goes back.
	doubted string
	// acquitted says that the pool has stayed down for a deadline after going back, or has lost its Nodes.
	acquitted bool
	// wasDown says that it has had no available pod since before it got that revision.
	wasDown bool
	// oldDown says that its pods of earlier revisions are all down too, or were when it failed.
	oldDown bool
}

// isDown reports whether m lacks all its pods. It does so too if overflow has left it none to ask for.
func (m *member) isDown() bool {
	return !m.hasAvailablePod() && (m.health.Replicas > 0 || m.stamp.shortage.short)
}

func (m *member) hasAvailablePod() bool { return m.health.AvailableReplicas > 0 }

// decideInDoubt calls decide so that a pool in doubt counts as failed, but causes no rollback.
func (s *spec) decideInDoubt(targets []target, turns []turn, seen rollout.Observed, decide func(rollout.Observed) (rollout.Result, error)) (rollout.Result, error) {
	var earlier, open []int
	mayRollBack := s.Rollout.RollbackOnFailure && !s.Rollout.Abort && seen.Rollback == nil
	for i := range targets {
		t, status := &targets[i], &seen.Statuses[i]
		if status.LastGood == "" || status.LastGood == status.WantRevision {
			continue
		}
		turns[i].doubt = s.doubtOf(t, turns[i], seen.Now)
		switch m := t.serving(); {
		case !mayRollBack:
			turns[i].doubted, turns[i].acquitted = "", false
		case turns[i].doubted != "":
			if earlier = append(earlier, i); (m == nil || !m.hasAvailablePod()) && !s.cannotGoBack(t, status, seen.Now) {
				open = append(open, i)
			}
		case m != nil && m.isDown() && len(t.others) == 0 && s.countsAsFailed(status, seen.Now):
			open = append(open, i)
		}
	}
	blamed := withFailures(seen, earlier, true)
	result, err := decide(blamed)
	if result.Rollback == nil && len(earlier) > 0 { // their failures are now tolerated
		for _, i := range earlier {
			turns[i].doubt = doubt{}
		}
		return decide(seen)
	}
	if result.Rollback == nil || len(open) == 0 {
		return result, err
	}
	halted, err := decide(withFailures(blamed, open, false))
	if halted.Rollback != nil {
		return result, err
	}
	for _, i := range open {
		s.holdInDoubt(&targets[i], &turns[i], seen.Now)
	}
	return halted, err
}

// cannotGoBack reports whether the server still refuses to take the pool back, a deadline after
// the one at which it failed. Nothing can then clear the revision.
func (s *spec) cannotGoBack(t *target, status *rollout.Status, now time.Time) bool {
	return s.round.stuck.Has(t.Name) && !status.Since.IsZero() && now.Sub(status.Since)/2 >= s.patience()
}

// countsAsFailed reports whether the rollout holds status against the wanted revision.
func (s *spec) countsAsFailed(status *rollout.Status, now time.Time) bool {
	deadline, err := time.ParseDuration(s.health().ProgressDeadline)
	isLate := err == nil && status.State == rollout.Progressing && !status.Since.IsZero() && now.Sub(status.Since) >= deadline
	return status.Revision == status.WantRevision && !status.Ailing && (status.State == rollout.Failed || isLate)
}

// withFailures returns seen with the pools failed on the wanted revision.
func withFailures(seen rollout.Observed, pools []int, blame bool) rollout.Observed {
	if len(pools) > 0 {
		seen.Statuses = slices.Clone(seen.Statuses)
	}
	for _, i := range pools {
		status := &seen.Statuses[i]
		status.State, status.Revision, status.Ailing, status.Judgement = rollout.TimeOut, status.WantRevision, false, rollout.Judgement{}
		if !blame {
			status.LastGood = status.WantRevision
		}
	}
	return seen
}

// doubtOf brings the stored doubt up to date.
func (s *spec) doubtOf(t *target, turn turn, now time.Time) (d doubt) {
	m, r := t.serving(), t.recordOf(nil)
	if r != nil && (r.doubted == t.revision || r.doubted == "" && s.nameOf(r.version()) == t.revision) {
		d = r.doubt
	}
	switch {
	case m == nil:
	case s.nameOf(m.version()) == t.revision:
		if r == nil || !s.hasFailed(r, now) {
			d.oldDown = m.isDown() && m.health.ObservedReplicas > m.health.UpdatedReplicas
		}
		if m.hasAvailablePod() || !m.isDown() && d.doubted == "" {
			return doubt{}
		}
	case d.doubted == "":
		return doubt{wasDown: m.isDown() && turn.servedWell(m.version()) && !t.isHarmed(turn, m.version())}
	case !m.hasAvailablePod():
		// Nothing shows that the revision did not do lasting harm, unless the pool was down before it.
		if d.acquitted = d.acquitted || s.timeToMend(t, m, now) <= 0; d.acquitted && d.wasDown {
			return doubt{}
		}
	case d.acquitted:
		return doubt{}
	}
	return d
}

// timeToMend returns what is left of the deadline of m, which has gone back.
func (s *spec) timeToMend(t *target, m *member, now time.Time) time.Duration {
	if since := t.progressOf(m, s.soak(), now).since; !since.IsZero() {
		return since.Add(s.patience()).Sub(now)
	}
	return s.patience()
}

func (s *spec) holdInDoubt(t *target, turn *turn, now time.Time) {
	isStored, m := turn.doubted != "", t.serving()
	turn.doubted = t.revision
	turn.finding = progressing(pool.ReasonRollBack, "it has failed with no pod left, and goes back alone to show whether the revision is the cause")
	switch {
	case turn.acquitted:
		turn.finding = stalled(pool.ReasonTimedOut, "it went down during the rollout, and stays down on its last good revision")
	case !isStored:
		turn.recheck = time.Second
	case m == nil:
	case s.nameOf(m.version()) != t.revision:
		turn.recheck = s.timeToMend(t, m, now)
	case !s.Rollout.Paused:
		turn.held, turn.goesBack = true, true
	}
}
