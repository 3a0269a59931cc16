package placement

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit/rollout"
)

// A tracker reads no ManagedCluster, for which its user may have no right. It knows a
// cluster that is dropped from one that has left by the state Unreachable in its status.

// droppedOf returns the unreachable clusters that v lists no more, and the places of those that have the revision.
// before are the groups of the last decision. A cluster that they lack holds back every group but the first.
func (v *view) droppedOf(revision string, statuses []rollout.Status, before []page) (dropped sets.Set[string], places ClusterGroupsMap) {
	if !slices.ContainsFunc(statuses, func(s rollout.Status) bool { return s.State == rollout.Unreachable }) {
		return nil, nil
	}
	listed, groupOf := v.groups().GetClusters(), groupsOf(before).ClusterToGroupKey()
	dropped, places = sets.New[string](), ClusterGroupsMap{}
	for _, s := range statuses {
		if s.State != rollout.Unreachable || listed.Has(s.Name) {
			continue
		}
		dropped.Insert(s.Name)
		if s.Revision != cmp.Or(s.WantRevision, revision) {
			continue
		}
		group, isKnown := groupOf[s.Name]
		if keys := v.groups().GetOrderedGroupKeys(); !isKnown && len(keys) > 0 {
			group = keys[0]
		}
		places.add(v.placeOf(group), s.Name)
	}
	return dropped, places
}
