package instanceset

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit/internal/limits"
)

// status only reads what the stages returned.
func (s *scope) status(p *policy, inv *inventory, t targets, made []intent, blocked sets.Set[*member], n notes) InstanceSetStatus {
	status := InstanceSetStatus{
		ObservedGeneration: s.owner.Object.GetGeneration(),
		Selector:           inv.selection.labels.String(),
		AssignedOrdinals:   s.assignedOrdinals(inv),
		RefusedReplicas:    int32(inv.refused),
		RolesLost:          inv.rolesLost(p),
		KeptRevisions:      inv.keptRevisions(p, t),
		Conditions:         slices.Clone(s.set.Status.Conditions),
	}
	status.UnmanagedReplicas = inv.countUnmanaged()
	var byRank [ranks][]*member
	listed := 0
	for _, m := range inv.members {
		if m.pod == nil && !m.wanted() && !m.leaving {
			continue
		}
		status.Replicas += int32(count(m.pod != nil))
		status.ReadyReplicas += int32(count(m.Ready))
		status.AvailableReplicas += int32(count(m.Available))
		status.JoiningReplicas += int32(count(m.joining(inv.now)))
		status.UpdatedReplicas += int32(count(m.upToDate()))
		if rank := m.rank(blocked.Has(m)); len(byRank[rank]) < limits.StatusEntries && !inv.writtenOff(m) {
			byRank[rank] = append(byRank[rank], m)
			listed++
		}
	}
	status.InstanceStatus = slices.Grow(status.InstanceStatus, min(listed, limits.StatusEntries))
	tried := sets.New[*member]()
	for _, in := range made {
		tried.Insert(in.member)
	}
	for _, list := range byRank {
		for _, m := range list[:min(len(list), limits.StatusEntries-len(status.InstanceStatus))] {
			status.InstanceStatus = append(status.InstanceStatus, instanceStatus(m, tried.Has(m) || inv.restoreIsOver))
		}
	}
	s.markConditions(&status, p, n, inv.now)
	return status
}

// countUnmanaged leaves out the pods that are being adopted, which are among the replicas.
func (inv *inventory) countUnmanaged() int32 {
	n := len(inv.selection.unlabelled)
	for i := 0; n > 0 && i < len(inv.wanted); i++ {
		n -= count(inv.selection.unlabelled.Has(inv.wanted[i].pod))
	}
	return int32(n)
}

// writtenOff reports whether an instance has left the set, and all that remains of it is a pod
// on a lost node. It is not listed, so that a [DisruptionBudget] does not count it as a member.
func (inv *inventory) writtenOff(m *member) bool {
	return !m.wanted() && !m.leaving && !m.moving() && !m.live() && inv.silentFor(m, strandedAfter)
}

// joining is true from before its pod is ready, so that no eviction can come between that and our
// next pass. One that is outside or doubted has a label that tells the budget.
func (m *member) joining(now time.Time) bool {
	return m.roleless && m.live() && !m.outside && !m.doubted && (m.Ready || now.Before(m.startEnds()))
}

func (m *member) upToDate() bool {
	return m.wanted() && m.live() && !m.outdated() && !m.drifted && m.failed == ""
}

const ranks = 5

// rank orders instances in the status, worst first.
func (m *member) rank(blocked bool) int {
	switch {
	case blocked || m.pod != nil && !m.Ready:
		return 0
	case m.pod == nil:
		return 1
	case !m.Available:
		return 2
	case !m.upToDate():
		return 3
	}
	return 4
}

// instanceStatus calls an instance unstarted only once something would else pass for a sign that it has run.
func instanceStatus(m *member, tried bool) InstanceStatus {
	return InstanceStatus{
		PodName: m.name, TemplateName: m.templateName, CurrentRevision: m.podRevision, UpdateRevision: m.asked(), Role: m.role,
		Ready: m.Ready, Available: m.Available, UpToDate: m.upToDate(), Unstarted: m.unstarted && (tried || m.hasRun()),
	}
}
