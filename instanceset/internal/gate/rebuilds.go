package gate

import (
	"fmt"
	"slices"
)

// othersCanSpare lets a member's data go only while the others serve without it.
func othersCanSpare(g *gate, r request) Wait {
	why := g.cannotSpare(r.member)
	if why == "" {
		return Wait{}
	}
	return Wait{Reason: reasonRebuildRefused, Message: r.member.Name + " is not rebuilt: " + why, Warn: true}
}

func (g *gate) cannotSpare(m *Member) string {
	all, self := g.removals, count(g.removals.serves(m))
	needsLeader := g.anyRoleReported() && slices.ContainsFunc(g.Roles, func(r Role) bool { return r.Leads })
	switch serving, voters := all.serving-self, all.servingVoters-self; {
	case serving == 0:
		return "no other member serves"
	case m.Role.Leads && (!g.CanSwitchOver || all.leader != m):
		return "it is the leader"
	case needsLeader && all.leader == nil:
		return "no leader serves"
	case m.Ready && g.budget.othersDown(m) > 0:
		return "every other member must serve" + culprit(g.budget.firstDown)
	case m.Ready && (g.unscaled() >= 0 || len(g.allowed) > 0):
		return "another member is coming or going"
	case g.hasVoters() && m.mayVote() && voters <= all.enrolledVoters/2:
		return fmt.Sprintf("%d of %d voters would serve", voters, all.enrolledVoters)
	case !needsLeader && g.budget.othersDown(m) > 0 && serving <= all.enrolled/2:
		return fmt.Sprintf("only %d of %d members serve", serving, all.enrolled)
	}
	return ""
}
