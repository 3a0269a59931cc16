package rollout

import (
	"slices"
	"time"
)

// class is where a target stands with the wanted revision.
type class uint8

const (
	// The pending classes: those that have yet to start.
	untouched     class = iota // nothing is known that matters
	queued                     // ToApply
	superseded                 // in flight to another revision
	failedEarlier              // failed on another revision
	away                       // unreachable on another revision

	started // by this decision

	// The active classes, which take a slot of the window.
	progressing
	soaking
	failing // Failed, and before its deadline
	unreachable

	timedOut        // past its deadline
	reportedTimeOut // reported as TimeOut
	succeeded
	skipped

	classCount
)

func (c class) isPending() bool { return c < started }
func (c class) isFailure() bool { return c == failing || c == timedOut || c == reportedTimeOut }

// counts has the number of targets in each class.
type counts [classCount]int

func (t *counts) pending() int {
	return t[untouched] + t[queued] + t[superseded] + t[failedEarlier] + t[away]
}
func (t *counts) failures() int { return t[failing] + t[timedOut] + t[reportedTimeOut] }
func (t *counts) moving() int   { return t[started] + t[progressing] + t[soaking] + t[unreachable] }

func (t *counts) add(other *counts) {
	for c, n := range other {
		t[c] += n
	}
}

// classify returns the class of a target that has a status, or false if its
// state is not one of ours.
func (f *fleet) classify(m *member) (class, bool) {
	c, ok := f.classOnItsRevision(m.status)
	switch {
	case c == succeeded && m.onTrial:
		return soaking, ok // until the judge has had the last word
	case f.seen.isCurrent(m.status):
		return c, ok
	case c.isFailure():
		return failedEarlier, ok
	case c == progressing:
		return superseded, ok
	case c == unreachable:
		return away, ok
	default:
		return untouched, ok
	}
}

func (f *fleet) classOnItsRevision(s *Status) (class, bool) {
	switch s.State {
	case Succeeded:
		if f.soak > 0 && !f.timing.isOver(s.Since, f.soak) {
			return soaking, true
		}
		return succeeded, true
	case Progressing, Failed:
		if f.deadline != nil && f.timing.isOver(s.Since, *f.deadline) {
			return timedOut, true
		}
		if s.State == Failed {
			return failing, true
		}
		return progressing, true
	case ToApply:
		return queued, true
	case TimeOut:
		return reportedTimeOut, true
	case Skip:
		return skipped, true
	case Unreachable:
		return unreachable, true
	default:
		return untouched, false
	}
}

// recheckAt is when time alone moves an active or superseded target to another
// class, or the zero time.
func (f *fleet) recheckAt(m *member) time.Time {
	switch {
	case m.class == unreachable, m.class == soaking && f.timing.isOver(m.status.Since, f.soak):
		return time.Time{}
	case m.class == soaking:
		return f.timing.end(m.status.Since, f.soak)
	case f.deadline != nil:
		return f.timing.end(m.status.Since, *f.deadline)
	default:
		return time.Time{}
	}
}

func (m *member) isAiling() bool { return m.status != nil && m.status.Ailing }

// excuse skips the members of s that fail as they did before, if another can try the
// revision in their stead.
func (f *fleet) excuse(s *stage) {
	if !slices.ContainsFunc(s.members, func(m member) bool { return !m.isAiling() && m.canProve() && !f.seen.wantsLastGood(m.status) }) {
		return
	}
	for j := range s.members {
		if m := &s.members[j]; m.isAiling() && m.class.isFailure() {
			m.class = skipped
		}
	}
}
