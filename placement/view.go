package placement

import (
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
)

// view is what a tracker's readers see. It is replaced and never changed.
type view struct {
	pages   []page                  // the decisions, then the held clusters
	groups  func() ClusterGroupsMap // the same as sets, built if someone asks
	grouped bool                    // the groups were given or listed, and are no placeholder

	holding   bool // the fields below are in use
	held      sets.Set[string]
	unsure    bool // a cluster that is in no page may only be moving
	releaseAt time.Time
}

func newView(pages []page, s *settling, grouped bool) *view {
	v := &view{pages: pages, grouped: grouped, unsure: s.unsure}
	if v.releaseAt, v.holding = s.nextRelease(); v.holding {
		v.pages, v.held = slices.Concat(pages, s.pages()), sets.KeySet(s.clusters)
	}
	v.groups = sync.OnceValue(func() ClusterGroupsMap { return groupsOf(v.pages) })
	return v
}

// requeueAfter is positive even for a hold that is overdue, as zero means never.
func (v *view) requeueAfter(now time.Time) time.Duration {
	return max(v.releaseAt.Sub(now), time.Millisecond)
}
