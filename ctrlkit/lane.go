package ctrlkit

import "time"

const (
	// slowPass is how long a pass that fails must have taken for its owner to count as slow.
	slowPass = 2 * time.Second
	// laneRetry is when a slow owner that found the lane full asks again.
	laneRetry = time.Second
)

// slowLane holds a place for each slow owner that is being reconciled. Owners behind a
// webhook that hangs would otherwise take every worker. A nil one has no limit.
type slowLane chan struct{}

func newSlowLane(workers int) slowLane { return make(slowLane, max(1, workers/2)) }

// enter returns nil if the owner must wait, and otherwise what to call after its pass.
func (l slowLane) enter(m *memory, now func() time.Time) (leave func(failed bool)) {
	holds := l != nil && m.slow
	if holds {
		select {
		case l <- struct{}{}:
		default:
			return nil
		}
	}
	began := now()
	return func(failed bool) {
		if m.slow = failed && now().Sub(began) >= slowPass; holds {
			<-l
		}
	}
}
