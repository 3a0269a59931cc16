package poolsync

import (
	"cmp"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit/rollout"
)

// A pool that loses its Nodes in flight can neither pass nor fail. Its record notes when that
// was, so that its deadline and its soak stand still until it is back.

// vacatedInFlight returns the newest record of each such pool.
func (s *spec) vacatedInFlight(inv *inventory, now time.Time) (records []record) {
	if s.Rollout == nil || inv.vacant == "" {
		return nil
	}
	vacant, newest := sets.New[string](), map[string]*appsv1.ControllerRevision{}
	for _, m := range inv.unwanted {
		if m.vacant {
			vacant.Insert(m.pool)
		}
	}
	for _, obj := range inv.unused {
		name := obj.Labels[s.Keys.PoolLabel]
		if vacant.Has(name) && parseRecord(obj).state != "" && (newest[name] == nil || obj.Revision > newest[name].Revision) {
			newest[name] = obj
		}
	}
	for _, name := range sets.List(sets.KeySet(newest)) {
		r := parseRecord(newest[name])
		if r.unfinished() || r.isUnproven() && r.proven && (r.isOnTrial() || !r.hasSoaked(s.soak(), cmp.Or(r.vacated, now))) {
			records = append(records, r)
		}
	}
	return records
}

// isUnproven reports whether the pool has left its last good version for this one.
func (r *record) isUnproven() bool { return r.good != "" && r.good != r.version().String() }

// noteVacated dates the records of those pools, once.
func (s *spec) noteVacated(inv *inventory, now time.Time) (intents []intent) {
	for _, r := range s.vacatedInFlight(inv, now) {
		if r.vacated.IsZero() && len(r.obj.OwnerReferences) > 0 {
			r.vacated = now
			intents = append(intents, s.annotateRevision(r.obj, r.obj.Revision, map[string]string{stampKey: r.String()}, "its pool has lost its Nodes"))
		}
	}
	return intents
}

// resumeReturned takes the absence out of the times of each pool that is back. A Deployment's own
// deadline has run on meanwhile, so that failure counts only once it has had the time again.
func (inv *inventory) resumeReturned(now time.Time) {
	for i := range inv.pools {
		m, r := inv.pools[i].serving(), inv.pools[i].recordOf(nil)
		if r == nil {
			continue
		}
		if !r.vacated.IsZero() {
			if r.returned = now; m != nil && m.health.Replicas == 0 && r.unfinished() {
				m.health.RolledOut = false // its pods were scaled away, which is no success
			}
			for _, at := range []*time.Time{&r.since, &r.soakBegan} {
				if !at.IsZero() && now.After(r.vacated) {
					*at = at.Add(now.Sub(r.vacated))
				}
			}
		}
		if m == nil || r.returned.IsZero() || r.state == rollout.Failed || m.version() != r.version() {
			continue
		}
		if d, ok := m.obj.(*appsv1.Deployment); ok {
			if left := m.timeUntil(r.returned.Add(progressDeadline(d)), now); left > 0 {
				m.recheck, m.health.FailureReason, m.health.FailureMessage = left, "", ""
			}
		}
	}
}
