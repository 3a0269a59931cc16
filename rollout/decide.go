package rollout

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit"
)

// Decide says which targets take the wanted revision now, by the rules in the
// package comment. It is pure: it changes neither argument and keeps nothing.
// Its cost is linear in the number of targets, apart from sorting.
//
// An invalid strategy is a [*reconcilekit.InvalidSpecError]. A target without a
// name, a second status for one target and an unknown state are the caller's
// mistakes, and wrap a [*field.Error]. With an error nothing starts.
func Decide(strategy Strategy, seen Observed) (Result, error) {
	r, errs := strategy.parse(field.NewPath("rolloutStrategy"))
	if len(errs) > 0 {
		return Result{}, &reconcilekit.InvalidSpecError{Errs: errs}
	}
	f, err := newFleet(r, &seen)
	if err != nil {
		return Result{}, fmt.Errorf("deciding a rollout: %w", err)
	}
	switch r.strategyType {
	case All:
		for i := range f.stages {
			f.startStage(i, class.isPending)
		}
	case Progressive:
		f.advanceWindow()
	case ProgressivePerGroup:
		f.advanceGroups()
	}
	return f.result(), nil
}

// breach is a set of stages with more failures than they tolerate.
type breach struct {
	stages    []stage
	tolerated int
}

// stageBreach returns the breach of stage i on its own, or nil.
func (f *fleet) stageBreach(i int) *breach {
	s, tolerated := &f.stages[i], 0
	if i >= f.mandatoryStages {
		tolerated = f.maxFailures.of(len(s.members))
	}
	if s.counts.failures() <= tolerated {
		return nil
	}
	return &breach{stages: f.stages[i : i+1], tolerated: tolerated}
}

// anyBreach reports whether one of the first n stages is breached, even one
// that the walk has not reached.
func (f *fleet) anyBreach(n int) bool {
	for i := range n {
		if f.stageBreach(i) != nil {
			return true
		}
	}
	return false
}

// walk starts the first unfinished one of the first n stages, and reports
// whether there was none.
func (f *fleet) walk(n int) (passed bool) {
	for i := range n {
		f.startStage(i, class.isPending)
		f.breach = f.stageBreach(i)
		if t := &f.stages[i].counts; f.breach != nil || t.pending()+t.moving() > 0 {
			return false
		}
	}
	return true
}

// startFailed starts, out of turn, the targets of the first n stages that
// failed on another revision: waiting cannot protect what is already down.
func (f *fleet) startFailed(n int) {
	for i := range n {
		f.startStage(i, func(c class) bool { return c == failedEarlier })
	}
}

func (f *fleet) advanceGroups() {
	if all := len(f.stages); !f.walk(all) && !f.anyBreach(all) {
		f.startFailed(all)
	}
}

func (f *fleet) advanceWindow() {
	passed := f.walk(f.mandatoryStages)
	tolerated := f.maxFailures.of(f.size)
	if sum(f.stages).failures() > tolerated {
		if passed {
			f.breach = &breach{stages: f.stages, tolerated: tolerated}
		}
		return
	}
	if f.anyBreach(f.mandatoryStages) {
		return
	}
	f.startFailed(f.mandatoryStages)
	f.startByName(failedEarlier, f.freeSlots())
	if !passed {
		return
	}
	f.startByName(superseded, f.freeSlots())
	for _, c := range []class{queued, untouched} {
		// A superseded target that a gate holds back is still in flight.
		f.startByName(c, f.freeSlots()-sum(f.stages)[superseded])
	}
}

// window is how many targets outside mandatory groups may be in flight.
func (f *fleet) window() int {
	total := f.size
	for i := range f.mandatoryStages {
		total -= len(f.stages[i].members)
	}
	if n := f.maxConcurrency.of(total); n > 0 {
		return n
	}
	return total
}

func (f *fleet) freeSlots() int {
	t := sum(f.stages[f.mandatoryStages:])
	return f.window() - t.moving() - t[failing]
}

// mayStart reports whether neither a pause nor a gate holds stage i back.
func (f *fleet) mayStart(i int) bool { return !f.paused && i < f.openStages }

// startStage starts the members of stage i whose class is chosen.
func (f *fleet) startStage(i int, chosen func(class) bool) {
	f.start(i, func(m *member) bool { return chosen(m.class) })
}

// start is the only place where a target starts, so that no path can forget the
// pause or the gates.
func (f *fleet) start(i int, chosen func(*member) bool) {
	s := &f.stages[i]
	if !f.mayStart(i) || s.counts.pending() == 0 {
		return
	}
	for j := range s.members {
		if m := &s.members[j]; chosen(m) {
			s.counts[m.class]--
			s.counts[started]++
			m.class = started
		}
	}
}

// startByName starts the first n by name of the targets of class c outside
// mandatory groups.
func (f *fleet) startByName(c class, n int) {
	if n <= 0 || f.openStages <= f.mandatoryStages {
		return
	}
	open := f.stages[f.mandatoryStages:f.openStages]
	candidates := sum(open)[c]
	if candidates == 0 {
		return
	}
	chosen := func(m *member) bool { return m.class == c }
	if n < candidates {
		names := namesOf(open, func(other class) bool { return other == c }, candidates)
		slices.Sort(names)
		chosen = func(m *member) bool { return m.class == c && m.name <= names[n-1] }
	}
	for i := f.mandatoryStages; i < f.openStages; i++ {
		f.start(i, chosen)
	}
}
