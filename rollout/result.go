package rollout

import (
	"slices"
	"time"

	"github.com/reconcilekit/reconcilekit"
)

// Result is one decision. Its lists of targets follow the order of the groups,
// and within a group the order in which the targets were given.
type Result struct {
	// Start are the targets to give the wanted revision now, with the state
	// ToApply. They are listed again until their status says that they have it.
	Start []Target
	// Active are the targets that started earlier and are still in flight:
	// Progressing, Unreachable, Failed before their deadline, or Succeeded and soaking.
	Active []Target
	// TimedOut are the Progressing and Failed targets that are past their
	// deadline, with the state TimeOut.
	TimedOut []Target
	// Removed are the sorted names that have a status but are in no group. Clean them up.
	// One that failed on the revision is listed only once its failure counts no more.
	Removed []string
	// Departed are the targets that failed on the revision and left, or nil. If a status can
	// vanish before its target is in Removed, store this for [Observed.Departed].
	Departed *Departures

	// Rollback is set while the revision is rolled back. Store it, nil too, for the
	// next call, and before you act on Revert: that erases the failures behind it.
	Rollback *Rollback
	// Revert are the targets to give their last good revision, with the state ToApply.
	// They are listed again until their status says that they have it, so you may take them in turn.
	Revert []Target

	// Trials are the targets to ask the [Judge] about, if [Observed.Evidence] is
	// set. Decide again with the answers, without which none ends its soak.
	Trials []Trial
	// Judgements are those that have changed, by target. Store each for
	// [Status.Judgement], and drop it when the target gets another revision.
	Judgements map[string]Judgement

	// Breached reports that the rollout has halted on more failures than it
	// tolerates. It goes on when they recover or the revision changes.
	Breached bool
	// Done reports that no target is left to start or to wait for, and nothing
	// is breached. Some may have failed: see Progress.
	Done bool
	// Progress counts the targets as they stand once Start is applied.
	Progress Progress
	// LastGood is [Observed.Revision] once that has succeeded on every target that
	// is not skipped, and until then [Observed.LastGood]. Store it for the next call.
	// With rollbackOnFailure, a rollout that is Done with tolerated failures counts too.
	LastGood string

	// Reason is that of the first of Waits, or when Done the outcome:
	// [ReasonRolledOut] or [ReasonTargetsFailed].
	Reason string
	// Message explains Reason in a line of bounded length. It has no times,
	// so a status that quotes it changes only when the rollout does.
	Message string
	// Waits are all that the rollout waits for, most pressing first. There is at
	// least one unless it is Done.
	Waits []reconcilekit.Wait
	// RequeueAfter is the time until a soak ends, a deadline passes or the judge is
	// due again, which no event will announce. Zero means never.
	RequeueAfter time.Duration

	now time.Time
}

// Target is a cluster, pool or other thing that a [Result] lists.
type Target struct {
	// Name is as in [Group.Targets].
	Name string
	// Group is the key of the group in which it counts.
	Group GroupKey
	// State is the one that it is judged to be in; each list of [Result] says which.
	State State
	// RecheckAt is when an active target's soak ends or its deadline passes, and
	// otherwise the zero time.
	RecheckAt time.Time
}

// +kubebuilder:object:generate=true

// Progress sums a rollout up for the status of a CRD. Every target is in
// exactly one of the counts after Total.
type Progress struct {
	// Revision is what is being rolled out, and what a gate is approved for.
	// +optional
	Revision string `json:"revision,omitempty"`
	// Total is the number of targets.
	// +optional
	Total int32 `json:"total"`
	// Pending targets wait for their turn.
	// +optional
	Pending int32 `json:"pending"`
	// Progressing targets have started, and have not yet succeeded or failed.
	// During a rollback they are on their way back, and are then pending.
	// +optional
	Progressing int32 `json:"progressing"`
	// Soaking targets have succeeded, for less than minSuccessTime so far.
	// +optional
	Soaking int32 `json:"soaking"`
	// Succeeded targets are done and healthy.
	// +optional
	Succeeded int32 `json:"succeeded"`
	// Failed targets have failed or timed out on this revision.
	// +optional
	Failed int32 `json:"failed"`
	// Skipped targets are left out.
	// +optional
	Skipped int32 `json:"skipped"`
	// Unreachable targets have started, and nobody can tell how they are doing.
	// +optional
	Unreachable int32 `json:"unreachable,omitempty"`
}

func (f *fleet) result() Result {
	t := sum(f.stages)
	r := Result{
		Start:      newList(t[started]),
		Active:     newList(t[progressing] + t[soaking] + t[failing] + t[unreachable]),
		TimedOut:   newList(t[timedOut]),
		Removed:    f.toCleanUp(),
		Departed:   f.departed,
		Breached:   f.breach != nil,
		Done:       f.breach == nil && t.pending()+t.moving() == 0,
		Progress:   f.progress(t),
		Judgements: f.judgements,
		LastGood:   f.seen.LastGood,
		now:        f.seen.Now,
	}
	if r.Done && f.isGood(t) {
		r.LastGood = f.seen.Revision
	}
	for i := range f.stages {
		f.report(&f.stages[i], &r)
	}
	f.explain(t, &r)
	return r
}

func (f *fleet) progress(t *counts) Progress {
	return Progress{
		Revision:    f.seen.Revision,
		Total:       int32(f.size),
		Pending:     int32(t.pending()),
		Progressing: int32(t[started] + t[progressing]),
		Soaking:     int32(t[soaking]),
		Succeeded:   int32(t[succeeded]),
		Failed:      int32(t.failures()),
		Skipped:     int32(t[skipped]),
		Unreachable: int32(t[unreachable]),
	}
}

// isGood reports whether the revision of a finished rollout has earned the right to pass
// gates. One that got round a closed gate by skipping targets, or because its group is empty, has not.
//
// A rollback is for a rollout under way. If one target that stays broken kept a
// revision from being good, an outage months later would undo every update since.
func (f *fleet) isGood(t *counts) bool {
	if t.failures() > 0 && !f.rollsBack || t[skipped] > 0 && f.gate != nil || slices.ContainsFunc(f.gates, f.isClosedAndEmpty) {
		return false
	}
	return slices.ContainsFunc(f.stages, func(s stage) bool {
		return slices.ContainsFunc(s.members, func(m member) bool { return m.class == succeeded && m.canProve() })
	})
}

// newList returns a list with space for n targets, or nil for none.
func newList(n int) []Target {
	if n == 0 {
		return nil
	}
	return make([]Target, 0, n)
}

// report adds the members of s to the lists of r.
func (f *fleet) report(s *stage, r *Result) {
	for j := range s.members {
		m := &s.members[j]
		if m.onTrial {
			r.Trials = append(r.Trials, Trial{Name: m.name, Group: s.key, Revision: m.status.Revision, Since: m.status.Since})
			r.requeueBy(r.now.Add(judgeEvery))
		}
		switch m.class {
		case started:
			r.Start = append(r.Start, Target{Name: m.name, Group: s.key, State: ToApply})
		case timedOut:
			r.TimedOut = append(r.TimedOut, Target{Name: m.name, Group: s.key, State: TimeOut})
		case progressing, soaking, failing, unreachable:
			at := f.recheckAt(m)
			r.Active = append(r.Active, Target{Name: m.name, Group: s.key, State: m.status.State, RecheckAt: at})
			r.requeueBy(at)
		case superseded:
			// At its deadline it counts as failed, and may start out of turn.
			r.requeueBy(f.recheckAt(m))
		}
	}
}

func (r *Result) requeueBy(at time.Time) {
	if at.IsZero() {
		return
	}
	if after := at.Sub(r.now); r.RequeueAfter == 0 || after < r.RequeueAfter {
		r.RequeueAfter = after
	}
}
