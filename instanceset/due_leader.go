package instanceset

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
)

func (inv *inventory) switchesOver(p *policy) bool {
	return inv.roster.does(Switchover) && !p.stop && len(inv.wanted) > 0
}

// nextLeader picks a member that serves and stays, and of those the one that is least likely
// to go down soon. later says that there would be one, but for what this pass does to it.
func (inv *inventory) nextLeader(p *policy, busy sets.Set[*member]) (heir *member, later bool) {
	rank := func(m *member) []int {
		return []int{count(inv.onCordonedNode(m)), count(m.rebuild || m.needsNewPod()), count(m.outdated()), -p.role(m.role).Priority}
	}
	for _, m := range inv.wanted {
		switch role := p.role(m.role); {
		case !m.Available || !m.serves() || !role.Declared && p.allHaveRoles || role.Leads || p.hasVoters && p.allHaveRoles && !role.Votes:
		case busy.Has(m):
			later = true
		case heir == nil || slices.Compare(rank(m), rank(heir)) < 0:
			heir = m
		}
	}
	return heir, later
}

// cordonedLeader returns a leader that is about to be evicted, if another member is not.
func (inv *inventory) cordonedLeader(p *policy, heir func() (*member, bool)) (leader, to *member) {
	if len(inv.cordoned) == 0 || !inv.switchesOver(p) {
		return nil, nil
	}
	to, _ = heir()
	if leaders := inv.leaders(p); len(leaders) == 1 && inv.onCordonedNode(leaders[0]) && to != nil && !inv.onCordonedNode(to) {
		return leaders[0], to
	}
	return nil, nil
}

func (inv *inventory) leaders(p *policy) []*member {
	return filter(inv.members, func(m *member) bool { return m.Ready && m.role != "" && p.role(m.role).Leads })
}

func (inv *inventory) onCordonedNode(m *member) bool {
	return m.pod != nil && inv.cordoned.Has(m.pod.Spec.NodeName)
}

func cordonedNodes(nodes []corev1.Node) (names sets.Set[string]) {
	for i := range nodes {
		if nodes[i].Spec.Unschedulable {
			names = overlay(names, sets.New(nodes[i].Name))
		}
	}
	return names
}

// nodesOfInterest are the leader's and, if that is cordoned or a switchover is due, all members'.
func (inv *inventory) nodesOfInterest(p *policy, due []Action) (names []string) {
	if inv.scope.opts.Nodes == nil || inv.answers.nodeErr != nil || !inv.switchesOver(p) {
		return nil
	}
	members := inv.leaders(p)
	if slices.ContainsFunc(members, inv.onCordonedNode) || slices.ContainsFunc(due, func(a Action) bool { return a.Kind == Switchover }) {
		members = inv.members
	}
	for _, m := range members {
		if m.Ready && m.pod.Spec.NodeName != "" {
			names = append(names, m.pod.Spec.NodeName)
		}
	}
	return names
}

// describeService says what keeps the service from being whole, though its pods may be.
func describeService(p *policy, inv *inventory) (n notes) {
	if p.stop || len(inv.wanted) == 0 {
		return nil
	}
	if err := inv.answers.nodeErr; err != nil {
		said := n.add(aboutPlan, string(Switchover), "%v", err)
		// The event of a cordon does not come twice.
		if said.warn, said.recheck = true, recheckDue; apierrors.IsForbidden(err) {
			said.recheck = recheckRefused
		}
	}
	if inv.rolesLost(p) {
		n.add(aboutReady, ReasonNoLeader, "no member reports a role any more").recheck = recheckHeld
	}
	if !p.hasLeader || !inv.anyRoleReported() {
		return n
	}
	byRole := map[string][]string{}
	for _, m := range inv.leaders(p) {
		byRole[strings.ToLower(m.role)] = append(byRole[strings.ToLower(m.role)], m.name)
	}
	for _, role := range slices.Sorted(maps.Keys(byRole)) {
		if names := byRole[role]; len(names) > 1 {
			n.add(aboutReady, ReasonNoLeader, "%s and %s both report the role %s", names[0], names[1], role).recheck = recheckHeld
		}
	}
	if len(byRole) == 0 {
		n.add(aboutReady, ReasonNoLeader, "no member that is ready is the leader").recheck = recheckHeld
	}
	return n
}

// describeSilence returns a note to come before all others, or one to come after them. While members
// are leaving, only the status can say how long the silence has lasted, so it must spell that out.
func describeSilence(p *policy, inv *inventory) (first, last notes) {
	if p.stop || len(inv.wanted) == 0 || inv.roster.Membership == nil || inv.roster.known {
		return nil, nil
	}
	said := note{about: aboutReady, reason: ReasonMembershipUnknown, recheck: recheckHeld, message: "the service has not said who its members are"}
	if slices.ContainsFunc(inv.unwanted(), func(m *member) bool { return m.leaving && m.live() }) {
		return notes{inv.timed(p, said, ConditionInstancesReady)}, nil
	}
	if gone := filter(inv.unwanted(), inv.wentUntold); len(gone) > 0 {
		said.message += ". " + gone[0].name + " has data and was never told to leave: if the quorum needs it, give the spec a place for it"
	} else if kept := filter(inv.unwanted(), func(m *member) bool { return m.offline && len(m.pvcs) > 0 }); len(kept) > 0 && !slices.ContainsFunc(inv.wanted, (*member).hasRun) {
		said.message += ". " + kept[0].name + " is offline and has data, so no instance founds a new service: bring it back, or delete its PVCs"
	}
	said.stalls = inv.stoodStill(p, ConditionInstancesReady)
	return nil, notes{said}
}
