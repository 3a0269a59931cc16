package gate

import "slices"

// Cause is why a member is to go down.
type Cause int

// The causes.
const (
	Ended       Cause = iota // its pod has stopped for good
	MoveUnready              // as Move, but it is down anyway
	Move                     // its ordinal passes to another template
	Remove                   // it is scaled in, offline or stopped
	Repair                   // as Update, but it is down anyway: this is what undoes a bad template
	Update                   // it is outdated, or its image was edited
	DeletePVCs               // it has left, and whenScaled is Delete
)

// table holds the rules that a request of each cause must pass, in order. To add
// a reason to hold a restart back, write a rule and list it here.
var table = map[Cause]struct {
	// inOrder makes a request that waits hold back the later ones of its cause, so
	// that none overtakes it, least of all the leader.
	inOrder bool
	rules   []rule
}{
	Ended:       {false, []rule{noObstacle}},
	MoveUnready: {false, []rule{hook}},
	Move:        {true, []rule{withinBudget, oneMoveAtATime, hook}},
	Remove:      {true, []rule{removalTurn, hook}},
	Repair:      {false, []rule{targetNotSuspect, noObstacle, hook}},
	Update:      {true, []rule{scalingDone, updateTurn, withinBudget, noObstacle, canComeBack, hook}},
	DeletePVCs:  {false, []rule{podGone}},
}

type rule func(*gate, request) Wait

// These are among the reasons that package instanceset exports.
const (
	reasonNotReady       = "NotReady"
	reasonScaling        = "Scaling"
	reasonHeld           = "Held"
	reasonMaxUnavailable = "MaxUnavailable"
	reasonQuorum         = "Quorum"
)

func noObstacle(_ *gate, r request) Wait {
	r.Obstacle.Obstructed = !r.Obstacle.Allowed()
	return r.Obstacle
}

func hook(g *gate, r request) Wait {
	if g.Hold != nil && r.Disrupts {
		if why := g.Hold(r.index); why != "" {
			return Wait{Reason: reasonHeld, Message: r.member.Name + " is held back: " + why, Held: true}
		}
	}
	return Wait{}
}

// targetNotSuspect lets a pod that loses readiness keep the revision that works.
func targetNotSuspect(_ *gate, r request) Wait {
	if r.Suspect {
		return waitf(reasonNotReady, "%s keeps its revision until an updated pod is available", r.member.Name)
	}
	return Wait{}
}

func scalingDone(g *gate, _ request) Wait {
	switch at := g.unscaled(); {
	case at >= 0 && g.Members[at].Wanted:
		return waitf(reasonScaling, "updates wait for %s to be created", g.Members[at].Name)
	case at >= 0:
		return waitf(reasonScaling, "updates wait for %s to be gone", g.Members[at].Name)
	case g.Short:
		return unsaid
	}
	return Wait{}
}

func (g *gate) firstUnscaled() int {
	return slices.IndexFunc(g.Members, func(m Member) bool {
		return m.Wanted && m.Pod != Live || !m.Wanted && (m.Pod == Live || m.Pod == Terminating)
	})
}

// updateTurn keeps to the update order and the member strategy. Under Parallel, an
// updated pod that is down stops only those after it. To those before, it counts
// against maxUnavailable.
func updateTurn(g *gate, r request) Wait {
	at, stop := g.place[r.Member], g.inFlight()
	switch {
	case g.last != nil && (stop >= 0 && stop < at || !g.inBatch(at)):
		return g.nextBatch(r)
	case stop >= 0 && (stop < at || g.Strategy != Parallel):
		before := &g.Members[g.Order[stop]]
		return waitf(reasonNotReady, "%s is updated after %s, which %s", r.member.Name, before.Name, before.Trouble)
	case !r.member.Ready:
		return unsaid // its repair has said why
	}
	return Wait{}
}

// firstInFlight returns a place in the update order, or -1.
func (g *gate) firstInFlight() int {
	return slices.IndexFunc(g.Order, func(i int) bool {
		m := &g.Members[i]
		return g.allowed.Has(i) || !m.Due && !m.Outdated && !g.serves(m)
	})
}

func (g *gate) nextBatch(r request) Wait {
	return waitf(reasonNotReady, "%s is updated after %s", r.member.Name, g.last.Name).routine()
}

func withinBudget(g *gate, r request) Wait {
	switch reason, why := g.exceeded(r.member); {
	case reason == "":
		return Wait{}
	case r.Cause == Move:
		return waitf(reason, "%s is not moved: %s", r.member.Name, why)
	case g.last != nil:
		return g.nextBatch(r)
	default:
		return waitf(reason, "%s is not updated: %s", r.member.Name, why)
	}
}

// canComeBack keeps a serving pod whose successor would have to wait for a pod
// that is down although it has been updated.
func canComeBack(g *gate, r request) Wait {
	if !r.Recreates || !g.Ordered || r.Member == 0 {
		return Wait{}
	}
	if before := &g.Members[r.Member-1]; !before.Available && !before.Outdated {
		return waitf(reasonNotReady, "%s is not updated: its new pod would wait for %s, which %s", r.member.Name, before.Name, before.Trouble)
	}
	return Wait{}
}

func oneMoveAtATime(g *gate, r request) Wait {
	if g.Strategy != Parallel && g.othersDown(r.member) > 0 {
		return waitf(reasonNotReady, "%s is not moved: members move one at a time%s", r.member.Name, culprit(g.firstDown))
	}
	return Wait{}
}

// removalTurn keeps to the pod management policy.
func removalTurn(g *gate, r request) Wait {
	switch {
	case g.Ordered && len(g.leaving) > 0:
		return waitf(reasonScaling, "%s is deleted once %s is gone", r.member.Name, g.Members[g.leaving[0]].Name).routine()
	case !g.Ordered && g.Starting+len(g.leaving)+g.asked[Remove] >= g.Concurrency:
		return waitf(reasonScaling, "at most %d pods may be starting or stopping at once", g.Concurrency).routine()
	}
	return Wait{}
}

// podGone keeps a PVC while any pod may use it, or the instance may yet be wanted.
func podGone(g *gate, r request) Wait {
	if r.member.Pod != Absent || g.Stopped || g.Short {
		return unsaid
	}
	return Wait{}
}
