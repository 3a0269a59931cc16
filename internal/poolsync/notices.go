package poolsync

import (
	"fmt"
	"slices"

	"github.com/reconcilekit/reconcilekit/pool"
)

// notice is a finding about the set as a whole, which makes one condition False.
type notice struct {
	condition string
	finding
}

// notices lists where the spec asks for something that cannot be had, though it
// is valid and the rest of it is served. The gravest come last. shortfall is how
// many replicas of a spread fit in no pool.
func (s *spec) notices(inv *inventory, shortfall int32) (all []notice) {
	add := func(condition string, f finding) { all = append(all, notice{condition, f}) }
	if shortfall > 0 {
		add(s.Conditions.Provisioned, progressing(pool.ReasonInsufficientCapacity,
			fmt.Sprintf("%d of the %d replicas that spec.spread asks for fit in no pool", shortfall, s.Spread.Replicas)))
	}
	if s.omitted != "" {
		add(s.Conditions.Provisioned, progressing(pool.ReasonPoolListIncomplete,
			"pool "+s.omitted+" exists, and is missing from the list of pools that the operator passed").recheckedAfter(recheckName))
	}
	if s.UnknownContainer != nil {
		add(s.Conditions.Updated, stalled(pool.ReasonUnknownContainer, s.UnknownContainer.String()+" names no container of the template, so its image is not used"))
	}
	if len(s.pools) == 0 && !s.WantsNone {
		f := progressing(pool.ReasonNoPools, "the spec picks no pool")
		if slices.ContainsFunc(inv.unwanted, func(m *member) bool { return !m.unlisted }) {
			f = stalled(f.reason, "the spec picks no pool, so no workload is removed: correct it, or delete the workloads")
		}
		add(s.Conditions.Provisioned, f)
	}
	return all
}
