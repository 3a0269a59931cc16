package placement

import (
	"maps"
	"slices"

	"github.com/reconcilekit/reconcilekit/rollout"
)

// Package rollout counts the failures of clusters that have left. Sync keeps them in its record, so it can empty those clusters.

func departuresOf(rev string, groups map[string]GroupKey) *rollout.Departures {
	if len(groups) == 0 {
		return nil
	}
	return &rollout.Departures{Revision: rev, Groups: groups}
}

// departedOn is the reverse of departuresOf. d may be nil.
func departedOn(rev string, d *rollout.Departures) map[string]GroupKey {
	if d == nil || d.Revision != rev {
		return nil
	}
	return d.Groups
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
	maps.Copy(groups, departedOn(s.revision, last.Departed))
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
