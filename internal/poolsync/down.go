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
// other pools are down too. One that is down alone on a proven revision keeps its turn, unless a missing
// canary keeps that from coming. So does one with the pods that it adopted, to which there is no way back.

// startDown returns those pools, unless a pause or a gate holds them.
func (s *spec) startDown(strategy rollout.Strategy, targets []target, turns []turn, seen rollout.Observed, result *rollout.Result) []rollout.Target {
	if result.Rollback != nil || result.Breached || result.Progress.Pending == 0 {
		return nil
	}
	var down []int
	for i := range targets {
		if left, isDown := s.timeToOutage(&targets[i], seen.Now); isDown && left > 0 {
			turns[i].recheck = min(cmp.Or(turns[i].recheck, left), left)
		} else if isDown {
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
