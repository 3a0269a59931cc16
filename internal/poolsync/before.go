package poolsync

import (
	"cmp"
	"fmt"
	"time"

	"github.com/reconcilekit/reconcilekit/rollout"
)

// A pool is judged against how it was doing before its turn. One that goes back need do no better
// than it did then, and a rollback does not take one back into the outage that its update ended.

// before is what a pool's record keeps of the last time that it left a version which it had served well.
type before struct {
	// had is how many pods were available.
	had int32
	// short says that it was to have more, and sick that most had been down for an [outage].
	short, sick bool
}

// beforeOf returns that for a record of the version next. After a crash, the workload has left already.
func (t *target) beforeOf(turn turn, next version, now time.Time) before {
	m, r := t.serving(), t.recordOf(nil)
	switch {
	case turn.goodEverywhere, r == nil && (m == nil || m.version() == next):
		return before{}
	case r != nil && (m == nil || r.version() == next || !turn.servedWell(r.version())):
		return r.before
	}
	had := m.health.AvailableReplicas
	lasted := r != nil && r.isUnwell() && !r.since.IsZero() && now.Sub(r.since) >= outage
	return before{had: had, short: had < m.expected(), sick: had < m.expected()-had && lasted}
}

// isBackAsBefore reports whether m has gone back, and lacks pods only as it did before. r is its record, or nil.
func (m *member) isBackAsBefore(r *record) bool {
	if !m.isShortAsBefore(r) || r.had == 0 || r.isUnproven() && r.passed != r.version().String() {
		return false
	}
	return m.health.Current && !m.isUpdating()
}

// isShortAsBefore reports whether m lacked pods before its turn, and has lost none since. r is its record, or nil.
func (m *member) isShortAsBefore(r *record) bool {
	return r != nil && r.short && m.health.AvailableReplicas >= r.had
}

// isOverdue reports whether a pool has failed, or has yet to succeed after a deadline. If time alone will make it so, turn is rechecked then.
func (s *spec) isOverdue(status *rollout.Status, turn *turn, now time.Time) bool {
	if status.State != rollout.Progressing {
		return status.State == rollout.Failed
	}
	left := cmp.Or(status.Since, now).Add(s.patience()).Sub(now)
	if left > 0 {
		turn.recheck = min(cmp.Or(turn.recheck, left), left)
	}
	return left <= 0
}

// spareRemedied takes out of a rollback the pools for which the revision is a remedy: it follows an outage,
// or is the one before the last good one. They go back only if it fails there, and has gained them nothing.
// It returns a note for the rollback's message, or "" if there are none.
func (s *spec) spareRemedied(targets []target, turns []turn, seen *rollout.Observed, judged map[string]rollout.Judgement) string {
	spared := 0
	for i := range targets {
		t, status := &targets[i], &seen.Statuses[i]
		m := t.serving()
		r := t.recordOf(m)
		if m == nil || r == nil || status.Revision != t.revision || status.LastGood == "" || status.LastGood == t.revision || turns[i].doubted != "" ||
			!r.sick && !s.wantsFormer(t) || status.Judgement.Verdict == rollout.Fail || judged[t.Name].Verdict == rollout.Fail {
			continue
		}
		has := m.health.AvailableReplicas
		if has > r.had || has == r.had && has > 0 && r.proven || !s.isOverdue(status, &turns[i], seen.Now) {
			status.LastGood = status.WantRevision
			spared++
		}
	}
	if spared == 0 {
		return ""
	}
	return fmt.Sprintf("; %d of %d pools keep it, since it follows an outage there or is a revert", spared, len(targets))
}
