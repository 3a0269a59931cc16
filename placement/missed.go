package placement

import (
	"time"

	"github.com/reconcilekit/reconcilekit/internal/catchup"
	"github.com/reconcilekit/reconcilekit/rollout"
)

// A cluster that was away while a rollout finished is behind. Package catchup says how it
// gets the revision that it missed.

// noteMissed sets c.missed, or c.Refused once c has failed on that.
func (s *scope) noteMissed(c *cluster, last record, templates map[string][]byte) {
	if c.Behind == "" || c.Refused == last.Good || c.want.digest == "" || c.passed.digest != "" {
		return
	}
	missed := s.renderer.render(c.name, last.Good, templates[last.Good])
	if missed.digest == "" || missed.digest == c.Good || c.isEmptiedBy(missed) {
		return
	}
	switch {
	case c.Digest == missed.digest && s.trialOf(c).Standing() == catchup.Refused:
		c.Refused = last.Good
	case s.revision != last.Good:
		c.missed = missed
	}
}

func (c *cluster) isOnMissed() bool { return c.isServed() && c.Digest == c.missed.digest }

func (s *scope) trialOf(c *cluster) catchup.Trial {
	hasLasted := func(state rollout.State, d time.Duration) bool {
		return c.State == state && !c.Since.IsZero() && s.now.Sub(c.Since) >= d
	}
	return catchup.Trial{
		Passed: hasLasted(rollout.Succeeded, s.soak()), Ailing: c.Ailing,
		Failed: hasLasted(rollout.Progressing, s.probation()) || c.State == rollout.Failed || c.Judgement.Verdict == rollout.Fail,
	}
}

// nextToCatchUp returns the cluster that is to get the revision that it missed now, or nil.
func (s *scope) nextToCatchUp(clusters []cluster, last record, m membership, r rollout.Result, since hindsights) *cluster {
	if r.Rollback == nil || m.noDecisions {
		return nil
	}
	standing := func(c cluster) catchup.Standing {
		switch {
		case c.Behind != "" && c.Refused == last.Good:
			return catchup.Refused
		case c.missed.digest == "", c.lost, m.unsettled[c.name].missing:
			return catchup.Apart
		case !c.isOnMissed() && since.fleet.mayBeMended && since.isBadFor(&c):
			return catchup.Apart
		case !c.isOnMissed():
			return catchup.Due
		}
		return s.trialOf(&c).Standing()
	}
	if next := catchup.Next(clusters, standing, s.Strategy.Paused); next >= 0 {
		return &clusters[next]
	}
	return nil
}
