package poolsync

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/rollout"
)

// Pools that a selector picks come and go, so a spread or a group may name one that is
// absent. If the spec lists its pools, such a name is misspelt or left over.

// isMisnamed returns a test for such names.
func (s *spec) isMisnamed() func(name string) bool {
	listed := sets.New(s.NamedPools...)
	return func(name string) bool {
		_, wanted := s.index[name]
		return !wanted && !listed.Has(name)
	}
}

// misnamed returns the notices about the first such name in the spread and in the groups.
func (s *spec) misnamed() (all []notice) {
	if !s.ListsPools {
		return nil
	}
	isMisnamed := s.isMisnamed()
	describe := func(path *field.Path, name string) string {
		return fmt.Sprintf("%s is %.253q, which is not one of the spec's pools: correct or remove it", path, name)
	}
	var message string
	for i := 0; s.Spread != nil && message == "" && i < len(s.Spread.Pools); i++ {
		if name := s.Spread.Pools[i].Name; isMisnamed(name) {
			message = describe(spreadPath.Child("pools").Index(i).Child("name"), name)
		}
	}
	// The pool that was meant has lost its place in the order, and with that maybe all its replicas.
	if message != "" && s.Spread.Strategy == pool.Ordered && s.spreadOmitsAPool() {
		all = append(all, notice{s.Conditions.Provisioned, stalled(pool.ReasonUnknownPool, message)})
	}
	for i := 0; s.Rollout != nil && i < len(s.Rollout.Groups); i++ {
		names := s.Rollout.Groups[i].Pools
		if at := slices.IndexFunc(names, isMisnamed); at >= 0 {
			if message != "" {
				message += "; "
			}
			message += describe(rolloutPath.Child("groups").Index(i).Child("pools").Index(at), names[at])
			break
		}
	}
	if message != "" {
		all = append(all, notice{pool.ConditionUnknownPool, progressing(pool.ReasonUnknownPool, message)})
	}
	return all
}

func (s *spec) spreadOmitsAPool() bool {
	listed := sets.New[string]()
	for _, w := range s.Spread.Pools {
		listed.Insert(w.Name)
	}
	return slices.ContainsFunc(s.pools, func(p Pool) bool { return !p.OwnReplicas && !listed.Has(p.Name) })
}

// lostStage returns a group that has a wrong name and no pool, while a later one has a pool
// that no group names. That may be the one that was meant, and its stage must not be skipped.
func (s *spec) lostStage(groups []rollout.Group) (_ rollout.GroupKey, found bool) {
	if !s.ListsPools {
		return rollout.GroupKey{}, false
	}
	isMisnamed, named := s.isMisnamed(), sets.New[string]()
	for _, g := range s.Rollout.Groups {
		named.Insert(g.Pools...)
	}
	for i, g := range s.Rollout.Groups {
		if len(groups[i].Targets) == 0 && slices.ContainsFunc(g.Pools, isMisnamed) {
			return groups[i].Key, slices.ContainsFunc(groups[i+1:], func(later rollout.Group) bool { return !named.HasAll(later.Targets...) })
		}
	}
	return rollout.GroupKey{}, false
}
