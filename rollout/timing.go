package rollout

import "time"

// maxSkew is how far apart two working clocks may be.
const maxSkew = 5 * time.Minute

// timing measures soaks and deadlines, so that a wrong clock reading cannot put
// the end of one out of reach.
type timing struct {
	now      time.Time
	nowIsOff bool // it is now that is wrong, and not a status that lies ahead of it
}

// newTiming doubts seen.Now if it is unset, or precedes every dated status and
// those were dated at different times: one wrong reading cannot explain them all.
func newTiming(seen *Observed) timing {
	var first, last time.Time
	for i := range seen.Statuses {
		since := seen.Statuses[i].Since
		if since.IsZero() {
			continue
		}
		if !since.After(seen.Now) {
			return timing{now: seen.Now}
		}
		if first.IsZero() || since.Before(first) {
			first = since
		}
		if since.After(last) {
			last = since
		}
	}
	return timing{now: seen.Now, nowIsOff: seen.Now.IsZero() || last.Sub(first) > maxSkew}
}

// end returns when a period that began at since is over.
func (t timing) end(since time.Time, period time.Duration) time.Time {
	switch tooFarAhead := since.After(t.now.Add(max(period, maxSkew))); {
	case since.IsZero(), tooFarAhead && t.nowIsOff:
		return t.now.Add(period)
	case tooFarAhead:
		// Counting from now would begin again on every call, and never end.
		return t.now
	default:
		return since.Add(period)
	}
}

func (t timing) isOver(since time.Time, period time.Duration) bool {
	return !t.now.Before(t.end(since, period))
}
