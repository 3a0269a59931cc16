package placement

import "github.com/reconcilekit/reconcilekit/rollout"

// A cluster that was away while a rollout finished is behind. A rollback gives such clusters the
// revision that they missed. They have yet to try it, so they take it one at a time, and the first
// that fails on it goes back and stops the rest.

// noteMissed sets c.missed, or c.Refused once c has failed on that.
func (s *scope) noteMissed(c *cluster, last record, templates map[string][]byte) {
	if c.Behind == "" || c.Refused == last.Good || c.want.digest == "" || c.passed.digest != "" {
		return
	}
	missed := s.renderer.render(c.name, last.Good, templates[last.Good])
	if missed.digest == "" || missed.digest == c.Good || c.isEmptiedBy(missed) {
		return
	}
	isOverdue := c.State == rollout.Progressing && !c.Since.IsZero() && s.now.Sub(c.Since) >= s.probation()
	switch hasFailed := isOverdue || c.State == rollout.Failed || c.Judgement.Verdict == rollout.Fail; {
	case c.Digest == missed.digest && hasFailed && !c.Ailing:
		c.Refused = last.Good
	case s.revision != last.Good:
		c.missed = missed
	}
}

func (c *cluster) isOnMissed() bool { return c.isServed() && c.Digest == c.missed.digest }

// nextToCatchUp returns the cluster that is to get the revision that it missed now, or nil.
func (s *scope) nextToCatchUp(clusters []cluster, last record, m membership, r rollout.Result) (next *cluster) {
	if r.Rollback == nil || s.Strategy.Paused || m.noDecisions {
		return nil
	}
	for i := range clusters {
		switch c := &clusters[i]; {
		case c.Behind != "" && c.Refused == last.Good:
			return nil
		case c.missed.digest == "", c.lost, m.unsettled[c.name].missing:
		case !c.isOnMissed():
			if next == nil {
				next = c
			}
		case !c.Ailing && (c.State != rollout.Succeeded || c.Since.IsZero() || s.now.Sub(c.Since) < s.soak()):
			return nil
		}
	}
	return next
}
