package instanceset

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/gate"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/podupdate"
	"github.com/reconcilekit/reconcilekit/internal/limits"
)

// markUnstarted finds the instances that have had no pod since they were added. Only the status
// tells, since an instance has its PVCs and its place on a revision before its pod is tried.
func (inv *inventory) markUnstarted() {
	if !slices.ContainsFunc(inv.wanted, func(m *member) bool { return m.pod == nil }) {
		return
	}
	last, listed, hadPod := inv.scope.set.Status.InstanceStatus, sets.New[string](), sets.New[string]()
	for _, in := range last {
		if listed.Insert(in.PodName); in.CurrentRevision != "" {
			hadPod.Insert(in.PodName)
		}
	}
	said, listsAll := inv.scope.set.Status.unstarted(), len(last) > 0 && len(last) < limits.StatusEntries
	for _, m := range inv.wanted {
		if m.pod == nil && m.state != MemberJoined && !m.founder && !m.awaited {
			m.waited = said.Has(m.name)
			m.unstarted = m.waited || m.unmade || !m.hasRun() || listsAll && !listed.Has(m.name) || m.state == MemberPrepared && !hadPod.Has(m.name)
			m.refused = m.unstarted && m.foreignPod == nil && inv.answers.noRoom != nil
			inv.refused += count(m.refused)
		}
	}
}

// hasYetToJoin goes by the service or else by the instance's PVCs, which outlast the status in a restore.
func (inv *inventory) hasYetToJoin(m *member) bool {
	return m.hasRun() && !m.founder && !inv.votes(m)
}

// yields reports whether an instance leaves the room in a quota to those that have run. Not for good if
// only its PVCs say that it has no vote, since it may have joined just before they were backed up.
func (inv *inventory) yields(p *policy, m *member) bool {
	return m.waited || inv.hasYetToJoin(m) && (!m.doubted || !inv.stoodStill(p, ConditionInstancesReady))
}

// awaitedVoter returns a member of the service whose PVCs a restore has yet to bring, or nil.
func (inv *inventory) awaitedVoter() *member {
	for _, m := range inv.wanted {
		if inv.roster.Membership != nil && m.awaited && m.pod == nil && !m.outside {
			return m
		}
	}
	return nil
}

// goesOnWithoutRefused reports whether updates leave the refused instances out of their
// count. They do if the others can spare a member.
func (inv *inventory) goesOnWithoutRefused(p *policy) bool {
	if inv.refused == 0 {
		return false
	}
	voters := filter(inv.wanted, func(m *member) bool { return !m.refused && !p.lacksVote(m.role) })
	return p.canSpareWithout(inv.refused, len(inv.wanted)-inv.refused, len(voters), inv.scope.opts.Membership != nil) > 0
}

func (s *InstanceSetStatus) unstarted() (names sets.Set[string]) {
	names = sets.New[string]()
	for _, in := range s.InstanceStatus {
		if in.Unstarted {
			names.Insert(in.PodName)
		}
	}
	return names
}

// givingUpPod returns an instance that is between two pods, or nil. A quota has
// already freed what that one is about to need.
func (inv *inventory) givingUpPod() *member {
	for _, m := range inv.wanted {
		if m.pod != nil && (isOnItsWayOut(m.pod, inv.now) || endedAfterServing(m.pod)) {
			return m
		}
	}
	return nil
}

// isOnItsWayOut is true for a pod that is terminating, and is not stuck in that.
func isOnItsWayOut(pod *corev1.Pod, now time.Time) bool {
	return pod.DeletionTimestamp != nil && now.Before(pod.DeletionTimestamp.Add(gate.Patience))
}

// endedAfterServing is true for a pod that a new one would mend, as after the kubelet has evicted it.
// One that has never been ready would end again at once.
func endedAfterServing(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && podupdate.Ended(pod) && !podupdate.NeverReady(pod)
}
