package placement

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
)

// clusterIndex finds which clusters came, went and changed groups between two
// lists of pages. It is updated in place, which takes one lookup for each cluster.
type clusterIndex struct {
	byName  map[string]*listing
	updates int
}

// listing is where the decisions last listed a cluster.
type listing struct {
	groups, before []GroupKey // in key order, at this update and the last
	update         int
}

// changes are what one update found. The maps give the groups that a cluster was in.
type changes struct {
	entered     sets.Set[string]
	left, moved map[string][]GroupKey
}

// update takes in pages, which are in key order.
func (x *clusterIndex) update(pages []page) changes {
	x.updates++
	c := changes{sets.New[string](), map[string][]GroupKey{}, map[string][]GroupKey{}}
	for _, p := range pages {
		only := []GroupKey{p.Key} // shared, and so full that append copies it
		for _, cluster := range p.Targets {
			switch l := x.byName[cluster]; {
			case l == nil:
				x.byName[cluster] = &listing{groups: only, update: x.updates}
				c.entered.Insert(cluster)
			case l.update != x.updates:
				l.groups, l.before, l.update = only, l.groups, x.updates
			case l.groups[len(l.groups)-1] != p.Key:
				l.groups = append(l.groups, p.Key)
			}
		}
	}
	for cluster, l := range x.byName {
		if l.update != x.updates {
			c.left[cluster] = l.groups
			delete(x.byName, cluster)
		} else if l.before != nil && !slices.Equal(l.before, l.groups) {
			c.moved[cluster] = l.before
		}
	}
	return c
}

func (x *clusterIndex) groupsOf(cluster string) []GroupKey { return x.byName[cluster].groups }
