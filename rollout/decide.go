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
	f.revertUnhealthy()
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

// anyBreach reports whether a stage is breached, even one that the walk has not
// reached.
func (f *fleet) anyBreach() bool {
	for i := range f.stages {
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

// revertUnhealthy gives the last good revision at once to the targets that failed
// on another or have yet to succeed on it. Pacing them would protect nothing.
func (f *fleet) revertUnhealthy() {
	for i := range f.stages {
		f.start(i, func(m *member) bool { return (m.class == failedEarlier || m.class == superseded) && f.reverts(m) })
	}
}

func (f *fleet) advanceGroups() {
	if !f.walk(f.mandatoryStages) || f.walk(len(f.stages)) || f.anyBreach() {
		return
	}
	// What is already down need not wait for the groups before it.
	for i := range f.stages {
		f.startStage(i, func(c class) bool { return c == failedEarlier })
	}
}

func (f *fleet) advanceWindow() {
	if !f.walk(f.mandatoryStages) {
		return
	}
	if tolerated := f.maxFailures.of(f.size); sum(f.stages).failures() > tolerated {
		f.breach = &breach{stages: f.stages, tolerated: tolerated}
		return
	}
	f.startByName(failedEarlier, f.freeSlots())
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

// reverts reports whether m is going back to the last good revision. A target
// with no status is new, and has nothing to go back from.
func (f *fleet) reverts(m *member) bool { return m.status != nil && f.seen.wantsLastGood(m.status) }

// isGated reports whether a closed gate holds back m, a member of stage i.
func (f *fleet) isGated(i int, m *member) bool { return i >= f.openStages && !f.reverts(m) }

// lacksCanary reports whether m, a member of stage i, waits for a mandatory group
// that can prove nothing.
func (f *fleet) lacksCanary(i int, m *member) bool {
	return f.noCanary != nil && i >= f.noCanary.stages && !f.seen.wantsLastGood(m.status)
}

func (f *fleet) mayStart(i int, m *member) bool {
	return !f.paused && !f.isGated(i, m) && !f.lacksCanary(i, m)
}

// startStage starts the members of stage i whose class is chosen.
func (f *fleet) startStage(i int, chosen func(class) bool) {
	f.start(i, func(m *member) bool { return chosen(m.class) })
}

// start is the only place where a target starts, so that no path can forget the
// pause, a gate or a missing canary.
func (f *fleet) start(i int, chosen func(*member) bool) {
	s := &f.stages[i]
	if s.counts.pending() == 0 {
		return
	}
	for j := range s.members {
		if m := &s.members[j]; chosen(m) && f.mayStart(i, m) {
			s.counts[m.class]--
			s.counts[started]++
			m.class = started
		}
	}
}

// startByName starts the first n by name of the targets of class c outside
// mandatory groups.
func (f *fleet) startByName(c class, n int) {
	candidates := sum(f.stages[f.mandatoryStages:])[c]
	if n <= 0 || candidates == 0 {
		return
	}
	names := make([]string, 0, candidates)
	for i := f.mandatoryStages; i < len(f.stages); i++ {
		for j := range f.stages[i].members {
			if m := &f.stages[i].members[j]; m.class == c && f.mayStart(i, m) {
				names = append(names, m.name)
			}
		}
	}
	slices.Sort(names)
	for i := f.mandatoryStages; i < len(f.stages); i++ {
		f.start(i, func(m *member) bool { return m.class == c && (n >= len(names) || m.name < names[n]) })
	}
}
