package gate

import "slices"

// targetNotSuspect lets a pod that loses readiness keep the revision that works.
func targetNotSuspect(g *gate, r request) Wait {
	if !r.Suspect {
		return Wait{}
	}
	wait := waitf(reasonNotReady, "%s keeps its revision until an updated pod is available", r.member.Name)
	if g.budget.down == len(g.Order) {
		wait.Message += ". If the template is the fix, set the update strategy to OnDelete and delete the pod"
	}
	return wait
}

func scalingDone(g *gate, _ request) Wait {
	switch at := g.unscaled(); {
	case at >= 0 && g.Members[at].Wanted:
		return waitf(reasonScaling, "updates wait for %s to be created", g.Members[at].Name)
	case at >= 0:
		return waitf(reasonScaling, "updates wait for %s to be gone", g.Members[at].Name)
	case g.Short:
		return waitSilently
	}
	return Wait{}
}

// firstUnscaled passes over a member that was let go and is stranded, since that may never be gone.
func (g *gate) firstUnscaled() int {
	return slices.IndexFunc(g.Members, func(m Member) bool {
		return m.Wanted && m.Pod != Live || !m.Wanted && (m.Leaving || m.Pod == Live || m.Pod == Terminating && (!m.Stranded || m.Moving))
	})
}

// updateTurn keeps to the update order and the member strategy. Under Parallel, an
// updated pod that is down stops only those after it. To those before, it counts
// against maxUnavailable.
func updateTurn(g *gate, r request) Wait {
	at, stop := g.budget.place[r.Member], g.inFlight()
	switch {
	case g.budget.last != nil && (stop >= 0 && stop < at || !g.budget.inBatch(at)):
		return g.nextBatch(r)
	case stop >= 0 && (stop < at || g.Strategy != Parallel):
		before := &g.Members[g.Order[stop]]
		return waitf(reasonNotReady, "%s is updated after %s, which %s", r.member.Name, before.Name, before.Trouble)
	case !r.member.Ready:
		return waitSilently // its repair has said why
	}
	return Wait{}
}

// firstInFlight returns a place in the update order, or -1.
func (g *gate) firstInFlight() int {
	return slices.IndexFunc(g.Order, func(i int) bool {
		m := &g.Members[i]
		return g.allowed.Has(i) || m.Draining || !m.Due && !m.Outdated && !g.budget.serves(m)
	})
}

func (g *gate) nextBatch(r request) Wait {
	return waitf(reasonNotReady, "%s is updated after %s", r.member.Name, g.budget.last.Name).routine()
}

func withinBudget(g *gate, r request) Wait {
	switch reason, why := g.budget.exceeded(r.member); {
	case reason == "":
		return Wait{}
	case r.Cause == Move:
		return waitf(reason, "%s is not moved: %s", r.member.Name, why)
	case g.budget.last != nil:
		return g.nextBatch(r)
	default:
		return waitf(reason, "%s is not updated: %s", r.member.Name, why)
	}
}

// withinBudgetOfThoseMade is for a member that is counted as down already. Instances that
// are yet to be made wait for it, so it cannot wait for them, unless it can return to service.
func withinBudgetOfThoseMade(g *gate, r request) Wait {
	if r.member.Draining {
		return withinBudget(g, r)
	}
	made, budget := *g, *g.budget
	budget.down -= budget.unmade
	budget.voters, budget.votersDown = budget.voters-budget.unmade, budget.votersDown-budget.unmade
	made.budget = &budget
	return withinBudget(&made, r)
}

func oneMoveAtATime(g *gate, r request) Wait {
	if g.Strategy != Parallel && g.budget.othersDown(r.member) > 0 {
		return waitf(reasonNotReady, "%s is not moved: members move one at a time%s", r.member.Name, culprit(g.budget.firstDown))
	}
	return Wait{}
}
