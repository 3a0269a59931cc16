package poolsync

import (
	"fmt"
	"math"
	"slices"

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

// keepUntilReplaced lets the pools that are to shrink keep as many replicas as the others lack, or
// may not have. It returns how many of those no pod which serves makes up for.
func (s *spec) keepUntilReplaced(inv *inventory, d *division, shares []pool.Share, counts []int32, lack int32) (uncovered int32) {
	// Replicas that fit in no pool have no replacement coming, so no maximum gives way to them.
	uncovered = inv.keep(d.pools, counts, d.overMax, func(i int) int32 { return ptr.Deref(shares[i].Max, math.MaxInt32) })
	return uncovered + inv.keep(d.pools, counts, lack, func(i int) int32 { return s.mostKept(&d.pools[i], inv.pools[i].current, shares[i]) })
}

// keep raises counts by at most lack in all, each up to most: first for the replicas that serve,
// then for those that are starting. It returns the lack that the first leave.
func (inv *inventory) keep(pools []Pool, counts []int32, lack int32, most func(i int) int32) (uncovered int32) {
	keep := func(i int, has int32) {
		kept := min(lack, max(min(has, most(i))-counts[i], 0))
		counts[i], pools[i].surplus, lack = counts[i]+kept, pools[i].surplus+kept, lack-kept
		pools[i].handsOver = pools[i].surplus > 0 && inv.pools[i].current.handsOver()
	}
	for i := 0; lack > 0 && i < len(pools); i++ {
		keep(i, inv.pools[i].available())
	}
	uncovered = lack
	for i := 0; lack > 0 && i < len(pools); i++ {
		if m := inv.pools[i].current; m != nil && !pools[i].shortage.short && m.health.AvailableReplicas >= counts[i] {
			keep(i, m.health.Replicas)
		}
	}
	return uncovered
}

// mostKept is the count that p, whose workload is m, may stay at while it waits for replacements.
func (s *spec) mostKept(p *Pool, m *member, share pool.Share) int32 {
	if m.handsOver() || s.overflows() && !p.OwnReplicas {
		return math.MaxInt32
	}
	return ptr.Deref(share.Max, math.MaxInt32)
}

// handsOver reports whether m was adopted by name, and has yet to come down to its pool's count. It
// may have run the pods of all the pools. m may be nil.
func (m *member) handsOver() bool {
	return m != nil && m.adopted && (!m.rendered() || m.stamp.handsOver)
}

// ownCounts is the division of a set that has no spread, where only an adoption or a vacant pool moves replicas.
func (s *spec) ownCounts(inv *inventory) division {
	if !slices.ContainsFunc(inv.pools, func(p poolMembers) bool { return p.current.handsOver() }) &&
		!slices.ContainsFunc(inv.unwanted, func(m *member) bool { return m.strays }) {
		return division{pools: s.pools}
	}
	d := division{pools: slices.Clone(s.pools), due: make([]int32, len(s.pools))}
	shares := make([]pool.Share, len(s.pools))
	for i := range s.pools {
		if count := s.pools[i].Replicas; count != nil {
			d.due[i] = *count
		} else if m := inv.pools[i].serving(); m != nil {
			d.due[i] = m.health.Replicas
		} else {
			d.due[i] = ptr.Deref(s.Template.Replicas(), 1)
		}
		shares[i].Max = &d.due[i]
	}
	counts := slices.Clone(d.due)
	d.lack = s.keepUntilReplaced(inv, &d, shares, counts, inv.lackOf(counts)-inv.quotaRoom(counts))
	for i := range d.pools {
		if d.pools[i].surplus > 0 {
			d.pools[i].Replicas = &counts[i]
		}
	}
	return d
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
		"it keeps %d of its %d replicas until other pools serve in their place: if those need the quota or the nodes that it takes, ask for fewer for a while", p.surplus, *p.Replicas))
}
