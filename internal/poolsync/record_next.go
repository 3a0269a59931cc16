package poolsync

import (
	"cmp"
	"time"

	"github.com/reconcilekit/reconcilekit/rollout"
)

// nextRecord returns what is to be recorded of t. m is its workload, and w is what this
// pass writes to that. Either may be nil, but not both.
func (s *spec) nextRecord(t *target, turn turn, m *member, w *wanted, now time.Time) record {
	next := record{progress: progress{state: rollout.Progressing, since: t.reading(now)}}
	if w != nil {
		next.kind, next.revision, next.label, next.inputs, next.copied = w.kind.GroupVersionKind.Kind, w.revision, w.label, w.inputs, w.copied
	} else {
		next.kind, next.revision, next.inputs = m.kind.GroupVersionKind.Kind, m.stamp.revision, m.stamp.inputs
		next.label = cmp.Or(m.stamp.label, m.stamp.revision)
	}
	if m != nil && m.revision() == next.revision {
		if next.progress = t.progressOf(m, s.soak(), now); m == t.serving() {
			next.judgement = turn.judgement
		}
		if r := t.recordOf(m); r != nil && next.unfinished() {
			next.returned = r.returned
		}
	} else if r := t.recordOf(nil); m == nil && r != nil && r.version() == next.version() {
		if next.judgement = turn.judgement; r.unfinished() {
			next.progress = r.progress
			next.since = t.checkedSince(r.since, now)
		}
	}
	if r := t.recordOf(t.serving()); r != nil && r.version() == next.version() {
		next.halts = turn.halts
	}
	next.newcomer, next.withdrawn = turn.newcomer, turn.withdrawn == next.version()
	next.returning = (turn.rolledBack || turn.held && turn.doubted != "") && t.isReturning(next.version())
	next.former, next.before = formerOf(t, turn, next.version()), t.beforeOf(turn, next.version(), now)
	if !s.soaks() { // following the count costs a write for each change
		next.replicas, next.soakBegan = 0, time.Time{}
	}
	switch good := turn.lastGood; {
	// Its failure was tolerated, and a later rollback must not leave it out.
	case turn.goodEverywhere && !next.hasSucceeded() && s.Rollout.RollbackOnFailure:
		next.good = next.version().String()
	case !turn.goodEverywhere && (good != next.version() || !next.hasSucceeded()):
		next.good = good.String()
	}
	if !turn.goodEverywhere && turn.lastGood != next.version() {
		next.passed, next.ailing = turn.passed.String(), turn.ailing && !turn.servedWell(next.version())
		next.unplaced = next.ailing && turn.unplaced
	}
	if !turn.goodEverywhere {
		next.absence = turn.absence
		next.harmed = t.isHarmed(turn, next.version()) && (next.state != rollout.Succeeded || !next.proven)
	}
	if turn.doubted != "" || !turn.goodEverywhere && !turn.servedWell(next.version()) {
		next.doubt = turn.doubt
	}
	return next
}
