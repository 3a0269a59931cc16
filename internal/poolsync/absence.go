package poolsync

import (
	"cmp"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit/rollout"
)

// A pool that loses its Nodes in flight can neither pass nor fail. Its record notes when that
// was, so that its deadline and its soak stand still until it is back.

// absentee is a vacant pool: its newest record, and its workload.
type absentee struct {
	record
	workload *member
}

func (s *spec) absentees(inv *inventory) (all []absentee) {
	if s.Rollout == nil || inv.vacant == "" {
		return nil
	}
	vacant, newest := map[string]*member{}, map[string]*appsv1.ControllerRevision{}
	for _, m := range inv.unwanted {
		if m.vacant {
			vacant[m.pool] = m
		}
	}
	for _, obj := range inv.unused {
		name := obj.Labels[s.Keys.PoolLabel]
		if vacant[name] != nil && parseRecord(obj).state != "" && (newest[name] == nil || obj.Revision > newest[name].Revision) {
			newest[name] = obj
		}
	}
	for _, name := range sets.List(sets.KeySet(newest)) {
		all = append(all, absentee{parseRecord(newest[name]), vacant[name]})
	}
	return all
}

func (s *spec) wasInFlight(r *record, now time.Time) bool {
	return r.unfinished() || r.isUnproven() && r.proven && (r.isOnTrial() || !r.hasSoaked(s.soak(), cmp.Or(r.vacated, now)))
}

// isUnproven reports whether the pool has left its last good version for this one.
func (r *record) isUnproven() bool { return r.good != "" && r.good != r.version().String() }

// poolOfAbsentee returns the pool as Nodes would make it.
func (s *spec) poolOfAbsentee(a *absentee) Pool {
	name, label := a.workload.pool, a.workload.nodeLabel
	p := s.NodePool(&metav1.ObjectMeta{Name: name, Labels: map[string]string{label: name}}, label)
	if p.config = s.config.of(name); s.Tweaks != nil {
		s.Tweaks.ApplyTo(&p)
	}
	return p
}

// isOutdated reports whether the spec is known to ask for another version than v of the pool.
func (s *spec) isOutdated(a *absentee, v version) bool {
	p := s.poolOfAbsentee(a)
	if v == a.version() && p.digest(s.shared) == a.inputs {
		return false
	}
	if s.Tweaks == nil { // a pool that was made by hand may have had taints
		p.Tolerations = a.workload.kind.Parts(a.workload.obj).Template.Spec.Tolerations
	}
	r, err := s.renderPool(&p, "")
	return err == nil && v != version{r.kind.GroupVersionKind.Kind, r.revision}
}

// noteAbsences dates the records of the pools that were in flight, and marks those that have missed a rollout or a return.
func (s *spec) noteAbsences(inv *inventory, staged staging, now time.Time) (intents []intent) {
	for _, a := range s.absentees(inv) {
		next := a.record
		if a.vacated.IsZero() && s.wasInFlight(&a.record, now) {
			next.vacated, next.acquitted = now, a.doubted != "" && a.doubted != a.revision
		}
		if v := a.version(); !staged.partial && staged.result.LastGood != "" && a.leftOn != v.String() && s.isOutdated(&a, v) {
			next.leftOn = v.String()
		}
		next.withdrawn = s.isWithdrawn(&a, staged.result.Rollback != nil)
		if !next.equals(&a.record) && len(a.obj.OwnerReferences) > 0 {
			intents = append(intents, s.annotateRevision(a.obj, a.obj.Revision, map[string]string{stampKey: next.String()}, "its pool has lost its Nodes"))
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
