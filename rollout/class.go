package rollout

import "time"

// class is where a target stands with the wanted revision.
type class uint8

const (
	// The pending classes: those that have yet to start.
	untouched     class = iota // nothing is known that matters
	queued                     // ToApply
	superseded                 // in flight to another revision
	failedEarlier              // failed on another revision

	started // by this decision

	// The active classes, which take a slot of the window.
	progressing
	soaking
	failing // Failed, and before its deadline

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

func (t *counts) pending() int  { return t[untouched] + t[queued] + t[superseded] + t[failedEarlier] }
func (t *counts) failures() int { return t[failing] + t[timedOut] + t[reportedTimeOut] }
func (t *counts) moving() int   { return t[started] + t[progressing] + t[soaking] }

func (t *counts) add(other *counts) {
	for c, n := range other {
		t[c] += n
	}
}

// classify returns the class of a target that has a status, or false if its
// state is not one of ours.
func (r *rules) classify(s *Status, seen *Observed) (class, bool) {
	c, ok := r.classOnItsRevision(s, seen)
	switch {
	case seen.isCurrent(s):
		return c, ok
	case c.isFailure():
		return failedEarlier, ok
	case c == progressing:
		return superseded, ok
	default:
		return untouched, ok
	}
}

func (r *rules) classOnItsRevision(s *Status, seen *Observed) (class, bool) {
	switch s.State {
	case Succeeded:
		if r.soak > 0 && seen.Now.Before(seen.since(s).Add(r.soak)) {
			return soaking, true
		}
		return succeeded, true
	case Progressing, Failed:
		if r.deadline != nil && !seen.Now.Before(seen.since(s).Add(*r.deadline)) {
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
	default:
		return untouched, false
	}
}

// recheckAt is when time alone moves an active or superseded target to another
// class, or the zero time.
func (r *rules) recheckAt(c class, since time.Time) time.Time {
	switch {
	case c == soaking:
		return since.Add(r.soak)
	case r.deadline != nil:
		return since.Add(*r.deadline)
	default:
		return time.Time{}
	}
}
