package rollout

import (
	"fmt"

	"github.com/reconcilekit/reconcilekit"
)

// Rollback says that a revision is rolled back, and why. Keep it where it outlives
// a restart and a lost status: once the targets are back, nothing else shows that
// the revision failed.
type Rollback struct {
	// Revision is the [Observed.Revision] that is rolled back. For any other, the
	// Rollback is void.
	Revision string `json:"revision"`
	// Aborted says that the cause is [Strategy.Abort], and no breach.
	Aborted bool `json:"aborted,omitempty"`
	// Message names the failures, in a line of bounded length.
	Message string `json:"message,omitempty"`
}

// Stands reports whether r, which may be nil, still keeps the revision rolled back. An abort
// never does: it lasts only while the strategy says so.
func (r *Rollback) Stands(strategy Strategy, revision string) bool {
	return r != nil && strategy.RollbackOnFailure && !r.Aborted && r.Revision == revision
}

// rollBack returns the whole decision if the revision is to be rolled back.
func (f *fleet) rollBack(strategy Strategy) (Result, bool) {
	if !f.rollsBack && !f.aborted || !anyMember(f.stages, f.canGoBack) {
		return Result{}, false
	}
	if stored := f.seen.Rollback; stored.Stands(strategy, f.seen.Revision) {
		return f.rolledBack(*stored), true
	}
	if b := f.breachByRevision(); b != nil {
		return f.rolledBack(Rollback{Revision: f.seen.Revision, Message: b.describe()}), true
	}
	if f.aborted {
		return f.rolledBack(Rollback{Revision: f.seen.Revision, Aborted: true}), true
	}
	return Result{}, false
}

// canGoBack reports whether m has a last good revision other than the wanted one.
func (f *fleet) canGoBack(m *member) bool {
	return f.seen.lastGoodOf(m.status) != "" && !f.seen.wantsLastGood(m.status)
}

// stays reports whether a rollback leaves m as it is.
func (f *fleet) stays(m *member) bool {
	return m.status != nil && m.status.Stays && m.status.Judgement.Verdict != Fail && !f.aborted
}

// breachByRevision returns a breach that calls for a rollback, even in a stage that
// the walk has not reached. Failures of targets that the revision leaves as they
// were, that were failing already or that stay are not enough: going back would mend none of them.
func (f *fleet) breachByRevision() *breach {
	if !f.rollsBack {
		return nil
	}
	blames := func(b *breach) bool {
		return b != nil && anyMember(b.stages, func(m *member) bool {
			return m.class.isFailure() && !m.isAiling() && !f.stays(m) && !f.seen.wantsLastGood(m.status)
		})
	}
	perGroup := f.strategyType == ProgressivePerGroup
	for i := range f.stages {
		if b := f.stageBreach(i); (perGroup || i < f.mandatoryStages) && blames(b) {
			return b
		}
	}
	if b := f.fleetBreach(); !perGroup && blames(b) {
		return b
	}
	return nil
}

func anyMember(stages []stage, chosen func(*member) bool) bool {
	for i := range stages {
		for j := range stages[i].members {
			if chosen(&stages[i].members[j]) {
				return true
			}
		}
	}
	return false
}

// rolledBack sends back every target that has left its last good revision.
func (f *fleet) rolledBack(cause Rollback) Result {
	r := Result{
		Rollback: &cause, Breached: !cause.Aborted, Removed: f.removed, Judgements: f.judgements,
		LastGood: f.seen.LastGood, now: f.seen.Now,
	}
	var t counts
	held, staying := 0, 0
	for i := range f.stages {
		for j := range f.stages[i].members {
			m := &f.stages[i].members[j]
			switch good := f.seen.lastGoodOf(m.status); {
			case m.status == nil, m.hasLeft, good == "", m.status.State == Skip:
			case m.status.Revision == good && m.class == superseded:
				r.requeueBy(f.recheckAt(m))
				m.class = progressing
			case m.status.Revision == good && m.class == soaking:
				r.requeueBy(f.recheckAt(m)) // the revision does not change it, and the counts do when its soak ends
			case m.status.Revision == good:
			case f.stays(m):
				m.class = skipped
				staying++
			case f.paused && !f.aborted:
				held++
			default:
				r.Revert = append(r.Revert, Target{Name: m.name, Group: f.stages[i].key, State: ToApply})
				m.class = progressing
			}
			t[m.class]++
		}
	}
	r.Progress = f.progress(&t)
	r.Waits = []reconcilekit.Wait{{Reason: ReasonRolledBack, Message: cause.describe(), Warning: true}}
	if staying > 0 {
		r.Waits[0].Message += fmt.Sprintf("; %d of %d targets stay, because the revision that they would return to has failed", staying, f.size)
	}
	if held > 0 {
		r.Waits = append(r.Waits, reconcilekit.Wait{Reason: ReasonPaused, Message: fmt.Sprintf("paused with %d of %d targets yet to go back", held, f.size)})
		r.Waits[0].Message += "; " + r.Waits[1].Message
	}
	if n := t[progressing]; n > 0 {
		returning := listNames(f.stages, func(c class) bool { return c == progressing }, n)
		r.Waits = append(r.Waits, reconcilekit.Wait{Reason: ReasonProgressing, Message: "returning " + returning + " to the last good revision"})
	}
	r.Reason, r.Message = r.Waits[0].Reason, r.Waits[0].Message
	return r
}

func (r Rollback) describe() string {
	if r.Aborted {
		return fmt.Sprintf("revision %q was aborted, and is rolled back until abort is removed", truncate(r.Revision))
	}
	return fmt.Sprintf("revision %q is rolled back until the spec changes: %.2000s", truncate(r.Revision), r.Message)
}
