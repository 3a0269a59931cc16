package placement

import (
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
)

// hold keeps the clusters that have left the decisions, until those settle.
// With no settle time, each is released by the refresh that misses it.
type hold struct {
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
func (h *hold) observe(changed bool, now time.Time) {
	if !h.refreshed {
		h.refreshed, h.unsure, h.firstRefresh, changed = true, true, now, true
	}
	if changed {
		h.lastChange = now
	}
	h.unsure = h.unsure && now.Before(h.releaseAt(h.firstRefresh))
}

// exchange takes in the clusters that left the decisions, strikes from entered
// those that were only away, and returns those whose hold is over.
func (h *hold) exchange(entered sets.Set[string], left map[string]GroupKey, now time.Time) (released sets.Set[string]) {
	if h.settleTime == 0 {
		return sets.KeySet(left)
	}
	released = sets.New[string]()
	for cluster, held := range h.clusters {
		switch {
		case entered.Has(cluster):
			entered.Delete(cluster)
			delete(h.clusters, cluster)
		case !now.Before(h.releaseAt(held.since)):
			released.Insert(cluster)
			delete(h.clusters, cluster)
		}
	}
	for cluster, group := range left {
		h.clusters[cluster] = heldCluster{group, now}
	}
	return released
}

// releaseAt is when a hold that began at since ends, if nothing else changes.
func (h *hold) releaseAt(since time.Time) time.Time {
	settled := h.lastChange.Add(h.settleTime)
	if limit := since.Add(h.maxHold); h.maxHold > 0 && limit.Before(settled) {
		return limit
	}
	return settled
}

// nextRelease is the earliest time at which a refresh could end a hold.
func (h *hold) nextRelease() (at time.Time, holding bool) {
	oldest, holding := h.firstRefresh, h.unsure
	for _, held := range h.clusters {
		if !holding || held.since.Before(oldest) {
			oldest, holding = held.since, true
		}
	}
	return h.releaseAt(oldest), holding
}

// pages returns the held clusters, in the groups where they were last seen.
func (h *hold) pages() []page {
	groups := ClusterGroupsMap{}
	for cluster, held := range h.clusters {
		if groups[held.group] == nil {
			groups[held.group] = sets.New[string]()
		}
		groups[held.group].Insert(cluster)
	}
	return groups.pages()
}
