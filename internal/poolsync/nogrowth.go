package poolsync

import (
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/rollout"
)

// withoutGrowth limits the pools whose new pods may never serve to the counts that they have,
// if the others have room for the rest.
func (s *spec) withoutGrowth(inv *inventory, shares []pool.Share, now time.Time) []pool.Share {
	if s.Rollout == nil {
		return shares
	}
	limited := slices.Clone(shares)
	var room int64
	for i := range limited {
		share := &limited[i]
		if m := inv.pools[i].current; m != nil && s.mustNotGrow(inv, inv.pools[i].recordOf(m), now) {
			share.Max = ptr.To(min(mostOf(*share), max(share.Min, m.health.Replicas)))
		}
		room += int64(mostOf(*share))
	}
	if room < int64(s.Spread.Replicas) {
		return shares
	}
	return limited
}

// mustNotGrow reports whether the pool of r, which may be nil, has failed on an unproven
// revision. While a vacant pool's replicas need a home, never having served on it is enough.
func (s *spec) mustNotGrow(inv *inventory, r *record, now time.Time) bool {
	switch {
	case r == nil || !r.isUnproven():
		return false
	case r.state == rollout.Failed, parseJudgement(r.judgement).Verdict == rollout.Fail:
		return true
	}
	return r.isUnwell() && (!r.proven && inv.vacant != "" || !r.since.IsZero() && now.Sub(r.since) >= s.patience())
}
