package placement

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
)

// settling keeps what the decisions said before the scheduler began to rewrite
// them, until they stop changing. With no settle time it keeps nothing.
type settling struct {
	settleTime, maxHold time.Duration

	time       steadyTime
	clusters   map[string]unsettled
	lastChange time.Time

	// A new tracker cannot know which clusters went missing just before it was
	// made. So it stays unsure, from its first refresh, for as long as it would
	// hold a cluster that went missing then.
	unsureSince time.Time
	refreshed   bool
	unsure      bool
}

// unsettled is a cluster that is missing, or whose groups are in doubt.
type unsettled struct {
	groups  []GroupKey // where it was before, if that is known
	since   time.Time
	missing bool
}

// refresh is what one successful list of the decisions found.
type refresh struct {
	changes
	changed    bool // the pages differ, if only in their order
	incomplete bool // a decision has yet to be written
	at         time.Time
}

// observe takes in a refresh, and returns the clusters to report.
func (s *settling) observe(r refresh, index *clusterIndex) (added, deleted sets.Set[string]) {
	if s.settleTime == 0 {
		return r.entered, sets.KeySet(r.left)
	}
	now, first := s.time.advance(r.at), !s.refreshed
	if first || r.changed || r.incomplete {
		s.lastChange = now
	}
	if first || r.incomplete {
		s.refreshed, s.unsure, s.unsureSince = true, true, now
	}
	s.unsure = s.unsure && now.Before(s.releaseAt(s.unsureSince))

	for cluster, groups := range r.left {
		s.note(cluster, unsettled{groups, now, true})
	}
	for cluster, groups := range r.moved {
		s.note(cluster, unsettled{groups, now, false})
	}
	deleted, vacated := sets.New[string](), sets.New[GroupKey]()
	for cluster, u := range s.clusters {
		if r.entered.Has(cluster) {
			r.entered.Delete(cluster) // It was only away.
			u.missing, u.since = false, now
		}
		if r.incomplete {
			u.since = now
		}
		switch {
		case !u.missing && slices.Equal(u.groups, index.groupsOf(cluster)):
			delete(s.clusters, cluster)
		case now.Before(s.releaseAt(u.since)):
			s.clusters[cluster] = u
			vacated.Insert(u.groups...)
		default:
			delete(s.clusters, cluster)
			if u.missing {
				deleted.Insert(cluster)
			}
		}
	}
	// A new cluster that displaces another may be under that one's stale labels. One
	// that a new tracker finds in two groups may be on its way between them.
	for cluster := range r.entered {
		if groups := index.groupsOf(cluster); vacated.HasAny(groups...) || first && len(groups) > 1 {
			s.clusters[cluster] = unsettled{since: now}
		}
	}
	return r.entered, deleted
}

// note records a change, and keeps the groups from before the first.
func (s *settling) note(cluster string, u unsettled) {
	if earlier := s.clusters[cluster].groups; earlier != nil {
		u.groups = earlier
	}
	s.clusters[cluster] = u
}

// releaseAt is when a hold that began at since ends, if nothing else changes.
func (s *settling) releaseAt(since time.Time) time.Time {
	settled := s.lastChange.Add(s.settleTime)
	if limit := since.Add(s.maxHold); s.maxHold > 0 && limit.Before(settled) {
		return limit
	}
	return settled
}

// nextRelease is the earliest reading of the clock at which a refresh could end a hold.
func (s *settling) nextRelease() (at time.Time, holding bool) {
	oldest, holding := s.unsureSince, s.unsure
	for _, u := range s.clusters {
		if !holding || u.since.Before(oldest) {
			oldest, holding = u.since, true
		}
	}
	return s.time.last.Add(s.releaseAt(oldest).Sub(s.time.now)), holding
}
