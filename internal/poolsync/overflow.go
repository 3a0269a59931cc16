package poolsync

import (
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/pool"
)

// A pool that is short of nodes keeps one pod more than it has room for, and the others
// take the rest of its share. Only the scheduler can tell when there is room again, and
// that pod has it tell us, with no write. It also keeps a node autoscaler trying.

// overflow moves the replicas of home, which knows of no shortage, to where there is room.
func (s *spec) overflow(inv *inventory, home division, shares []pool.Share, divide divider, now time.Time) (division, error) {
	d := home
	d.pools = slices.Clone(home.pools)
	censuses, served := make([]census, len(d.pools)), make([]int32, len(d.pools))
	capped := make([]bool, len(d.pools))
	for i := range d.pools {
		p, members := &d.pools[i], &inv.pools[i]
		if served[i] = *p.Replicas; members.current != nil && !p.OwnReplicas {
			censuses[i] = s.takeCensus(inv, members.current, now)
			p.shortage = members.nextShortage(censuses[i])
			if after := censuses[i].recheck; after > 0 && (d.recheck == 0 || after < d.recheck) {
				d.recheck = after
			}
		}
		if room, isCapped := s.capOf(members, now); isCapped && !p.OwnReplicas && !p.shortage.short {
			capped[i], p.shortage = true, shortage{short: true, room: room}
		}
	}
	total := sum(served)
	served, err := limitToRoom(d.pools, served, slices.Clone(shares), divide)
	if err != nil {
		return d, err
	}
	d.due, d.unplaced = served, total-sum(served)

	lack := d.unplaced + inv.lackOf(served)
	counts, homeless := slices.Clone(served), d.unplaced
	for i := range d.pools {
		if p := &d.pools[i]; capped[i] {
			// Only asking for its whole share tells when the server allows that.
			counts[i], p.shortage, p.unschedulable = served[i]+p.unschedulable, shortage{}, 0
		} else if p.shortage.short {
			// What fits nowhere waits where it belongs.
			waiting := min(homeless, max(*p.Replicas-served[i], 0))
			homeless -= waiting
			counts[i] = p.countWhenShort(inv.pools[i].current, censuses[i], max(served[i]+max(waiting, 1), shares[i].Min), lack > 0)
		}
	}
	d.lack = s.keepUntilReplaced(inv, &d, shares, counts, lack)
	for i := range counts {
		d.pools[i].Replicas = &counts[i]
	}
	return d, nil
}

// capOf returns how many pods a pool can have, if something other than its nodes limits that.
func (s *spec) capOf(p *poolMembers, now time.Time) (room int32, capped bool) {
	// A stateful workload that is deleted in the foreground stays as long as its pods, and has no successor till then.
	lingers := func(m *member) bool {
		grace := ptr.Deref(m.kind.Parts(m.obj).Template.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
		return m.kind == s.Template.Kind && m.kind.Stateful && m.terminating() &&
			(now.Sub(m.obj.GetDeletionTimestamp().Time)-s.reschedulesAfter()).Seconds() >= float64(grace)
	}
	switch m := p.serving(); {
	case m == nil && slices.ContainsFunc(p.others, lingers):
		return 0, true
	case m != nil && m.isDeniedPods(now.Add(-s.reschedulesAfter())), s.isUnmade(p, now):
		return m.health.ObservedReplicas, true
	}
	return p.count(), p.denial().capped
}

// limitToRoom divides again until no pool has more than its room. It sets how many each
// of pools is short of, and clears the shortage of one that has room for all it gets.
func limitToRoom(pools []Pool, counts []int32, shares []pool.Share, divide divider) (_ []int32, err error) {
	// Each round may push replicas into more pools that are full. The last limits
	// them all, so that the cost stays linear.
	const rounds = 8
	for round, again := 1, true; again && err == nil; round++ {
		again = false
		for i := range pools {
			p := &pools[i]
			if room := p.shortage.room; p.shortage.short && p.unschedulable == 0 && (counts[i] > room || round == rounds && mostOf(shares[i]) > room) {
				p.unschedulable, again = max(counts[i]-room, 1), true
				shares[i].Min, shares[i].Max = min(shares[i].Min, room), &room
			}
		}
		if again {
			counts, err = divide(shares)
		}
	}
	for i := range counts {
		if p := &pools[i]; p.unschedulable == 0 || counts[i] < p.shortage.room {
			p.shortage, p.unschedulable = shortage{}, 0
		}
	}
	return counts, err
}

// countWhenShort returns the count of m, the workload of p. usual includes the pods that
// are to wait, and uncovered says that the other pools do not yet serve in its place.
func (p *Pool) countWhenShort(m *member, c census, usual int32, uncovered bool) int32 {
	short, present, whole := p.shortage, m.health.Replicas, p.shortage.room+p.unschedulable
	switch updating := m.isUpdating(); {
	// Scaling in takes the highest ordinals, which need not be the ones that wait.
	case !updating && m.kind.Stateful:
		return whole
	case !updating:
		return min(usual, whole)
	case short.yielded && uncovered:
		return min(present, whole)
	case short.yielded:
		return min(max(short.room, short.least), whole)
	case m.kind.Stateful && !c.onlyTheLastWait(m, short.room):
		return min(present, whole)
	}
	// A pod that waits counts as unavailable, and would keep the update from going on.
	return short.room
}

// onlyTheLastWait reports whether m can be scaled in to room, and lose neither a pod that runs nor a PVC.
func (c census) onlyTheLastWait(m *member, room int32) bool {
	set, ok := m.obj.(*appsv1.StatefulSet)
	return ok && retainsPVCs(set) && c.span == int64(room)
}

// retainsPVCs reports whether set does so when it is scaled in.
func retainsPVCs(set *appsv1.StatefulSet) bool {
	policy := set.Spec.PersistentVolumeClaimRetentionPolicy
	return policy == nil || policy.WhenScaled != appsv1.DeletePersistentVolumeClaimRetentionPolicyType
}
