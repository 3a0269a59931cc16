package gate

import (
	"cmp"
	"fmt"
)

// removals counts who would still serve as members leave.
type removals struct {
	set      *Set
	needRole bool

	serving, servingVoters int
	leader                 *Member // if it serves
	// voters are those that have run and have not left, and wantedVoters those of the spec.
	voters, wantedVoters int
	firstDown            *Member // of the wanted
	// enrolled are those that stay or have yet to leave, unless the service says otherwise.
	enrolled, enrolledVoters int

	// stopping are the leavers whose pods are terminating, or whose turn it is.
	stopping []*Member
	// voterGoing is a voter among those, or one that is being restarted.
	voterGoing *Member
	// lowest is the leaver that has a pod and the lowest priority.
	lowest *Member
	// kept counts the leavers that still have a live pod.
	kept int
}

func newRemovals(set *Set) *removals {
	r := &removals{set: set, needRole: len(set.Roles) > 0 && !set.RolesOptional && set.anyRoleReported()}
	r.wantedVoters = set.Replicas // also those that wait for an ordinal
	for i := range set.Members {
		m := &set.Members[i]
		stays := m.Moving || m.Wanted && !set.Stopped
		r.serving += count(r.serves(m))
		r.servingVoters += count(r.serves(m) && m.mayVote())
		r.voters += count(m.mayVote() && (stays && m.HasRun || m.Leaving))
		r.wantedVoters -= count(!m.mayVote() && stays)
		if (stays || m.Leaving) && !m.Outside {
			r.enrolled, r.enrolledVoters = r.enrolled+1, r.enrolledVoters+count(m.mayVote())
		}
		if m.Role.Leads && r.serves(m) {
			r.leader = m
		}
		switch {
		case stays:
			if !r.serves(m) {
				r.firstDown = cmp.Or(r.firstDown, m)
			}
			// One that is stuck on a lost node must not stop the set from shrinking.
			if m.Pod == Terminating && m.mayVote() && set.Now.Before(m.RestartedAt.Add(Patience)) {
				r.voterGoing = cmp.Or(r.voterGoing, m)
			}
			continue
		case m.Stranded && !m.Leaving:
			continue // it may never go, and is as far down as it can be brought
		case m.Pod == Terminating:
			r.takeTurn(m)
		case m.Pod == Live:
			r.kept++
		default:
			continue
		}
		if r.lowest == nil || m.Role.Priority < r.lowest.Role.Priority {
			r.lowest = m
		}
	}
	return r
}

// serves does not hold a leaver to minReadySeconds, which is for trusting a new pod.
func (r *removals) serves(m *Member) bool {
	return (m.Available || m.Ready && m.Leaving && !m.Restarting) && (m.Role.Reported || !r.needRole)
}

func (r *removals) takeTurn(m *Member) {
	if r.stopping = append(r.stopping, m); m.mayVote() {
		r.voterGoing = m
	}
}

// lose counts a member as down from now on, and perhaps as gone for good.
func (r *removals) lose(m *Member, forGood bool) {
	if r.serves(m) {
		r.serving--
		if m.mayVote() {
			r.servingVoters, r.voterGoing = r.servingVoters-1, m
		}
	}
	if forGood {
		r.voters -= count(m.mayVote())
		r.kept -= count(m.Pod == Live)
	}
}

// tooFew says why the set cannot do without a leaver, if it cannot.
func (r *removals) tooFew(m *Member) (reason, why string) {
	if r.set.Replicas == 0 {
		return "", ""
	}
	self := count(r.serves(m))
	if left, need := r.serving-self, max(1, r.set.Replicas-r.set.MaxUnavailable); left < need {
		return reasonMaxUnavailable, fmt.Sprintf("%d would serve where %d must%s", left, need, culprit(r.firstDown))
	}
	if voters := max(r.wantedVoters, r.voters-1); r.set.hasVoters() && m.mayVote() && r.servingVoters-self <= voters/2 && voters > 0 {
		return reasonQuorum, fmt.Sprintf("%d of %d voters would serve%s", r.servingVoters-self, voters, culprit(r.firstDown))
	}
	return "", ""
}

// removalTurn keeps to the pod management policy. Pods that are starting do not
// count, or crashing ones would stop the set from shrinking.
func removalTurn(g *gate, r request) Wait {
	if stopping := g.removals.stopping; len(stopping) >= g.Concurrency {
		return after(r, stopping[0])
	}
	return Wait{}
}

func oneVoterAtATime(g *gate, r request) Wait {
	going := g.removals.voterGoing
	if going == nil || !g.hasVoters() || !r.member.mayVote() {
		return Wait{}
	}
	wait := after(r, going)
	if going.Pod == Terminating {
		wait.Recheck = max(0, going.RestartedAt.Add(Patience).Sub(g.Now))
	}
	return wait
}

func leaderLast(g *gate, r request) Wait {
	if lowest := g.removals.lowest; lowest != nil && lowest.Role.Priority < r.member.Role.Priority {
		return after(r, lowest)
	}
	return Wait{}
}

func after(r request, other *Member) Wait {
	return waitf(reasonScaling, "%s is deleted once %s is gone", r.member.Name, other.Name).routine()
}

func enoughStillServe(g *gate, r request) Wait {
	if reason, why := g.removals.tooFew(r.member); reason != "" {
		return waitf(reason, "%s is not deleted: %s", r.member.Name, why)
	}
	return Wait{}
}

// mayYetBeNeeded gives a leaver time to regain readiness if too few serve without it.
func mayYetBeNeeded(g *gate, r request) Wait {
	if reason, _ := g.removals.tooFew(r.member); reason == "" || r.NeverReady || r.member.Offline {
		return Wait{}
	}
	return g.until(r.member.DownSince.Add(Patience), "too few serve without %s, which has until %s to recover before it is deleted", r.member)
}

// notNeededBack keeps a member that lost its pod while it or other leavers were
// being kept because too few would serve, as when their replacements cannot start.
func notNeededBack(g *gate, r request) Wait {
	if r.member.Offline || r.NeverReady || !r.member.Kept && g.removals.kept <= count(r.member.Pod == Live) {
		return Wait{}
	}
	return enoughStillServe(g, r)
}

// dataNotNeeded keeps the PVCs of a member that has left while too few serve. If it went
// when it was down, as from a stopped set, they may hold the only good copy.
func dataNotNeeded(g *gate, r request) Wait {
	if reason, why := g.removals.tooFew(r.member); reason != "" && !r.member.Wanted {
		return waitf(reason, "%s keeps its PVCs: %s", r.member.Name, why)
	}
	return Wait{}
}
