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
//  1. err is terminal ([reconcilekit.IsTerminal]): Stalled, [ReasonInvalidSpec].
//  2. This marker marked Stalled: that stands.
//  3. err is [reconcilekit.ErrNotYet]: Reconciling, [ReasonWaiting].
//  4. err is any other error: Reconciling, [ReasonRetrying].
//  5. This marker marked Reconciling: that stands.
//  6. The root is not True: Reconciling, with the root's reason and message.
//
// kstatus also compares status.observedGeneration with the generation. A marker
// from [Set.ForStatus] sets it here; with any other, set it yourself.
func (m *Marker) Conclude(err error) {
	switch {
	case err != nil && reconcilekit.IsTerminal(err):
		m.MarkStalled(ReasonInvalidSpec, err.Error())
	case m.progress == Stalled:
	case errors.Is(err, reconcilekit.ErrNotYet):
		m.MarkReconciling(ReasonWaiting, err.Error())
	case err != nil:
		m.MarkReconciling(ReasonRetrying, err.Error())
	case m.progress == "":
		m.deriveProgress()
	}
	if m.status != nil {
		m.status.ObservedGeneration = m.generation
	}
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
