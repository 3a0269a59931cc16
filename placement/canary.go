package placement

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/internal/canary"
	"github.com/reconcilekit/reconcilekit/rollout"
)

// firstGroupIsCanary reports whether the first group stands in for the mandatory ones.
func (s *scope) firstGroupIsCanary() bool {
	return s.Strategy.Type == rollout.ProgressivePerGroup && len(healthSettings(s.Strategy).MandatoryDecisionGroups) == 0
}

// lostCanary names the first group of earlier decisions, while it is gone and no other has
// taken its place. Open Cluster Management drops a group that is empty.
func (s *scope) lostCanary(last record, next *following) string {
	if !s.firstGroupIsCanary() || last.Decisions == nil || len(last.Decisions.Pages) == 0 || len(next.Pages) == 0 {
		return ""
	}
	canary := cmp.Or(last.LostCanary, last.Decisions.Pages[0].GroupName)
	if next.hasGroup(canary) || takesOver(last, next, canary) {
		return ""
	}
	return canary
}

// takesOver reports whether the first group of next is the canary under a new name: it has one
// of its clusters, or replaces it at once. Otherwise it may be a later group that is back.
func takesOver(last record, next *following, canary string) bool {
	first := next.Pages[0].GroupName
	if last.Decisions.hasGroup(first) {
		return false
	}
	clusters := next.clustersOf(first)
	isSwap := last.LostCanary == "" && len(clusters) > 0 && len(last.Decisions.Dropped)+len(next.Dropped) == 0
	return isSwap || clusters.HasAny(last.Decisions.clustersOf(canary).UnsortedList()...)
}

func (f *following) hasGroup(name string) bool {
	return slices.ContainsFunc(f.Pages, func(p storedPage) bool { return p.GroupName == name })
}

// clustersOf includes those that have gone missing from the group, or were dropped from it.
func (f *following) clustersOf(group string) sets.Set[string] {
	clusters := sets.New[string]()
	for _, p := range f.Pages {
		if p.GroupName == group {
			clusters.Insert(p.Clusters...)
		}
	}
	for _, holds := range []map[string]storedHold{f.Unsettled, f.Dropped} {
		for cluster, hold := range holds {
			if len(hold.Groups) > 0 && hold.Groups[0].GroupName == group {
				clusters.Insert(cluster)
			}
		}
	}
	return clusters
}

// withCanary marks the statuses that would prove nothing, and returns the strategy to go
// by. The first group is made mandatory only when it can prove nothing, since it would
// then tolerate no failure and have no window.
func (s *scope) withCanary(statuses []rollout.Status, clusters []cluster, m membership, last record) rollout.Strategy {
	strategy, groups, lost := s.Strategy, m.groups(), s.lostCanary(last, m.next)
	keys := groups.GetOrderedGroupKeys()
	if !s.firstGroupIsCanary() || lost == "" && len(keys) < 2 {
		s.markUntried(statuses, clusters, m, last, healthSettings(strategy).MandatoryDecisionGroups)
		return strategy
	}
	canary := []GroupKey{{GroupName: lost}}
	if lost == "" {
		canary[0] = keys[0]
		if slices.ContainsFunc(keys[1:], func(key GroupKey) bool { return key.GroupName == keys[0].GroupName }) {
			canary[0].GroupName = "" // which would match those too
		}
		s.markUntried(statuses, clusters, m, last, canary)
		untried := sets.New[string]()
		for i := range statuses {
			if statuses[i].Vacant || statuses[i].Pinned {
				untried.Insert(statuses[i].Name)
			}
		}
		if !untried.IsSuperset(groups[keys[0]]) {
			return strategy
		}
	}
	settings := ptr.Deref(strategy.ProgressivePerGroup, rollout.PerGroupSettings{})
	settings.MandatoryDecisionGroups, strategy.ProgressivePerGroup = canary, &settings
	return strategy
}

// explainCanary speaks of the first group, where withCanary has made that mandatory and the user none.
func (s *scope) explainCanary(r *rollout.Result, used rollout.Strategy, m membership) {
	canary := healthSettings(used).MandatoryDecisionGroups
	if !s.firstGroupIsCanary() || len(canary) == 0 {
		return
	}
	name := fmt.Sprintf("%.63q", canary[0].GroupName)
	if canary[0].GroupName == "" {
		name = fmt.Sprint("group ", canary[0].GroupIndex)
	}
	lack := "has no cluster that tries the change"
	if len(m.groups().filter(rollout.Matcher(canary...))) == 0 {
		lack = "is in the decisions no more"
	}
	reword(r, rollout.ReasonNoCanary, rollout.ReasonNoCanary, fmt.Sprintf(
		"the rollout waits because the first group, %s, is the canary and %s: give it a cluster that takes the change, or name another group in mandatoryDecisionGroups", name, lack))
}

// markUntried tells the rollout which canaries would prove nothing: those that get no
// objects while others do, and those that alone escape a change to the whole fleet.
func (s *scope) markUntried(statuses []rollout.Status, clusters []cluster, m membership, last record, mandatory []GroupKey) {
	if len(mandatory) == 0 {
		return
	}
	canaries := m.groups().filter(rollout.Matcher(mandatory...)).GetClusters()
	byName, changed, others, filled := make(map[string]*cluster, len(clusters)), 0, 0, false
	for i := range clusters {
		c := &clusters[i]
		byName[c.name], filled = c, filled || len(c.want.children) > 0
		if c.want.digest != "" && !canaries.Has(c.name) {
			// The canary has passed the last good revision, even if a restore has taken others back from it.
			isBehind := s.isCatchingUp(c, last) || c.Revision == "" && c.isServed() && s.revision == last.Good
			if others++; c.want.digest != c.Good && !isBehind {
				changed++
			}
		}
	}
	for i := range statuses {
		if c := byName[statuses[i].Name]; canaries.Has(c.name) && c.want.digest != "" {
			statuses[i].Vacant = filled && len(c.want.children) == 0
			// One that is behind, or was found on objects of unknown origin, may merely have been there first.
			escapes := c.want.digest == c.Good && c.want.digest == c.good.digest && c.Behind == ""
			statuses[i].Pinned = others > 1 && changed == others && escapes
		}
	}
}

// heldBehindCanary keeps clusters that failed on another revision from starting before the first group has passed.
func (s *scope) heldBehindCanary(strategy rollout.Strategy, seen rollout.Observed) rollout.Observed {
	if !s.firstGroupIsCanary() {
		return seen
	}
	return canary.HoldBehind(func() rollout.Group {
		groups := groupsOf(seen.Groups)
		first := groups.GetOrderedGroupKeys()[0]
		return rollout.Group{Key: first, Targets: sets.List(groups[first])}
	}, strategy, seen, func(state rollout.State) bool { return isUnwell(state) || state == rollout.TimeOut })
}
