package instanceset

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/gate"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/podupdate"
)

// Until some pod has reported a role, a set goes by readiness alone: nothing may ever report one.

func (inv *inventory) anyRoleReported() bool {
	return slices.ContainsFunc(inv.members, func(m *member) bool { return m.role != "" })
}

// someLackRoles reports whether some members can have no role, as when only the leader has
// one: those that are declared are exclusive and too few to go round, and no other is reported.
func (inv *inventory) someLackRoles(p *policy) bool {
	if len(p.roles) == 0 || p.allHaveRoles {
		return false
	}
	members := filter(inv.members, func(m *member) bool { return m.wanted() || m.live() })
	return len(members) > len(p.roles) && all(members, func(m *member) bool { return m.role == "" || p.role(m.role).Declared })
}

// rolesLost reports whether members have had roles, as only the status remembers, and none has now.
// With a [Membership], the service says who serves.
func (inv *inventory) rolesLost(p *policy) bool {
	last := &inv.scope.set.Status
	return len(p.roles) > 0 && !p.stop && len(inv.wanted) > 0 && inv.scope.opts.Membership == nil && !inv.anyRoleReported() &&
		(last.RolesLost || slices.ContainsFunc(last.InstanceStatus, func(in InstanceStatus) bool { return in.Role != "" }))
}

// awaitRoles paces the update of pods that are ready while the roles are lost, as that of members
// that have lost readiness is. The edit may be the fix, or the roles may be about to return.
func (inv *inventory) awaitRoles(p *policy) note {
	if !inv.rolesLost(p) {
		return note{}
	}
	since := inv.now
	if last := meta.FindStatusCondition(inv.scope.set.Status.Conditions, ConditionInstancesReady); last != nil && last.Status == metav1.ConditionFalse {
		since = last.LastTransitionTime.Time
	}
	for _, m := range filter(inv.wanted, (*member).live) {
		if restarted := podupdate.RestartedAt(m.pod); restarted.After(since) {
			since = restarted
		}
	}
	if left := since.Add(gate.Patience).Sub(inv.now); left > 0 {
		return note{about: aboutUpdates, reason: ReasonNoLeader, recheck: left, message: "the update gives the members time to report their roles again"}
	}
	return note{}
}

// countJoining is [InstanceSetStatus.JoiningReplicas] for a pass that could not be planned, so that a budget keeps up.
func (s *scope) countJoining(seen *Observed, now time.Time) (n int32) {
	p, err := newPolicy(&s.set.Spec)
	if err != nil || !p.allHaveRoles {
		return 0 // nor is there a budget to build
	}
	members := s.liveMembers(s.ownershipIn(seen).children(seen), p.minReady, now)
	for _, m := range members {
		m.roleless, m.outside = m.role == "", m.pod.Labels[outsideKey] != ""
	}
	if all(members, func(m *member) bool { return m.roleless }) {
		return 0
	}
	return int32(len(filter(members, func(m *member) bool { return m.joining(now) })))
}
