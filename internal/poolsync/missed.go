package poolsync

import (
	"cmp"
	"slices"
	"time"

	"github.com/reconcilekit/reconcilekit/internal/catchup"
	"github.com/reconcilekit/reconcilekit/rollout"
)

// A pool that was vacant while a rollout finished has an older way back than the others.
// Package catchup says how it gets the revision that it missed.

// absence is what a pool's record keeps of that.
type absence struct {
	// leftOn is the [version] that the pool had meanwhile, until it has passed another.
	leftOn string
	// refused is the version that it missed, if it has failed on that.
	refused string
}

// catchUp is where a pool stands with the version that it missed.
type catchUp struct {
	absence
	standing catchup.Standing
	// due is that version, if the pool has yet to get it.
	due version
}

// offerMissed sets [turn.catchUp], and keeps a rollback from taking a pool off what it is trying.
func (s *spec) offerMissed(inv *inventory, targets []target, turns []turn, seen *rollout.Observed) {
	for i := range targets {
		t, turn, status := &targets[i], &turns[i], &seen.Statuses[i]
		r, m := t.recordOf(nil), t.serving()
		if r == nil || r.leftOn == "" || !slices.Contains([]string{"", r.passed, r.leftOn}, turn.passed.String()) {
			continue
		}
		if turn.absence = r.absence; m == nil || m.keepsPods() || status.LastGood == "" {
			continue
		}
		missed, earlier := version{s.Template.Kind.GroupVersionKind.Kind, t.revision}, inv.renderEarlier(t.Pool, "")
		if earlier != nil {
			missed = earlier.version()
		}
		p := t.progressOf(m, s.soak(), seen.Now)
		left := s.trialLeft(p, seen.Now)
		trial := catchup.Trial{Passed: left <= 0, Failed: s.hasFailed(&record{progress: p, judgement: r.judgement}, seen.Now), Ailing: turn.ailing}
		switch {
		case r.refused == missed.String():
			turn.standing = catchup.Refused
		case m.version() != missed:
			if earlier != nil && earlier.kind == m.kind {
				turn.standing, turn.due = catchup.Due, missed
			}
		case trial.Standing() == catchup.Refused:
			turn.standing, turn.refused = catchup.Refused, missed.String()
		case earlier != nil && (status.Revision != status.WantRevision || seen.Rollback != nil || s.Rollout.Abort):
			if turn.standing = trial.Standing(); turn.standing == catchup.Trying {
				turn.recheck = min(cmp.Or(turn.recheck, left), left)
			}
			if status.LastGood != status.WantRevision {
				status.LastGood = status.Revision
			}
		}
	}
}

// trialLeft returns how long it is at most until a pool has passed or failed.
func (s *spec) trialLeft(p progress, now time.Time) time.Duration {
	period := s.soak()
	if p.unfinished() {
		period = s.patience()
	}
	if left := cmp.Or(p.since, now).Add(period).Sub(now); left > 0 || !p.unfinished() {
		return left
	}
	return period // it is growing
}

// giveMissed starts the next of those pools, during a rollback.
func (s *spec) giveMissed(turns []turn) {
	if next := catchup.Next(turns, func(t turn) catchup.Standing { return t.standing }, s.Rollout.Paused); next >= 0 {
		turns[next].goesBack, turns[next].catchesUp = true, true
	}
}
