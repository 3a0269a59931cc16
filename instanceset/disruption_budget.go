package instanceset

import (
	"strings"

	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/internal/limits"
)

// DisruptionBudget returns a PodDisruptionBudget under which evictions keep the quorum. It
// lets spec.instanceUpdateStrategy's maxUnavailable go, but never half of the voters, so one
// or two voters block a drain. Without roles, every instance counts as a voter. A pod
// that has yet to report its role counts as down, and cannot be evicted while it is ready. With a
// [Membership], a pod that has yet to join, or is to leave, counts as down even if it is ready,
// unless the quorum cannot spare it, as with the second of two voters. That one cannot be evicted.
// A voter leaves only after a status has had the budget count it as down. New instances
// that the server refuses, as for a quota, count as voters that are down, unless there is a Membership.
//
// [Sync] does not write it: keep it in step yourself, as package children does. Pass the set
// with its latest status, so that members which are leaving, or are yet to be adopted, count. One that has left
// stops counting once its pod is gone, or its node has been silent for five minutes. It is a plain
// minAvailable, which works whether or not the owner has a scale subresource. It selects
// the pods that [HeadlessService] does. Sync adds a voter only once the stored budget keeps enough pods for the larger set.
//
// It needs [Options.Evictor], or an update and a drain could each take a member at the same moment.
func DisruptionBudget(set *InstanceSet, opts Options) (*policyv1.PodDisruptionBudget, error) {
	s, err := newScope(set, opts)
	if err != nil {
		return nil, err
	}
	p, err := newPolicy(&set.Spec)
	if err != nil {
		return nil, err
	}
	if opts.Evictor == nil {
		return nil, invalid(field.Required(field.NewPath("options", "Evictor"), "a budget holds only if the set's own updates spend it too"))
	}
	wanted, listed := int(set.Spec.replicas()), set.Status.InstanceStatus
	nonVoters := len(filter(listed, func(in InstanceStatus) bool { return p.lacksVote(in.Role) }))
	members, refused := len(listed), int(set.Status.RefusedReplicas)
	if members == 0 || members >= limits.StatusEntries {
		members = max(members, int(set.Status.Replicas)+refused)
	}
	unmanaged := int(set.Status.UnmanagedReplicas)
	if unmanaged > 0 {
		members = max(members, int(set.Status.Replicas)+refused+unmanaged)
	}
	spare := p.canSpare(wanted - nonVoters)
	if rest := min(wanted, max(wanted, members)-refused); refused > 0 {
		spare = p.canSpareWithout(refused, rest, rest-nonVoters, opts.Membership != nil)
	}
	spare = max(0, spare-int(set.Status.JoiningReplicas))
	if last := meta.FindStatusCondition(set.Status.Conditions, ConditionInstancesReady); last != nil && strings.Contains(last.Message, aboutToLeave) {
		spare = max(0, spare-1)
	}
	minAvailable := max(wanted, members) - spare - refused
	if (p.stop || wanted == 0) && !set.Spec.Paused && unmanaged == 0 {
		minAvailable = 0
	}
	return &policyv1.PodDisruptionBudget{
		ObjectMeta: s.childMeta(set.Name),
		Spec: policyv1.PodDisruptionBudgetSpec{
			MinAvailable: ptr.To(intstr.FromInt(max(0, minAvailable))),
			Selector: &metav1.LabelSelector{
				MatchLabels:      s.podSelector(),
				MatchExpressions: []metav1.LabelSelectorRequirement{{Key: outsideKey, Operator: metav1.LabelSelectorOpNotIn, Values: []string{unbudgeted}}},
			},
		},
	}, nil
}

// aboutToLeave follows a member's name in the status, and has a [DisruptionBudget] spare one less.
const aboutToLeave = " is about to leave the service, and counts as down for drains"

// spendBudgetFirst puts off the label that takes a voter out of a [DisruptionBudget] until a status has
// had the budget count it as down. Another member could else be evicted between our read and that
// write, and then this one too. The notes must come first, so that the status spells them out.
func (inv *inventory) spendBudgetFirst(v verdict) (_ verdict, said notes) {
	if inv.scope.opts.Evictor == nil {
		return v, nil
	}
	last := meta.FindStatusCondition(inv.scope.set.Status.Conditions, ConditionInstancesReady)
	v.allowed = filter(v.allowed, func(in intent) bool {
		votes := in.state == MemberJoined || in.mayNotHaveLeft()
		if in.marks[outsideKey] == "" || !votes || !in.live() || !in.Ready || in.pivotal || in.pod.Labels[outsideKey] == unbudgeted {
			return true
		}
		if len(said) > 0 {
			return false // one at a time
		}
		said.add(aboutReady, string(Leave), "%s%s", in.name, aboutToLeave).recheck = recheckDue
		announced := last == nil || strings.HasPrefix(last.Message, said[0].message)
		if !announced && in.beginsRebuild {
			v.nextRebuild = in.member
		}
		return announced
	})
	return v, said
}

func (p *policy) lacksVote(role string) bool {
	r := p.role(role)
	return r.Declared && !r.Votes
}

// canSpare returns how many instances evictions may take at once.
func (p *policy) canSpare(voters int) int {
	if !p.hasQuorum() {
		return p.maxUnavailable
	}
	return min(p.maxUnavailable, max(0, voters-1)/2)
}

// canSpareWithout is canSpare for the rest of a set of which some instances are refused.
// Only a Membership shows that those have no vote: a fixed list of peers has them already.
func (p *policy) canSpareWithout(refused, rest, voters int, hasMembership bool) int {
	spare := min(p.canSpare(voters), p.maxUnavailableWithout(refused), rest-1)
	if p.hasQuorum() && !hasMembership {
		spare = min(spare, (voters+refused-1)/2-refused)
	}
	return max(0, spare)
}

// maxUnavailableWithout lets refused instances use up all of the limit but one, since it was meant for a larger set.
func (p *policy) maxUnavailableWithout(refused int) int { return max(1, p.maxUnavailable-refused) }

// evicts reports whether pods that are to come back are evicted. Under a budget that
// spares none they could not be, and no drain can race with their deletion.
func (inv *inventory) evicts(p *policy) bool {
	if inv.scope.opts.Evictor == nil {
		return false
	}
	nonVoters := len(filter(inv.members, func(m *member) bool { return p.lacksVote(m.role) }))
	return p.canSpare(int(inv.scope.set.Spec.replicas())-nonVoters) > 0
}
