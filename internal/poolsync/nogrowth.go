package poolsync

import (
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/rollout"
)

// withoutGrowth limits the pools whose new pods may never serve to the counts that they have,
// as far as the others have room for the rest.
func (s *spec) withoutGrowth(inv *inventory, shares []pool.Share, now time.Time) []pool.Share {
	if s.Rollout == nil {
		return shares
	}
	// Without a pod, a pool could never show that it has recovered.
	limited := s.limitGrowth(inv, shares, 1, func(r *record) bool {
		// While a vacant pool's replicas need a home, not serving yet is enough.
		return s.hasFailed(r, now) || r.isUnwell() && !r.proven && inv.vacant != ""
	})
	if !s.hasOnlyFailed(inv, now) {
		return limited
	}
	// A pool with no replicas takes a revision in its turn, and cannot fail on it.
	return s.limitGrowth(inv, limited, 0, func(r *record) bool { return !r.proven && !s.hasFailed(r, now) })
}

// limitGrowth limits the pools that are on an unproven revision, and whose record matches, to their
// counts or to least. They get more only as far as the others lack room.
func (s *spec) limitGrowth(inv *inventory, shares []pool.Share, least int32, match func(*record) bool) []pool.Share {
	limited := slices.Clone(shares)
	var room int64
	for i := range limited {
		share := &limited[i]
		if r := inv.pools[i].unprovenRecord(); r != nil && match(r) {
			share.Max = ptr.To(min(mostOf(*share), max(share.Min, least, inv.pools[i].current.health.Replicas)))
		}
		room += int64(mostOf(*share))
	}
	for i := range limited {
		if more := min(int64(s.Spread.Replicas)-room, int64(mostOf(shares[i])-mostOf(limited[i]))); more > 0 {
			limited[i].Max, room = ptr.To(mostOf(limited[i])+int32(more)), room+more
		}
	}
	return limited
}

// hasOnlyFailed reports whether what the spec asks for has failed in a pool, and succeeded in no other.
func (s *spec) hasOnlyFailed(inv *inventory, now time.Time) (failed bool) {
	for i := range inv.pools {
		switch r := inv.pools[i].unprovenRecord(); {
		case r == nil, inv.pools[i].current.stamp.inputs != s.pools[i].digest(s.shared):
		case s.hasFailed(r, now):
			failed = true
		case r.proven:
			return false
		}
	}
	return failed
}

// unprovenRecord returns the record of the pool's workload if that is on an unproven revision, or nil.
func (p *poolMembers) unprovenRecord() *record {
	if p.current != nil {
		if r := p.recordOf(p.current); r != nil && r.isUnproven() {
			return r
		}
	}
	return nil
}

func (s *spec) hasFailed(r *record, now time.Time) bool {
	return r.state == rollout.Failed || parseJudgement(r.judgement).Verdict == rollout.Fail ||
		r.isUnwell() && !r.since.IsZero() && now.Sub(r.since) >= s.patience()
}
