package conditions

import (
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit"
)

// MarkReconciling says that work is under way although no dependent shows it.
// It clears [Stalled], and keeps the root from being True.
func (m *Marker) MarkReconciling(reason, message string) { m.MarkTrue(Reconciling, reason, message) }

// MarkStalled says that only a person can help, as when a rollout has halted.
// It clears [Reconciling], and makes the root False.
func (m *Marker) MarkStalled(reason, message string) { m.MarkTrue(Stalled, reason, message) }

// Conclude ends a pass, given the error that the pass ended with. It drops the
// [Reconciling] or [Stalled] of earlier passes, and applies the first of these:
//
//  1. err is terminal ([reconcilekit.IsTerminal], or controller-runtime's
//     reconcile.TerminalError): Stalled, [ReasonInvalidSpec].
//  2. This marker marked Stalled: that stands.
//  3. err is [reconcilekit.ErrNotYet]: Reconciling, [ReasonWaiting].
//  4. err is any other error but a Conflict: Reconciling, [ReasonRetrying].
//  5. This marker marked Reconciling: that stands.
//  6. The root is not True: Reconciling, with the root's reason and message.
//
// A Conflict only says that a write lost a race, so it moves the root neither
// way: a Stalled or Reconciling that an earlier pass marked at this generation
// stays. It counts as any other error if it is between the field managers of a
// server-side apply, or if the [Set] has no dependents and the generation is new.
// Joined errors are terminal, or a Conflict, only if each of them is.
//
// kstatus also compares status.observedGeneration with the generation. A marker
// from [Set.ForStatus] sets it here; with any other, set it yourself.
func (m *Marker) Conclude(err error) {
	conflict := every(err, isRoutineConflict) && (m.set.size() > 0 || m.sawGeneration())
	switch {
	case every(err, isTerminal):
		m.MarkStalled(ReasonInvalidSpec, err.Error())
	case m.progress == Stalled:
	case errors.Is(err, reconcilekit.ErrNotYet):
		m.MarkReconciling(ReasonWaiting, err.Error())
	case err != nil && !conflict:
		m.MarkReconciling(ReasonRetrying, err.Error())
	case conflict && m.hasEarlierProgress():
	case m.progress == "":
		m.deriveProgress()
	}
	if m.status != nil {
		m.status.ObservedGeneration = m.generation
	}
}

// sawGeneration reports whether an earlier pass has reported on this generation.
func (m *Marker) sawGeneration() bool {
	m.load()
	i := index(m.before, m.set.root())
	return i >= 0 && m.before[i].ObservedGeneration == m.generation
}

// hasEarlierProgress reports whether the list has a Stalled or Reconciling of this
// generation that says more than the dependents did.
func (m *Marker) hasEarlierProgress() bool {
	m.load()
	if c := ifTrue(m.list, Stalled); c != nil {
		return c.ObservedGeneration == m.generation
	}
	c := ifTrue(m.list, Reconciling)
	failed, pending, unseen := m.set.survey(m.before, m.generation)
	return c != nil && c.ObservedGeneration == m.generation && failed == nil && pending == nil && unseen < 0
}

func (m *Marker) deriveProgress() {
	m.load()
	m.remove(Stalled)
	m.remove(Reconciling)
	m.putRoot()
	m.store()
	if root := m.Root(); root.Status != metav1.ConditionTrue {
		m.put(&metav1.Condition{Type: Reconciling, Status: metav1.ConditionTrue, Reason: root.Reason, Message: root.Message})
		m.store()
	}
}

// noteProgress keeps Reconciling and Stalled from being True together: kstatus
// would go by whichever is listed first.
func (m *Marker) noteProgress(c *metav1.Condition) {
	switch {
	case c.Status == metav1.ConditionTrue && c.Type == Stalled:
		m.progress = Stalled
		m.remove(Reconciling)
	case c.Status == metav1.ConditionTrue:
		m.progress = Reconciling
		m.remove(Stalled)
	case m.progress == c.Type:
		m.progress = ""
	}
}
