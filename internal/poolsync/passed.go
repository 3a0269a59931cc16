package poolsync

import (
	"time"

	"github.com/reconcilekit/reconcilekit/pool"
)

// A pool that is failing, unreachable or gated keeps every newer revision from becoming the
// last good one. So each pool notes the newest that it has passed, and goes back no further.

// passedOf returns that version, or the zero one. A version counts only once another is
// wanted, since its own rollout may still fail elsewhere.
func (s *spec) passedOf(t *target, good version, now time.Time) version {
	r := t.recordOf(nil)
	if r == nil || r.version() == good {
		return version{}
	}
	if t.invalid || t.finding.state == pool.Failed || s.nameOf(r.version()) == t.revision || r.isOnTrial() || !r.hasSoaked(s.soak(), now) {
		return parseVersion(r.passed)
	}
	if m := t.serving(); m != nil && m.version() == r.version() && !t.progressOf(m, s.soak(), now).hasSoaked(s.soak(), now) {
		return parseVersion(r.passed)
	}
	return r.version()
}

// wayBack returns the version that a rollback gives the pool.
func (t turn) wayBack() version {
	switch {
	case t.restored != version{}:
		return t.restored
	case t.catchesUp:
		return t.due
	case t.stopsAtPassed:
		return t.passed
	}
	return t.lastGood
}

// spare returns the other version whose data is kept for a rollback, or "".
func (r *record) spare() string {
	if r.passed != "" && r.passed != r.version().String() {
		return r.passed
	}
	return r.good
}
