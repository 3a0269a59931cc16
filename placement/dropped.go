package placement

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/rollout"
)

// Open Cluster Management's scheduler drops a cluster that is not available, unless the
// Placement tolerates that. Such a cluster has not left: its agent would remove the workloads
// as soon as it was back. It is kept apart from the tracker's holds, which no rollout outlasts.

const (
	droppedMessage  = "it is in no decision and not available, and keeps its objects until it is back or its ManagedCluster is deleted"
	unchosenMessage = "it was dropped while not available, and keeps its objects until a decision lists some cluster or its ManagedCluster is deleted"
)

// stillDropped returns the dropped clusters that stay so even if they are back. Decisions that
// list no cluster do not show that the scheduler has run since the outage.
func stillDropped(last *following, decisions []*PlacementDecision) sets.Set[string] {
	if last == nil || len(last.Dropped) == 0 || len(listedBy(decisions)) > 0 {
		return nil
	}
	return sets.KeySet(last.Dropped)
}

// recall returns last without the dropped clusters that are listed again or no longer
// unreachable. The latter go missing now, so they have SettleTime to be chosen again.
func (s *scope) recall(last *following, listed, unreachable sets.Set[string]) *following {
	if last == nil || len(last.Dropped) == 0 {
		return last
	}
	next := *last
	next.Dropped, next.Unsettled = map[string]storedHold{}, map[string]storedHold{}
	maps.Copy(next.Unsettled, last.Unsettled)
	for cluster, hold := range last.Dropped {
		switch {
		case listed.Has(cluster):
		case unreachable.Has(cluster):
			next.Dropped[cluster] = hold
		default:
			hold.Missing, hold.Since, next.LastChange = true, s.now, s.now
			next.Unsettled[cluster] = hold
		}
	}
	return &next
}

// drop adds to m.dropped the served clusters that are absent and unreachable, and ends the
// tracker's holds on them. before has the groups of the last pass.
func (m *membership) drop(t *PlacementDecisionClustersTracker, before *view, served []string, unreachable sets.Set[string]) {
	var groupOf map[string]GroupKey
	for _, cluster := range served {
		decision, isAbsent := m.absent[cluster]
		if !isAbsent || !unreachable.Has(cluster) {
			continue
		}
		if groupOf == nil {
			groupOf = before.groups().ClusterToGroupKey()
		}
		group, known := groupOf[cluster]
		if !known {
			group = t.pages[0].Key
		}
		m.dropped[cluster] = storedHold{Groups: []GroupKey{group}, Decision: decision}
		delete(t.settling.clusters, cluster)
	}
	if groupOf != nil {
		t.view.Store(newView(t.pages, &t.settling, true))
	}
}

// awaitDropped keeps a fleet that has only dropped clusters from being done.
func (m membership) awaitDropped(r *rollout.Result) {
	if len(m.dropped) > 0 && r.Done && r.Progress.Total == 0 {
		prependWait(r, reconcilekit.Wait{Reason: rollout.ReasonUnreachable, Warning: true,
			Message: "the decisions list no cluster, and those that have objects were dropped while not available: to empty the fleet, delete the owner"})
	}
}

// awaitsOnlyTheDropped reports whether the objects that are not healthy, or have yet to go,
// are all in dropped clusters, whose agents cannot act on them.
func (d decision) awaitsOnlyTheDropped() bool {
	if !d.result.Done || len(d.record.Decisions.Dropped) == 0 {
		return false
	}
	for i, h := range healthOf(d.clusters, d.delivery.Children) {
		if h.state != rollout.Succeeded && !d.clusters[i].dropped {
			return false
		}
	}
	return len(d.delivery.Steps) == 0 && !slices.ContainsFunc(d.delivery.Leftovers, func(left children.Status) bool {
		_, isDropped := d.record.Decisions.Dropped[left.Key.Namespace]
		return !isDropped
	})
}

// keptPlaces returns the groups of the dropped clusters that still count in the rollout. The
// revision may be what has cut off one that had yet to pass it, so its place is not handed on.
// A revert reaches it too.
func (s *scope) keptPlaces(last record, clusters []cluster, m membership) ClusterGroupsMap {
	places := ClusterGroupsMap{}
	for i := range clusters {
		c := &clusters[i]
		if !c.dropped || s.isOnGood(c) || c.hasPassed || s.isCatchingUp(c, last) && c.Digest == c.want.digest {
			continue
		}
		if groups := m.dropped[c.name].Groups; len(groups) > 0 && (c.Revision == s.revision || s.revision == last.Good && c.want.digest != "") {
			places.add(m.placeOf(groups[0]), c.name)
		}
	}
	return places
}

// placeOf returns the group that now stands for an earlier one. The scheduler drops an
// empty group and renumbers those after it, which must all still come later.
func (v *view) placeOf(was GroupKey) GroupKey {
	keys := v.groups().GetOrderedGroupKeys()
	if slices.Contains(keys, was) {
		return was
	}
	place := was
	for _, key := range keys {
		if was.GroupName != "" && key.GroupName == was.GroupName {
			return key
		}
		if key.GroupIndex < was.GroupIndex {
			place = key
		}
	}
	return place
}
