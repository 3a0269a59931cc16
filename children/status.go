package children

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/internal/limits"
	"github.com/reconcilekit/reconcilekit/internal/nilcheck"
	"github.com/reconcilekit/reconcilekit/internal/pass"
)

// recheck is for what no watch of children reports: a stranger's object that goes,
// a kind that is installed, or the end of a child whose kind has left the list.
const recheck = 30 * time.Second

// result adds to plan a wait for each child that needs one, and sums them up.
func (s *scope) result(list []*wanted, d decision, plan reconcilekit.Plan, err error) Result {
	var summary conditions.Summary
	report := func(named id, st state) {
		summary.Add(named.String(), st.status, st.reason, st.message)
		if st.status != metav1.ConditionTrue && st.reason != ReasonPending && st.reason != ReasonWriteFailed && len(plan.Waits) < limits.StatusEntries {
			message := named.String() + ": " + cmp.Or(st.message, st.reason)
			plan.Waits = append(plan.Waits, reconcilekit.Wait{Reason: st.reason, Message: message, Warning: st.status == metav1.ConditionFalse})
		}
		if st.reason == ReasonNameTaken || st.reason == ReasonLost || st.reason == ReasonTerminating {
			plan.RecheckAfter(recheck)
		}
	}
	r := Result{}
	if !s.terminating() {
		r.Children = make([]Status, len(list))
		for _, w := range list {
			report(w.id, d.states[w.index])
			r.Children[w.index] = statusOf(w, d.states[w.index])
		}
		for _, w := range d.list {
			r.noteWithdrawn(w, d.states[w.index], d.final.notes[w.key].Data)
			if isPreview := w.index >= len(list); isPreview && d.states[w.index].status == metav1.ConditionFalse {
				report(w.id, d.states[w.index])
			}
		}
	}
	for _, m := range d.remaining {
		report(m.id, m.state)
		r.Leftovers = append(r.Leftovers, Status{Kind: m.id.kind, Key: m.id.key, Health: Progressing, Reason: m.state.reason, Message: m.state.message})
	}
	unfinished := len(d.remaining) > 0
	for _, st := range d.states {
		unfinished = unfinished || st.current == nil
	}
	if wait := s.nextResend(d); wait > 0 {
		plan.RecheckAfter(wait)
	}
	if d.capped {
		plan.Waitf(ReasonPending, "a pass writes at most %d objects", limits.CreatesPerPass)
	}
	if d.capped || unfinished && len(plan.Steps) > 0 && err == nil {
		plan.RecheckAfter(pass.Soon)
	}
	c := summary.Condition(ConditionChildrenReady)
	switch {
	case err != nil && c.Status != metav1.ConditionFalse:
		c = conditionFor(err)
	case s.terminating() && len(d.remaining) == 0:
		c = metav1.Condition{Status: metav1.ConditionUnknown, Reason: ReasonTerminating, Message: "the owner is being deleted"}
	}
	r.Plan, r.Condition = plan, stamped(c, s.owner.Object, s.now, madeOnceOf(d))
	return r
}

func statusOf(w *wanted, st state) Status {
	status := Status{Kind: w.id.kind, Key: w.id.key, Health: Progressing, Reason: st.reason, Message: st.message}
	switch st.status {
	case metav1.ConditionTrue:
		status.Health, status.Reason = Healthy, ""
	case metav1.ConditionFalse:
		status.Health = Failed
	}
	if isSource(w.id.kind) && st.data() != nil {
		status.Digest = partOf(w.kind, st.data())
	}
	return status
}

// failed is the result of a pass that could not plan.
func failed(owner reconcilekit.Object, now time.Time, err error) Result {
	return Result{Condition: stamped(conditionFor(err), owner, now, madeOnceIn(owner))}
}

func conditionFor(err error) metav1.Condition {
	if reconcilekit.IsTerminal(err) {
		return metav1.Condition{Status: metav1.ConditionFalse, Reason: conditions.ReasonInvalidSpec, Message: err.Error()}
	}
	return metav1.Condition{Status: metav1.ConditionUnknown, Reason: conditions.ReasonRetrying, Message: err.Error()}
}

// stamped makes c valid as it stands.
func stamped(c metav1.Condition, owner reconcilekit.Object, now time.Time, once []string) metav1.Condition {
	c.Type, c.LastTransitionTime = ConditionChildrenReady, metav1.Unix(max(now.Unix(), 0), 0)
	c.Message = endingWith(c.Message, madeOnceText(once))
	if !nilcheck.IsNil(owner) {
		c.ObservedGeneration = owner.GetGeneration()
	}
	return c
}

// JoinConditions returns the one condition that an owner with two lists publishes: the worse of
// their [Result.Condition], or else the first. Its message keeps what [Sync] reads back for either list.
func JoinConditions(first, second metav1.Condition) metav1.Condition {
	bestFirst := []metav1.ConditionStatus{metav1.ConditionTrue, metav1.ConditionUnknown, metav1.ConditionFalse}
	if slices.Index(bestFirst, second.Status) > slices.Index(bestFirst, first.Status) {
		first, second = second, first
	}
	text, end := cutMadeOnce(first.Message)
	_, otherEnd := cutMadeOnce(second.Message)
	first.Message = endingWith(text, end+otherEnd)
	return first
}
