package poolsync

import (
	"cmp"
	"slices"
	"time"

	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/rollout"
)

// A pool with no available pod has nothing to lose by an update, which may be the fix for it. So it
// waits for no other pool, if its revision is the likely cause: that has yet to prove itself, or
// other pools are down too. One that is down alone on a proven revision waits for the canary, unless that
// is missing. One with the pods that it adopted keeps its turn, since there is no way back to those.

// startDown returns those pools, unless a pause or a gate holds them.
func (s *spec) startDown(strategy rollout.Strategy, targets []target, turns []turn, seen rollout.Observed, result *rollout.Result) []rollout.Target {
	if result.Rollback != nil || result.Breached || result.Progress.Pending == 0 {
		return nil
	}
	var down []int
	for i := range targets {
		if s.isInOutage(&targets[i], &turns[i], seen.Now) {
			down = append(down, i)
		}
	}
	if len(down) == 0 {
		return nil
	}
	strategy, lacksCanary := s.withoutMissingCanaries(strategy, &seen)
	keepsTurn := len(down) == 1 && !lacksCanary
	down = slices.DeleteFunc(down, func(i int) bool {
		turn, m := &turns[i], targets[i].serving()
		return !turn.held || turn.doubted != "" || turn.restored != version{} || m.keepsPods() || keepsTurn && turn.lastGood == m.version()
	})
	if len(down) == 0 {
		return nil
	}
	// The rollout is asked what it would start if all other pools had passed, and concurrency had no limit.
	seen.Statuses, seen.Evidence = slices.Clone(seen.Statuses), nil
	for i := range seen.Statuses {
		status := &seen.Statuses[i]
		if _, isDown := slices.BinarySearch(down, i); isDown {
			status.State = rollout.TimeOut
		} else if targets[i].finding.state != pool.Failed {
			status.State, status.Revision, status.Since = rollout.Succeeded, status.WantRevision, seen.Now.Add(-s.soak())
		}
		status.Judgement = rollout.Judgement{}
	}
	switch strategy.Type {
	case rollout.Progressive:
		strategy.Progressive.MaxConcurrency = nil
	case rollout.ProgressivePerGroup:
		strategy.ProgressivePerGroup.MaxConcurrency = nil
	}
	unhindered, _ := rollout.Decide(strategy, seen) // nothing starts after an error, and the first decision has reported it
	return unhindered.Start
}

// withOutages returns seen with the held pools that are down as failed, so that they follow the canary and wait for
// no healthy group. A workload that has once been rolled out reports no failure. With no canary it takes a deadline.
func (s *spec) withOutages(strategy rollout.Strategy, targets []target, turns []turn, seen rollout.Observed) rollout.Observed {
	if strategy.Abort || seen.Rollback != nil {
		return seen
	}
	isCopy := false
	for i := range targets {
		t, turn, status := &targets[i], &turns[i], &seen.Statuses[i]
		if status.Revision == status.WantRevision || status.State != rollout.Progressing || !s.isInOutage(t, turn, seen.Now) ||
			t.serving().keepsPods() || turn.lastGood != t.serving().version() {
			continue
		}
		if strategy.Type == rollout.ProgressivePerGroup || s.isOverdue(status, turn, seen.Now) {
			if !isCopy {
				seen.Statuses, isCopy = slices.Clone(seen.Statuses), true
			}
			seen.Statuses[i].State = rollout.Failed
		}
	}
	return seen
}

// isInOutage reports whether the pool is down, and not just starting. If time alone will make it so, turn is rechecked then.
func (s *spec) isInOutage(t *target, turn *turn, now time.Time) bool {
	left, isDown := s.timeToOutage(t, now)
	if isDown && left > 0 {
		turn.recheck = min(cmp.Or(turn.recheck, left), left)
	}
	return isDown && left <= 0
}

// timeToOutage reports whether the pool is down, and how much longer it may only be starting or restarting.
func (s *spec) timeToOutage(t *target, now time.Time) (left time.Duration, isDown bool) {
	m := t.serving()
	if m == nil || !m.isDown() {
		return 0, false
	}
	p, patience := t.progressOf(m, s.soak(), now), s.patience()
	if p.proven || p.state == rollout.Failed {
		patience = min(patience, outage)
	}
	return cmp.Or(p.since, now).Add(patience).Sub(now), p.unfinished()
}
