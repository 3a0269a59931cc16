package gate

import (
	"math"
	"time"
)

// Patience is how long a member that has lost readiness gets to regain it before
// it is restarted or removed outside the budget, and how long the next such member
// waits for it afterwards.
const Patience = 2 * time.Minute

// pace spaces out the restarts of members that are not ready. They may be
// recovering, or only lack a quorum. But if none ever served again, a set would
// never get its fix, so each wait has an end.
type pace struct {
	restarting int       // members that were restarted less than Patience ago, and do not serve
	firstFree  time.Time // when the first of those stops counting
	lowestDue  int       // the priority of the first member to be updated or moved
}

func newPace(set *Set, b *budget) *pace {
	p := &pace{lowestDue: math.MaxInt}
	for _, i := range set.Order {
		switch m := &set.Members[i]; {
		case m.Due || m.Moving && m.Pod == Live:
			p.lowestDue = min(p.lowestDue, m.Role.Priority)
		case !b.serves(m) && set.Now.Before(m.RestartedAt.Add(Patience)):
			p.restart(m.RestartedAt)
		}
	}
	return p
}

func (p *pace) restart(at time.Time) {
	if p.restarting++; p.restarting == 1 || at.Add(Patience).Before(p.firstFree) {
		p.firstFree = at.Add(Patience)
	}
}

// paced lets a pod that has never been ready go at once, and so one whose turn it
// would be even if it served.
func paced(g *gate, r request) Wait {
	m, atOnce := r.member, g.MaxUnavailable
	if r.NeverReady || g.budget.othersDown(m) == 0 && m.Role.Priority <= g.pace.lowestDue {
		return Wait{}
	}
	if g.hasVoters() || g.Strategy == Serial {
		atOnce = 1
	}
	if wait := g.until(m.DownSince.Add(Patience), "%s is not ready, and has until %s to recover before it is restarted", m); !wait.Allowed() || g.pace.restarting < atOnce {
		return wait
	}
	if !g.Now.Before(g.pace.firstFree) {
		return Wait{}
	}
	// While the server refuses the restart before it, a time would change the status in every pass.
	wait := waitf(reasonNotReady, "%s is restarted once those before it serve, or have had two minutes to", m.Name)
	wait.Recheck = g.pace.firstFree.Sub(g.Now)
	return wait
}

// until waits for a time. The format takes the member's name and that time.
func (g *gate) until(end time.Time, format string, m *Member) Wait {
	if !g.Now.Before(end) {
		return Wait{}
	}
	wait := waitf(reasonNotReady, format, m.Name, end.UTC().Format(time.RFC3339))
	wait.Recheck = end.Sub(g.Now)
	return wait
}
