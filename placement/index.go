package placement

import "k8s.io/apimachinery/pkg/util/sets"

// clusterIndex finds which clusters came and went between two lists of pages.
// It is updated in place, which takes one lookup for each cluster.
type clusterIndex struct {
	byName  map[string]*listing
	updates int
}

// listing is where the decisions last listed a cluster.
type listing struct {
	group  GroupKey // the first, if there are several
	update int
}

// update takes in pages, which are in key order. It returns the clusters that
// entered, and those that left with the first group they were in.
func (x *clusterIndex) update(pages []page) (entered sets.Set[string], left map[string]GroupKey) {
	x.updates++
	entered, left = sets.New[string](), map[string]GroupKey{}
	for _, p := range pages {
		for _, cluster := range p.Targets {
			if l := x.byName[cluster]; l == nil {
				x.byName[cluster] = &listing{p.Key, x.updates}
				entered.Insert(cluster)
			} else if l.update != x.updates {
				*l = listing{p.Key, x.updates}
			}
		}
	}
	for cluster, l := range x.byName {
		if l.update != x.updates {
			left[cluster] = l.group
			delete(x.byName, cluster)
		}
	}
	return entered, left
}
