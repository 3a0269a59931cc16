package placement

import (
	"time"

	"github.com/reconcilekit/reconcilekit/rollout"
)

// A crash loop is healthy for a moment between crashes. So the first relapse in a soak begins
// one deadline for them all, which stands still while the cluster is healthy.

func isUnwell(state rollout.State) bool {
	return state == rollout.Progressing || state == rollout.Failed
}

// resumeDeadline follows a change from the entry was. onTrial says that c has to soak.
func (c *cluster) resumeDeadline(was entry, onTrial, hadSoaked bool) {
	if !onTrial || hadSoaked {
		c.Relapsed = 0
	}
	switch {
	case !onTrial, c.Since.IsZero(), was.Since.IsZero():
	case isUnwell(c.State) && !isUnwell(was.State) && (was.State == rollout.Succeeded || c.Relapsed > 0):
		c.Relapsed = max(c.Relapsed, time.Second)
		c.Since = c.Since.Add(-c.Relapsed)
	case !isUnwell(c.State) && isUnwell(was.State) && c.Relapsed > 0:
		c.Relapsed = max(c.Relapsed, c.Since.Sub(was.Since))
	}
}

// pauseDeadline follows a change from the entry was. A deadline stands still while c is unreachable.
func (c *cluster) pauseDeadline(was entry) {
	switch {
	case c.State == was.State:
	case c.Since.IsZero(), was.Since.IsZero(), c.Relapsed > 0, c.State == rollout.Succeeded:
		c.Spent = 0
	case c.State == rollout.Unreachable && isUnwell(was.State):
		c.Spent = max(c.Since.Sub(was.Since), 0)
	default:
		c.Since, c.Spent = c.Since.Add(-c.Spent), 0
	}
}

// relapseEnd returns when c fails for a relapse if the strategy rolls back and gives no
// deadline, or the zero time. A workload that has once been rolled out reports no failure.
func (s *scope) relapseEnd(c *cluster) time.Time {
	if c.Relapsed == 0 || c.State != rollout.Progressing || c.Since.IsZero() || !s.Strategy.RollbackOnFailure || healthSettings(s.Strategy).ProgressDeadline != "" {
		return time.Time{}
	}
	return c.Since.Add(defaultProbation)
}
