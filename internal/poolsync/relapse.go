package poolsync

import (
	"time"

	"github.com/reconcilekit/reconcilekit/rollout"
)

// A crash loop is healthy for a moment between crashes. So the first relapse in a soak begins
// one deadline for them all, which stands still while the pool is healthy.

// defaultPatience is how long a pool may be down where the strategy gives no deadline.
const defaultPatience = 10 * time.Minute

func (s *spec) patience() time.Duration {
	if deadline, err := time.ParseDuration(s.health().ProgressDeadline); err == nil {
		return deadline
	}
	return defaultPatience
}

// isUnwell reports whether the pool has yet to succeed, and is not merely growing.
func (p progress) isUnwell() bool { return p.unfinished() && p.soakBegan.IsZero() }

func (p progress) hasSoaked(soak time.Duration, now time.Time) bool {
	return p.state == rollout.Succeeded && p.proven && !p.since.IsZero() && now.Sub(p.since) >= soak
}

// resumeDeadline returns p, which follows last, with its relapses counted.
func (p progress) resumeDeadline(last progress, soak time.Duration, now time.Time) progress {
	if !last.hasSoaked(soak, now) {
		p.relapsed = last.relapsed
	}
	switch {
	case p.since.IsZero(), last.since.IsZero():
	case p.isUnwell() && !last.isUnwell() && last.proven && p.replicas > 0:
		p.relapsed = max(p.relapsed, time.Second)
		p.since = p.since.Add(-p.relapsed)
	case !p.isUnwell() && last.isUnwell() && p.relapsed > 0:
		p.relapsed = max(p.relapsed, p.since.Sub(last.since))
	}
	return p
}

// relapseEnd returns when a pool fails for a relapse if the strategy rolls back and gives no
// deadline, or the zero time. A workload that has once been rolled out reports no failure.
func (s *spec) relapseEnd(p progress) time.Time {
	if p.relapsed == 0 || !p.isUnwell() || p.since.IsZero() || !s.Rollout.RollbackOnFailure || s.health().ProgressDeadline != "" {
		return time.Time{}
	}
	return p.since.Add(defaultPatience)
}
