package placement

import (
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
)

// settling holds back the removal of clusters until the decisions settle.
// With no settle time, each is released by the refresh that misses it.
type settling struct {
	settleTime, maxHold time.Duration

	clusters   map[string]heldCluster
	lastChange time.Time

	// A new tracker cannot know which clusters went missing just before it was
	// made. So it stays unsure, from its first refresh, for as long as it would
	// hold a cluster that went missing then.
	firstRefresh time.Time
	refreshed    bool
	unsure       bool
}

type heldCluster struct {
	group GroupKey
	since time.Time
}

// observe notes a successful refresh, and whether it found anything new.
func (s *settling) observe(changed bool, now time.Time) {
	if !s.refreshed {
		s.refreshed, s.unsure, s.firstRefresh, changed = true, true, now, true
	}
	if changed {
		s.lastChange = now
	}
	s.unsure = s.unsure && now.Before(s.releaseAt(s.firstRefresh))
}

// holdRemovals takes in the clusters that left the decisions, deletes from entered
// those that came back, and returns those whose hold is over.
func (s *settling) holdRemovals(entered sets.Set[string], left map[string]GroupKey, now time.Time) (released sets.Set[string]) {
	if s.settleTime == 0 {
		return sets.KeySet(left)
	}
	released = sets.New[string]()
	for cluster, held := range s.clusters {
		switch {
		case entered.Has(cluster):
			entered.Delete(cluster)
			delete(s.clusters, cluster)
		case !now.Before(s.releaseAt(held.since)):
			released.Insert(cluster)
			delete(s.clusters, cluster)
		}
	}
	for cluster, group := range left {
		s.clusters[cluster] = heldCluster{group, now}
	}
	return released
}

// releaseAt is when a hold that began at since ends, if nothing else changes.
func (s *settling) releaseAt(since time.Time) time.Time {
	settled := s.lastChange.Add(s.settleTime)
	if limit := since.Add(s.maxHold); s.maxHold > 0 && limit.Before(settled) {
		return limit
	}
	return settled
}

// nextRelease is the earliest time at which a refresh could end a hold.
func (s *settling) nextRelease() (at time.Time, holding bool) {
	oldest, holding := s.firstRefresh, s.unsure
	for _, held := range s.clusters {
		if !holding || held.since.Before(oldest) {
			oldest, holding = held.since, true
		}
	}
	return s.releaseAt(oldest), holding
}

// pages returns the held clusters, in the groups where they were last seen.
func (s *settling) pages() []page {
	groups := ClusterGroupsMap{}
	for cluster, held := range s.clusters {
		if groups[held.group] == nil {
			groups[held.group] = sets.New[string]()
		}
		groups[held.group].Insert(cluster)
	}
	return groups.pages()
}
