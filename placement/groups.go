package placement

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit/rollout"
)

// GroupKey identifies a decision group by its GroupName and GroupIndex.
type GroupKey = rollout.GroupKey

// ClusterGroupsMap has the names of the clusters in each group. A group may be
// empty, and a cluster may be in several.
type ClusterGroupsMap map[GroupKey]sets.Set[string]

// GetOrderedGroupKeys returns every key, by index and then by name.
func (m ClusterGroupsMap) GetOrderedGroupKeys() []GroupKey {
	return slices.SortedFunc(maps.Keys(m), GroupKey.Compare)
}

// GetClusters returns the clusters of all groups, in a new set.
func (m ClusterGroupsMap) GetClusters() sets.Set[string] {
	all := make(sets.Set[string], m.size())
	for _, clusters := range m {
		maps.Copy(all, clusters)
	}
	return all
}

// ClusterToGroupKey maps each cluster to its group. For a cluster in several,
// that is the first in the order of [ClusterGroupsMap.GetOrderedGroupKeys].
func (m ClusterGroupsMap) ClusterToGroupKey() map[string]GroupKey {
	keyOf := make(map[string]GroupKey, m.size())
	for _, key := range slices.Backward(m.GetOrderedGroupKeys()) {
		for cluster := range m[key] {
			keyOf[cluster] = key
		}
	}
	return keyOf
}

// size is the number of clusters, counting one in two groups twice.
func (m ClusterGroupsMap) size() (n int) {
	for _, clusters := range m {
		n += len(clusters)
	}
	return n
}

// pages copies the groups into the form that a tracker keeps.
func (m ClusterGroupsMap) pages() []page {
	pages := make([]page, 0, len(m))
	for _, key := range m.GetOrderedGroupKeys() {
		named := slices.DeleteFunc(sets.List(m[key]), func(cluster string) bool { return cluster == "" })
		pages = append(pages, page{Key: key, Targets: named})
	}
	return pages
}

// filter returns copies of the wanted groups.
func (m ClusterGroupsMap) filter(wanted func(GroupKey) bool) ClusterGroupsMap {
	groups := ClusterGroupsMap{}
	for key, clusters := range m {
		if wanted(key) {
			groups[key] = maps.Clone(clusters) // Unlike Set.Clone, this hashes nothing.
		}
	}
	return groups
}

// groupsOf merges the pages by key.
func groupsOf(pages []page) ClusterGroupsMap {
	sizes := make(map[GroupKey]int, len(pages))
	for _, p := range pages {
		sizes[p.Key] += len(p.Targets)
	}
	groups := make(ClusterGroupsMap, len(sizes))
	for key, size := range sizes {
		groups[key] = make(sets.Set[string], size)
	}
	for _, p := range pages {
		groups[p.Key].Insert(p.Targets...)
	}
	return groups
}
