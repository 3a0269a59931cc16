package placement

import "time"

// steadyTime follows a clock but never runs backwards, so that a reading in the
// far future cannot put off the end of a wait, nor one in the far past bring it on.
type steadyTime struct {
	now            time.Time
	last, previous time.Time // the clock's own readings
}

func (s *steadyTime) advance(reading time.Time) time.Time {
	from := s.last
	if s.previous.After(s.last) && !reading.Before(s.previous) {
		from = s.previous // The clock went back, and has been put right.
	}
	if s.now.IsZero() {
		s.now = reading
	} else {
		s.now = s.now.Add(max(reading.Sub(from), 0))
	}
	s.last, s.previous = reading, s.last
	return s.now
}
