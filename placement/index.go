package placement

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
)

// clusterIndex finds which clusters came, went and changed groups between two
// lists of pages. It is updated in place.
type clusterIndex struct {
	byName  map[string]*listing
	inOrder []*listing // as the pages first list them
	updates int
}

// listing is where the decisions last listed a cluster.
type listing struct {
	name           string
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
	inOrder := make([]*listing, 0, len(x.inOrder))
	for _, p := range pages {
		only := []GroupKey{p.Key} // shared, and so full that append copies it
		for _, cluster := range p.Targets {
			switch l := x.find(cluster, len(inOrder)); {
			case l == nil:
				l = &listing{name: cluster, groups: only, update: x.updates}
				x.byName[cluster], inOrder = l, append(inOrder, l)
				c.entered.Insert(cluster)
			case l.update != x.updates:
				l.groups, l.before, l.update = only, l.groups, x.updates
				inOrder = append(inOrder, l)
			case l.groups[len(l.groups)-1] != p.Key:
				l.groups = append(l.groups, p.Key)
			}
		}
	}
	for _, l := range x.inOrder {
		if l.update != x.updates {
			c.left[l.name] = l.groups
			delete(x.byName, l.name)
		} else if !slices.Equal(l.before, l.groups) {
			c.moved[l.name] = l.before
		}
	}
	x.inOrder = inOrder
	return c
}

// find looks first where most clusters are, at the position that they had, since
// hashing every name would double the time of a refresh.
func (x *clusterIndex) find(cluster string, position int) *listing {
	if position < len(x.inOrder) && x.inOrder[position].name == cluster {
		return x.inOrder[position]
	}
	return x.byName[cluster]
}

func (x *clusterIndex) groupsOf(cluster string) []GroupKey { return x.byName[cluster].groups }
