// Package gate is the one place that says whether an instance may go down, or a
// PVC go, now. The rules for each cause are the table in rules.go.
//
// All is worked out from the members alone, so it holds across passes and crashes.
package gate

import (
	"fmt"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
)

// Member is an instance, wanted or not.
type Member struct {
	Name   string
	Wanted bool
	// Moving says that it is not wanted only until its pod has gone.
	Moving bool
	Pod    Pod
	// Ready and Available are as in the status.
	Ready, Available bool
	// Outdated says that it is not on its target, and Due that it is to be updated now.
	Outdated, Due bool
	Role          Role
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
	Votes              bool
	Priority           int
}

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
	// Members are the wanted ones in the order of their names, and then the others.
	Members []Member
	// Order holds the indexes of the wanted and the moving members, in update order.
	Order []int

	Roles          []Role
	Strategy       Strategy
	MaxUnavailable int
	// Ordered is OrderedReady. Otherwise Concurrency pods may be starting or
	// stopping at once, of which Starting are.
	Ordered               bool
	Concurrency, Starting int
	Stopped               bool
	// Short says that a template is waiting for ordinals.
	Short bool

	// Hold is Options.Hold, for a request's index. It may be nil.
	Hold func(request int) string
}

// Request asks to take a member down.
type Request struct {
	Member int
	Cause  Cause
	// Disrupts is false for an update that restarts nothing.
	Disrupts bool
	// Recreates says that the update needs a new pod.
	Recreates bool
	// Suspect says that the target looks worse than the member's revision.
	Suspect bool
	// Obstacle, if set, is why the change cannot be made at all.
	Obstacle Wait
}

// Wait is why a request must wait. The zero Wait lets it through.
type Wait struct {
	// Reason is that of the condition, and Message is empty if there is nothing to add.
	Reason, Message string
	// Routine says that the member only waits its turn behind one that goes now.
	Routine bool
	// Held says that Options.Hold is the cause, and Obstructed that the obstacle is.
	Held, Obstructed bool
}

// Allowed reports whether the request may go ahead.
func (w Wait) Allowed() bool { return w.Reason == "" }

// unsaid is a wait that an earlier one explains.
var unsaid = Wait{Reason: reasonNotReady}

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
	*budget
	allowed sets.Set[int] // members
	asked   map[Cause]int // requests before this one

	unscaled, inFlight func() int // worked out on first use
	leaving            []int      // members whose pods are on their way out
}

// Decide answers each request in turn, as if those before it had been carried out.
func Decide(set Set, requests []Request) []Wait {
	g := &gate{Set: &set, budget: newBudget(&set), allowed: sets.New[int](), asked: map[Cause]int{}}
	g.unscaled, g.inFlight = sync.OnceValue(g.firstUnscaled), sync.OnceValue(g.firstInFlight)
	for i, m := range slices.Backward(set.Members) {
		if m.Pod == Terminating && !m.Moving && (!m.Wanted || set.Stopped) {
			g.leaving = append(g.leaving, i)
		}
	}
	answers, halted := make([]Wait, len(requests)), sets.New[Cause]()
	for i, r := range requests {
		if answers[i] = unsaid; halted.Has(r.Cause) || g.allowed.Has(r.Member) {
			continue
		}
		row := table[r.Cause]
		for _, rule := range row.rules {
			if answers[i] = rule(g, request{r, i, &set.Members[r.Member]}); !answers[i].Allowed() {
				break
			}
		}
		g.asked[r.Cause]++
		switch {
		case answers[i].Allowed():
			g.allow(r)
		case row.inOrder && (!answers[i].Held || r.Cause != Remove || set.Ordered):
			halted.Insert(r.Cause)
		}
	}
	return answers
}

func (g *gate) allow(r Request) {
	g.allowed.Insert(r.Member)
	switch r.Cause {
	case Update, Move:
		g.take(r.Member)
	case Remove:
		if g.Ordered {
			g.leaving = append(g.leaving, r.Member)
		}
	}
}

// request is a Request as a rule sees it.
type request struct {
	Request
	index  int
	member *Member
}
