package placement

import (
	"time"

	"github.com/reconcilekit/reconcilekit/rollout"
)

// While no pass runs, a cluster may lack objects that it is due, and the hub may be down too.
// So that time counts towards no deadline. To tell it, the record is written ten times in one.

// beat is how often a running deadline is noted.
func (s *scope) beat() time.Duration { return max(s.probation()/10, 10*time.Second) }

// downtime returns for how long no pass has run since the last one that was due.
func (s *scope) downtime(last record) time.Duration {
	if gap := s.now.Sub(last.Watched); !last.Watched.IsZero() && gap > max(2*s.beat(), time.Minute) {
		return gap - s.beat()
	}
	return 0
}

// isTimed reports whether a deadline is running for c.
func (s *scope) isTimed(c *cluster) bool {
	if !isUnwell(c.State) || s.now.Sub(c.Since) >= s.probation() {
		return false
	}
	_, hasDeadline := s.deadline()
	return hasDeadline || c.Returned != "" || !s.relapseEnd(c).IsZero() || c.State == rollout.Progressing && !c.Ailing && (s.isOnGood(c) || c.isOnMissed())
}

// watched returns the Watched of next, and how soon that has to be written again. Both are zero if no deadline runs.
func (s *scope) watched(st store, next record, clusters []cluster) (time.Time, time.Duration) {
	var newest time.Time
	isTimed := false
	for i := range clusters {
		if c := &clusters[i]; s.isTimed(c) {
			if isTimed = true; c.Since.After(newest) {
				newest = c.Since
			}
		}
	}
	if !isTimed {
		return time.Time{}, 0
	}
	from := st.record.Watched
	if next.Watched = from; from.IsZero() {
		from = newest
	}
	if due := from.Add(s.beat()); st.holds(next) && s.now.Before(due) && !from.After(s.now.Add(maxSkew)) {
		return next.Watched, due.Sub(s.now)
	}
	return s.now, s.beat()
}
