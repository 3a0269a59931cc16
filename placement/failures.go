package placement

import (
	"maps"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit/rollout"
)

// failures is what a tracker remembers of the clusters that have failed on the revision which it last
// rolled out. The status of one that leaves may go with its namespace, and does not name its group.
type failures struct {
	mu       sync.Mutex
	revision string
	failing  map[string]GroupKey
	departed *rollout.Departures
	// groups are those that the last decision went by, for a cluster that is dropped.
	groups []page
}

func (f *failures) lastGroups() []page {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.groups
}

// departures returns those of the last decision, and the failing clusters that v lists no more.
func (f *failures) departures(revision string, v *view) *rollout.Departures {
	f.mu.Lock()
	defer f.mu.Unlock()
	if revision != f.revision || len(f.failing) == 0 {
		return f.departed
	}
	groups, listed := map[string]GroupKey{}, v.groups().GetClusters()
	maps.Copy(groups, departedOn(revision, f.departed))
	for name, group := range f.failing {
		if !listed.Has(name) || v.unsettled[name].missing {
			groups[name] = group
		}
	}
	return departuresOf(revision, groups)
}

// note takes in a decision.
func (f *failures) note(seen rollout.Observed, r rollout.Result, v *view) {
	failed, failing := sets.New[string](), map[string]GroupKey{}
	for _, target := range r.TimedOut {
		failed.Insert(target.Name)
	}
	var groupOf map[string]GroupKey
	for _, s := range seen.Statuses {
		hasFailed := s.State == rollout.Failed || s.State == rollout.TimeOut || failed.Has(s.Name)
		if !hasFailed || s.Ailing || s.Revision == "" || s.Revision != seen.Revision {
			continue
		}
		if groupOf == nil {
			groupOf = v.groups().ClusterToGroupKey()
		}
		if group, isChosen := groupOf[s.Name]; isChosen {
			failing[s.Name] = group
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.groups = seen.Groups
	f.revision, f.failing, f.departed = seen.Revision, failing, departuresOf(seen.Revision, maps.Clone(departedOn(seen.Revision, r.Departed)))
}
