package rollout

import (
	"fmt"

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
	if r, ok := f.rollBack(strategy); ok {
		return r, nil
	}
	f.revertUnhealthy()
	switch r.strategyType {
	case All:
		for i := range f.stages {
			f.startStage(i, class.isPending)
		}
		if f.rollsBack {
			f.breach = f.fleetBreach()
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

// fleetBreach returns the breach of all stages taken together, or nil.
func (f *fleet) fleetBreach() *breach {
	if tolerated := f.maxFailures.of(f.size); sum(f.stages).failures() > tolerated {
		return &breach{stages: f.stages, tolerated: tolerated}
	}
	return nil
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
		switch f.breach = f.stageBreach(i); {
		case f.breach != nil && f.stages[i].hasDeparted: // this may be the next group, in the place of one that is gone
		case !f.hasWindow(i):
			f.startStage(i, class.isPending)
		case f.breach == nil:
			f.fill(window{i, i + 1})
		}
		if t := &f.stages[i].counts; f.breach != nil || t.pending()+t.moving() > 0 {
			return false
		}
	}
	return true
}

// revertUnhealthy gives the last good revision at once to the targets that failed
// on another, have yet to succeed on it or are unreachable. Pacing them would protect nothing.
func (f *fleet) revertUnhealthy() {
	for i := range f.stages {
		f.start(i, func(m *member) bool {
			return (m.class == failedEarlier || m.class == superseded || m.class == away) && f.reverts(m)
		})
	}
}

func (f *fleet) advanceGroups() {
	if !f.walk(f.mandatoryStages) || f.walk(len(f.stages)) || f.anyBreach() {
		return
	}
	// What is already down need not wait for the groups before it.
	for i := range f.stages {
		if w := (window{i, i + 1}); f.hasWindow(i) {
			f.startByName(w, failedEarlier, f.freeSlots(w))
		} else {
			f.startStage(i, func(c class) bool { return c == failedEarlier })
		}
	}
}

func (f *fleet) advanceWindow() {
	if !f.walk(f.mandatoryStages) {
		return
	}
	if f.breach = f.fleetBreach(); f.breach == nil {
		f.fill(window{f.mandatoryStages, len(f.stages)})
	}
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

// isAborted reports whether an abort holds back m.
func (f *fleet) isAborted(_ int, m *member) bool { return f.aborted && !f.seen.wantsLastGood(m.status) }

// isPaused reports whether a pause holds back m. An abort takes it back all the same.
func (f *fleet) isPaused(_ int, m *member) bool { return f.paused && (!f.aborted || !f.reverts(m)) }

func (f *fleet) mayStart(i int, m *member) bool {
	return !f.isPaused(i, m) && !f.isAborted(i, m) && !f.isGated(i, m) && !f.lacksCanary(i, m)
}

// startStage starts the members of stage i whose class is chosen.
func (f *fleet) startStage(i int, chosen func(class) bool) {
	f.start(i, func(m *member) bool { return chosen(m.class) })
}

// start is the only place where a target starts, so that no path can forget the
// pause, an abort, a gate or a missing canary.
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
