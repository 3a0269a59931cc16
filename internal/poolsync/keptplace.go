package poolsync

import (
	"cmp"
	"slices"
	"time"

	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/rollout"
)

// A pool that loses its Nodes in flight has proven nothing, and may be back at once. So it keeps
// its place in the rollout, but only for one deadline: a lost zone must not end all updates.

// withKeptPlaces adds those pools to seen as unreachable, while an unproven revision
// has others to reach. It also returns how soon the first gives up its place.
func (s *spec) withKeptPlaces(inv *inventory, seen rollout.Observed) (_ rollout.Observed, recheck time.Duration) {
	records := s.vacatedInFlight(inv, seen.Now)
	awaitsTurn := func(status rollout.Status) bool {
		return status.Revision != status.WantRevision && status.LastGood != status.WantRevision
	}
	if len(records) == 0 || !slices.ContainsFunc(seen.Statuses, awaitsTurn) {
		return seen, 0
	}
	seen.Groups, seen.Statuses = slices.Clone(seen.Groups), slices.Clip(seen.Statuses)
	for _, r := range records {
		left := cmp.Or(r.vacated, seen.Now).Add(s.patience()).Sub(seen.Now)
		if !r.isUnproven() || left <= 0 || left > s.patience()+maxSkew {
			continue
		}
		name := r.obj.Labels[s.Keys.PoolLabel]
		group := &seen.Groups[s.earliestGroupOf(name)]
		group.Targets = append(slices.Clip(group.Targets), name)
		seen.Statuses = append(seen.Statuses, rollout.Status{Name: name, State: rollout.Unreachable, Revision: r.revision, WantRevision: r.revision, Vacant: true})
		recheck = min(cmp.Or(recheck, left), left)
	}
	return seen, recheck
}

// earliestGroupOf returns the first group that may have picked a pool whose labels are gone.
func (s *spec) earliestGroupOf(name string) int {
	if i := slices.IndexFunc(s.Rollout.Groups, func(g pool.Group) bool { return g.Selector != nil || slices.Contains(g.Pools, name) }); i >= 0 {
		return i
	}
	return len(s.Rollout.Groups)
}
