package placement

import (
	"maps"
	"slices"

	"github.com/reconcilekit/reconcilekit/rollout"
)

// To remove a cluster does not mend the revision that has failed on it, and a scheduler may
// do so by itself. So the failure still counts, while that revision has other clusters to reach.

// departures are the clusters that left after they had failed on one revision.
type departures struct {
	Revision string              `json:"revision"`
	Groups   map[string]GroupKey `json:"groups"` // by cluster
}

// of returns the groups of those that failed on rev. d may be nil.
func (d *departures) of(rev string) map[string]GroupKey {
	if d == nil || d.Revision != rev {
		return nil
	}
	return d.Groups
}

func departuresOf(rev string, groups map[string]GroupKey) *departures {
	if len(groups) == 0 {
		return nil
	}
	return &departures{rev, groups}
}

// isOnTrial reports whether a failure of c would be that of the present revision.
func (s *scope) isOnTrial(c *cluster) bool {
	return c.Revision == s.revision && !s.isOnGood(c) && !c.Ailing
}

func (s *scope) hasTimedOut(e entry) bool {
	deadline, isSet := s.deadline()
	return isSet && e.State == rollout.Progressing && !e.Since.IsZero() && s.now.Sub(e.Since) >= deadline
}

func (s *scope) hasFailed(e entry) bool {
	return e.State == rollout.Failed || e.Judgement.Verdict == rollout.Fail || s.hasTimedOut(e)
}

// departed returns the groups of the clusters that have failed on the present revision and left,
// in this pass or before. One that is back is forgiven once it has passed.
func (s *scope) departed(last record, clusters []cluster) map[string]GroupKey {
	groups := map[string]GroupKey{}
	maps.Copy(groups, last.Departed.of(s.revision))
	for i := range clusters {
		c := &clusters[i]
		switch {
		case !s.isOnTrial(c):
		case c.hasPassed:
			delete(groups, c.name)
		// What its objects have reported since it went missing may come from its leaving.
		case c.hasLeft && s.hasFailed(c.entry) && s.hasFailed(last.Clusters[c.name]):
			groups[c.name] = last.Decisions.groupOf(c.name)
		}
	}
	return groups
}

// groupOf returns the group in which a cluster last was. f may be nil.
func (f *following) groupOf(cluster string) GroupKey {
	if f == nil {
		return GroupKey{}
	}
	if held := slices.Concat(f.Unsettled[cluster].Groups, f.Dropped[cluster].Groups); len(held) > 0 {
		return held[0]
	}
	if i := slices.IndexFunc(f.Pages, func(p storedPage) bool { return slices.Contains(p.Clusters, cluster) }); i >= 0 {
		return f.Pages[i].GroupKey
	}
	return GroupKey{}
}

// withDeparted adds their failures to seen, under names of their own, since a cluster may be back.
// One that has been given the revision again speaks for itself.
func (s *scope) withDeparted(seen rollout.Observed, departed map[string]GroupKey, clusters []cluster, m membership) rollout.Observed {
	if len(departed) == 0 {
		return seen
	}
	departed, isNeeded := maps.Clone(departed), false
	for i := range clusters {
		switch c := &clusters[i]; {
		case c.hasLeft:
		case s.isOnTrial(c):
			delete(departed, c.name)
			isNeeded = isNeeded || !c.hasPassed
		case !c.dropped && c.Digest != c.want.digest:
			isNeeded = isNeeded || c.lastGood() != c.want.digest
		}
	}
	keys := m.groups().GetOrderedGroupKeys()
	if !isNeeded || len(keys) == 0 {
		return seen
	}
	places := ClusterGroupsMap{}
	for _, name := range sortedKeys(departed) {
		place, target := m.placeOf(departed[name]), name+" (has left)"
		if !slices.Contains(keys, place) {
			place = keys[0]
		}
		places.add(place, target)
		seen.Statuses = append(seen.Statuses, rollout.Status{Name: target, State: rollout.TimeOut, Revision: s.revision, WantRevision: s.revision, Vacant: true})
	}
	seen.Groups = slices.Concat(seen.Groups, places.pages())
	return seen
}
