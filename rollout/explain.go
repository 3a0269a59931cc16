package rollout

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit"
)

// The reasons of a [Result], its waits and its conditions. Waits come in this order.
const (
	// ReasonRolledBack: the revision failed or was aborted, and the targets are on
	// the last good one or on their way to it.
	ReasonRolledBack = "RolledBack"
	// ReasonAborted: targets are pending, the strategy says abort, and there is no
	// good revision to go back to.
	ReasonAborted = "Aborted"
	// ReasonBreached: there are more failures than the strategy tolerates.
	ReasonBreached = "MaxFailuresBreached"
	// ReasonPaused: targets are pending and the strategy is paused.
	ReasonPaused = "Paused"
	// ReasonNoCanary: targets are pending, and a mandatory group does not exist
	// or has no target that could prove the revision.
	ReasonNoCanary = "NoCanary"
	// ReasonProgressing: targets are taking the revision.
	ReasonProgressing = "Progressing"
	// ReasonSoaking: targets have succeeded, for less than minSuccessTime.
	ReasonSoaking = "Soaking"
	// ReasonUnreachable: nobody can tell how targets that have started, or are due, are doing.
	ReasonUnreachable = "Unreachable"
	// ReasonWindowHeld: the window is full of targets that are not on their way
	// to success, such as tolerated failures.
	ReasonWindowHeld = "WindowHeld"
	// ReasonAwaitingApproval: targets are pending behind a closed gate.
	ReasonAwaitingApproval = "AwaitingApproval"
	// ReasonRolledOut: the rollout is done and no target failed.
	ReasonRolledOut = "RolledOut"
	// ReasonTargetsFailed: the rollout is done, with failures that it tolerated.
	ReasonTargetsFailed = "TargetsFailed"
)

// The types of [Result.Conditions].
const (
	// ConditionRolledOut is True when the rollout is done and no target failed.
	ConditionRolledOut = "RolledOut"
	// ConditionHalted is True when an unfinished rollout needs a person: it is
	// rolled back, aborted, breached, paused or without a canary, or nothing moves and it waits at a
	// gate, on failures or for unreachable targets.
	ConditionHalted = "RolloutHalted"
)

// Conditions returns [ConditionRolledOut] and [ConditionHalted], both with the
// result's reason and message, for an owner of the given generation. Their
// transition time is [Observed.Now]; meta.SetStatusCondition keeps the earlier
// one while the status stays the same.
func (r Result) Conditions(generation int64) []metav1.Condition {
	if r.Reason == "" {
		return nil // The zero Result that comes with an error knows nothing.
	}
	condition := func(conditionType string, isTrue bool) metav1.Condition {
		c := metav1.Condition{
			Type: conditionType, Status: metav1.ConditionFalse, Reason: r.Reason, Message: r.Message,
			ObservedGeneration: generation, LastTransitionTime: metav1.NewTime(r.now).Rfc3339Copy(),
		}
		if isTrue {
			c.Status = metav1.ConditionTrue
		}
		return c
	}
	halts := []string{ReasonRolledBack, ReasonAborted, ReasonBreached, ReasonPaused, ReasonNoCanary, ReasonUnreachable, ReasonWindowHeld, ReasonAwaitingApproval}
	return []metav1.Condition{
		condition(ConditionRolledOut, r.Reason == ReasonRolledOut),
		condition(ConditionHalted, slices.Contains(halts, r.Reason)),
	}
}

// explain fills in the reason, message and waits of r; t counts the whole fleet.
func (f *fleet) explain(t *counts, r *Result) {
	if !r.Done {
		r.Waits = f.waits(t)
		r.Reason, r.Message = r.Waits[0].Reason, r.Waits[0].Message
		return
	}
	r.Reason, r.Message = ReasonRolledOut, fmt.Sprintf("%d of %d targets succeeded", t[succeeded], f.size)
	if n := t.failures(); n > 0 {
		r.Reason = ReasonTargetsFailed
		r.Message += "; failed: " + listNames(f.stages, class.isFailure, n)
	}
}

func (f *fleet) waits(t *counts) (waits []reconcilekit.Wait) {
	waitf := func(reason, format string, args ...any) {
		// A pause and a gate are what the spec asks for, unless the gate is misspelt.
		stuck := reason == ReasonBreached || reason == ReasonUnreachable || reason == ReasonNoCanary || reason == ReasonWindowHeld || reason == ReasonAwaitingApproval && f.unknownGate
		waits = append(waits, reconcilekit.Wait{Reason: reason, Message: fmt.Sprintf(format, args...), Warning: stuck})
	}
	if n := f.countPending(f.isAborted); n > 0 {
		waitf(ReasonAborted, "aborted with %d of %d targets pending, and no good revision to go back to: remove abort to go on", n, f.size)
	}
	if f.breach != nil {
		waitf(ReasonBreached, "%s", f.breach.describe())
	}
	if n := f.countPending(f.isPaused); n > 0 {
		waitf(ReasonPaused, "paused with %d of %d targets pending", n, f.size)
	}
	if n := f.countPending(f.lacksCanary); n > 0 {
		waitf(ReasonNoCanary, "%d of %d targets wait because %s", n, f.size, f.noCanary.describe())
	}
	if n := t[started] + t[progressing]; n > 0 {
		waitf(ReasonProgressing, "%d of %d targets succeeded; updating %s", t[succeeded], f.size,
			listNames(f.stages, func(c class) bool { return c == started || c == progressing }, n))
	}
	if n := t[soaking]; n > 0 {
		waitf(ReasonSoaking, "%d of %d targets succeeded; soaking %s for %s", t[succeeded], f.size,
			listNames(f.stages, func(c class) bool { return c == soaking }, n), f.soak)
	}
	if n := t[unreachable]; n > 0 {
		waitf(ReasonUnreachable, "%d of %d targets succeeded; nothing is known of %s%s", t[succeeded], f.size,
			listNames(f.stages, func(c class) bool { return c == unreachable }, n), quoteJudge(f.stages, Unknown))
	}
	gated := f.countPending(f.isGated)
	if w, found := f.openWindow(); found && len(waits) == 0 && t.pending() > gated {
		if in := sum(f.stagesOf(w)); in[failing]+in[superseded] > 0 {
			waitf(ReasonWindowHeld, "the window of %d is held by %s", f.width(w),
				listNames(f.stagesOf(w), func(c class) bool { return c == failing || c == superseded }, in[failing]+in[superseded]))
		}
	}
	if w, found := f.openWindow(); found && len(waits) == 0 && f.countPending(func(i int, m *member) bool { return m.class == away && i < w.to && f.mayStart(i, m) }) > 0 {
		waitf(ReasonUnreachable, "%d of %d targets succeeded; waiting for contact with %s", t[succeeded], f.size,
			listNames(f.stagesOf(w), func(c class) bool { return c == away }, sum(f.stagesOf(w))[away]))
	}
	if gated > 0 {
		waitf(ReasonAwaitingApproval, "%d of %d targets wait at the gate before %q%s", gated, f.size, truncate(f.gate.GroupName), f.gateRemedy())
	}
	return waits
}

// countPending counts the pending members that are chosen.
func (f *fleet) countPending(chosen func(stage int, m *member) bool) (n int) {
	for i := range f.stages {
		for j := range f.stages[i].members {
			if m := &f.stages[i].members[j]; m.class.isPending() && chosen(i, m) {
				n++
			}
		}
	}
	return n
}

func (f *fleet) gateRemedy() string {
	switch {
	case f.unknownGate:
		return ", but no group has that name: correct or remove the gate"
	case f.seen.Revision == "":
		return ": remove the gate to go on"
	default:
		return fmt.Sprintf(": set its approvedRevision to %q to go on", truncate(f.seen.Revision))
	}
}

func (b *breach) describe() string {
	n, where := sum(b.stages).failures(), ""
	if len(b.stages) == 1 {
		where = " in " + b.stages[0].key.describe()
	}
	return fmt.Sprintf("%d failed%s, %d tolerated: %s%s", n, where, b.tolerated, listNames(b.stages, class.isFailure, n), quoteJudge(b.stages, Fail))
}
