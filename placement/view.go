package placement

import (
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
)

// view is what a tracker's readers see. It is replaced and never changed.
type view struct {
	// groups are the decisions, with each missing cluster in the first group that
	// it was in. They are built if someone asks.
	groups func() ClusterGroupsMap
	// pages are what a rollout goes by: the decisions, with each unsettled cluster
	// also in all the groups that it was in, so that no group passes without it.
	pages   []page
	grouped bool  // the groups were given or listed, and are no placeholder
	err     error // why the last list of decisions was of no use

	holding   bool // the fields below are in use
	unsettled map[string]unsettled
	unsure    bool   // a cluster that is in no page may only be moving
	unwritten string // the name of a decision that has yet to be written
	// By the tracker's clock.
	refreshedAt, releaseAt time.Time
}

func newView(pages []page, s *settling, grouped bool) *view {
	v := &view{pages: pages, grouped: grouped, unsure: s.unsure, refreshedAt: s.time.last}
	if v.releaseAt, v.holding = s.nextRelease(); v.holding {
		missing, before := ClusterGroupsMap{}, ClusterGroupsMap{}
		for cluster, u := range s.clusters {
			if u.missing {
				missing.add(u.groups[0], cluster)
			}
			for _, key := range u.groups {
				before.add(key, cluster)
			}
		}
		v.pages, v.unsettled = slices.Concat(pages, before.pages()), maps.Clone(s.clusters)
		pages = slices.Concat(pages, missing.pages())
	}
	v.groups = sync.OnceValue(func() ClusterGroupsMap { return groupsOf(pages) })
	return v
}

func (m ClusterGroupsMap) add(key GroupKey, cluster string) {
	if m[key] == nil {
		m[key] = sets.New[string]()
	}
	m[key].Insert(cluster)
}

// requeueAfter is positive even for a hold that is overdue, as zero means never.
// A clock that has gone back does not lengthen it.
func (v *view) requeueAfter(now time.Time) time.Duration {
	return max(min(v.releaseAt.Sub(now), v.releaseAt.Sub(v.refreshedAt)), time.Millisecond)
}
