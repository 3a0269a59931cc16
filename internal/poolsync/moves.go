package poolsync

import (
	"fmt"
	"math"

	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/pool"
)

// A replica that moves to another pool leaves once its replacement serves. A pool keeps no more
// than the others lack, so a lower total takes effect at once.

// lackOf returns how many of the replicas that the pools are to have do not serve yet.
func (inv *inventory) lackOf(counts []int32) (lack int32) {
	for i, count := range counts {
		add(&lack, count-min(count, inv.pools[i].available()))
	}
	return lack
}

// quotaRoom returns 1 if a replica has to leave before a quota admits its replacement, and
// otherwise 0. The only replica never does.
func (inv *inventory) quotaRoom(counts []int32) int32 {
	var total int32
	refused := false
	for i, count := range counts {
		add(&total, count)
		if m := inv.pools[i].current; m != nil && m.health.AvailableReplicas < count && m.health.AvailableReplicas >= m.health.ObservedReplicas {
			refused = refused || namesQuota(m.health.FailureMessage)
		}
	}
	if refused && total > 1 {
		return 1
	}
	return 0
}

// keepUntilReplaced lets the pools that are to shrink keep as many replicas as the others lack:
// first those that serve, then those that are starting.
func (s *spec) keepUntilReplaced(inv *inventory, pools []Pool, shares []pool.Share, counts []int32, lack int32) {
	keep := func(i int, has int32) {
		kept := min(lack, max(min(has, s.mostKept(&pools[i], shares[i]))-counts[i], 0))
		counts[i], pools[i].surplus, lack = counts[i]+kept, pools[i].surplus+kept, lack-kept
	}
	for i := 0; lack > 0 && i < len(pools); i++ {
		keep(i, inv.pools[i].available())
	}
	for i := 0; lack > 0 && i < len(pools); i++ {
		if m := inv.pools[i].current; m != nil && !pools[i].shortage.short && m.health.AvailableReplicas >= counts[i] {
			keep(i, m.health.Replicas)
		}
	}
}

// mostKept is the count that p may stay at while it waits for replacements.
func (s *spec) mostKept(p *Pool, share pool.Share) int32 {
	if s.overflows() && !p.OwnReplicas {
		return math.MaxInt32
	}
	return ptr.Deref(share.Max, math.MaxInt32)
}

// available is how many of the pool's pods serve, and are not about to go.
func (p *poolMembers) available() int32 {
	if m := p.serving(); m != nil {
		return max(min(m.health.AvailableReplicas, m.health.Replicas), 0)
	}
	return 0
}

// moving is the finding of a pool that has a surplus.
func (p *Pool) moving() finding {
	return progressing(pool.ReasonMoving, fmt.Sprintf(
		"it keeps %d of its %d replicas until other pools serve in their place: if those need the quota or the nodes that it takes, lower the total for a while", p.surplus, *p.Replicas))
}
