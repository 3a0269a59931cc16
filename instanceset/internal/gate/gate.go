// Package gate is the one place that says whether an instance may go down, or a
// PVC go, now. The rules for each cause are the table in rules.go.
//
// All is worked out from the members alone, so it holds across passes and crashes.
package gate

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
)

// Member is an instance, wanted or not.
type Member struct {
	Name   string
	Wanted bool
	// Moving says that it is not wanted only until its pod has gone.
	Moving bool
	// Leaving says that it is to lose its pod for good, and was not let go before.
	Leaving, Offline bool
	// Kept says that it was leaving in an earlier pass already.
	Kept bool
	// HasRun says that it has or had a pod.
	HasRun bool
	Pod    Pod
	// Ready and Available are as in the status.
	Ready, Available bool
	// Restarting says that a container is about to stop for a new image, if it has not yet.
	Restarting bool
	// Outside says that the service is known not to count it as a full member.
	Outside bool
	// Stranded says that its pod is terminating on a node that has long been silent.
	Stranded bool
	// Draining says that it was taken out of service for an update in place.
	Draining bool
	// Outdated says that it is not on its target, and Due that it is to be updated now.
	Outdated, Due bool
	Role          Role

	// DownSince is when it stopped being ready, or was made if it never was.
	// RestartedAt is when its pod was last deleted, made or given a new image.
	DownSince, RestartedAt time.Time
	// Trouble completes "<name> ..." if it is not serving.
	Trouble string
}

// Pod is the state of a member's pod.
type Pod int

// Live is any pod that is not terminating. Foreign is someone else's, of the member's name.
const (
	Absent Pod = iota
	Live
	Terminating
	Foreign
)

// Role is the part that a member reports.
type Role struct {
	// Reported says that it has one, and Declared that the spec lists it.
	Reported, Declared bool
	Votes, Leads       bool
	Priority           int
}

// mayVote counts a member with no known role as a voter, to err on the safe side.
func (m *Member) mayVote() bool { return !m.Role.Declared || m.Role.Votes }

// Strategy is a value of memberUpdateStrategy.
type Strategy string

// The strategies. A set without roles is Parallel.
const (
	Serial     Strategy = "Serial"
	Parallel   Strategy = "Parallel"
	BestEffort Strategy = "BestEffortParallel"
)

// Set is what the gate knows of a set.
type Set struct {
	Now     time.Time
	Members []Member
	// Order holds the indexes of the wanted and the moving members, in update order.
	Order []int

	// Replicas is how many should serve: none in a stopped set.
	Replicas       int
	Roles          []Role
	Strategy       Strategy
	MaxUnavailable int
	// Concurrency is how many pods may be stopping for good at once.
	Concurrency int
	Stopped     bool
	// Short says that a template is waiting for ordinals.
	Short bool

	// RolesOptional says that a member may serve without a role.
	RolesOptional bool
	// CanSwitchOver says that a leader hands over before it goes.
	CanSwitchOver bool

	// Hold is Options.Hold, for a request's index. It may be nil.
	Hold func(request int) string
}

func (s *Set) hasVoters() bool {
	return slices.ContainsFunc(s.Roles, func(r Role) bool { return r.Votes })
}

func (s *Set) anyRoleReported() bool {
	return slices.ContainsFunc(s.Members, func(m Member) bool { return m.Role.Reported })
}

// Request asks to do something to a member. Of several for one member, only the
// first that is allowed counts.
type Request struct {
	Member int
	Cause  Cause
	// Harmless marks an update that restarts nothing.
	Harmless bool
	// NeverReady says that the pod has never been ready on its revision, and that
	// nothing is lost by giving up on it.
	NeverReady bool
	// Empty marks the start of a member that has no PVC yet. That restarts nothing, and may be refused for long.
	Empty bool
	// Suspect says that the target looks worse than the member's revision.
	Suspect bool
	// Obstacle, if set, is the reason why it cannot be done at all.
	Obstacle string
}

// Wait is why a request must wait. The zero Wait lets it through.
type Wait struct {
	// Reason is that of the condition, and Message is empty if there is nothing to add.
	Reason, Message string
	// Routine says that the member only waits its turn behind one that goes now.
	Routine bool
	// Held says that Options.Hold is the cause, and Obstructed that the obstacle is.
	Held, Obstructed bool
	// Warn says that someone asked for it, and should hear why not.
	Warn bool
	// Recheck, if set, is when the wait ends by itself.
	Recheck time.Duration
}

// Allowed reports whether the request may go ahead.
func (w Wait) Allowed() bool { return w.Reason == "" }

// waitSilently is a wait that needs no message, since another one explains it.
var waitSilently = Wait{Reason: reasonNotReady}

func waitf(reason, format string, args ...any) Wait {
	return Wait{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

func (w Wait) routine() Wait {
	w.Routine = true
	return w
}

// gate is the state of one call of Decide.
type gate struct {
	*Set
	budget   *budget
	removals *removals
	pace     *pace
	allowed  sets.Set[int] // members

	unscaled, inFlight func() int // worked out on first use
}

// request is a Request as a rule sees it.
type request struct {
	Request
	index  int
	member *Member
}

// Decide answers each request in turn, as if those before it had been carried out.
func Decide(set Set, requests []Request) []Wait {
	g := &gate{Set: &set, budget: newBudget(&set), removals: newRemovals(&set), allowed: sets.New[int]()}
	g.pace = newPace(&set, g.budget)
	g.unscaled, g.inFlight = sync.OnceValue(g.firstUnscaled), sync.OnceValue(g.firstInFlight)
	answers, halted := make([]Wait, len(requests)), sets.New[Cause]()
	for i, r := range requests {
		if halted.Has(r.Cause) || g.allowed.Has(r.Member) {
			answers[i] = waitSilently
			continue
		}
		row, m := table[r.Cause], &set.Members[r.Member]
		for _, rule := range row.rules {
			if answers[i] = rule(g, request{r, i, m}); !answers[i].Allowed() {
				break
			}
		}
		switch removal := r.Cause == Remove || r.Cause == RemoveUnready || r.Cause == Left; {
		case answers[i].Allowed():
			g.allow(r, m, removal)
		case removal && answers[i].Held:
			g.removals.takeTurn(m)
		case row.inOrder:
			halted.Insert(r.Cause)
		}
	}
	return answers
}

func (g *gate) allow(r Request, m *Member, removal bool) {
	g.allowed.Insert(r.Member)
	if r.Cause == Update || r.Cause == Move || r.Cause == Rebuild {
		g.budget.take(r.Member)
	}
	if (m.Wanted || m.Moving) && !r.Empty {
		g.pace.restart(g.Now)
	}
	if removal {
		g.removals.takeTurn(m)
	}
	g.removals.lose(m, removal || r.Cause == Release)
}
