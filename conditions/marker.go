package conditions

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/clock"
)

// A Marker records what one reconcile pass finds. Get a new one from a [Set]
// for every pass; it is not safe for concurrent use.
//
// Creating it removes the retired types, adds each missing dependent as Unknown
// and repairs any that the API server would refuse. Every mark then reaches the
// resource, with the root brought up to date, before the call returns.
// Change the conditions that the Set names only through a marker.
type Marker struct {
	set   *Set
	obj   Object
	clock clock.PassiveClock
	now   metav1.Time // zero until first needed

	before []metav1.Condition // as the pass found it; never written to
	list   []metav1.Condition // as of the current call, like generation
	own    *metav1.Condition  // first element of the copy that we may write to
	dirty  bool               // list has not reached obj yet
	rooted bool               // the root follows from list and generation as they are

	generation int64

	progress       string // Reconciling or Stalled, if the caller marked one
	status         *Status
	observedBefore int64
	errs           field.ErrorList
}

// MarkTrue marks a condition True.
func (m *Marker) MarkTrue(conditionType, reason, message string) {
	m.mark(&metav1.Condition{Type: conditionType, Status: metav1.ConditionTrue, Reason: reason, Message: message})
}

// MarkFalse marks a condition False.
func (m *Marker) MarkFalse(conditionType, reason, message string) {
	m.mark(&metav1.Condition{Type: conditionType, Status: metav1.ConditionFalse, Reason: reason, Message: message})
}

// MarkUnknown marks a condition Unknown.
func (m *Marker) MarkUnknown(conditionType, reason, message string) {
	m.mark(&metav1.Condition{Type: conditionType, Status: metav1.ConditionUnknown, Reason: reason, Message: message})
}

// Mark takes the type, status, reason and message of c, such as one from
// [Mirror] or a [Summary]. The generation and the time are the marker's.
//
// As in every mark, a status that is none of the three becomes Unknown, a
// malformed reason becomes [Set.FallbackReason], and the message is made valid
// UTF-8 and cut to 32768 bytes. A mark on the root or on a malformed type is
// left out and reported by [Marker.Err].
func (m *Marker) Mark(c metav1.Condition) { m.mark(&c) }

// Remove deletes an informational condition. A dependent goes back to Unknown,
// as if it had never been marked.
func (m *Marker) Remove(conditionType string) {
	if m.set.rank(conditionType) < m.set.size() {
		m.Mark(unreported(conditionType))
		return
	}
	if m.progress == conditionType {
		m.progress = ""
	}
	m.load()
	m.remove(conditionType)
	m.putRoot()
	m.store()
}

// Root returns the root condition as it stands.
func (m *Marker) Root() metav1.Condition {
	if c := meta.FindStatusCondition(m.obj.GetConditions(), m.set.root()); c != nil {
		return *c
	}
	return unreported(m.set.root())
}

// Err reports the marks that were left out: they named the root or a malformed
// type, or the marker was made for nil. All are mistakes in the program, so
// checking it in tests is enough.
func (m *Marker) Err() error { return m.errs.ToAggregate() }

func (m *Marker) mark(c *metav1.Condition) {
	if c.Type == m.set.root() {
		m.errs = append(m.errs, field.Invalid(typePath(), c.Type, "the root is computed; mark one of its dependents"))
		return
	}
	m.load()
	if c.Type == Reconciling || c.Type == Stalled {
		m.noteProgress(c)
	}
	m.put(c)
	if !m.rooted {
		m.putRoot()
	}
	m.store()
}

func unreported(conditionType string) metav1.Condition {
	return metav1.Condition{
		Type:    conditionType,
		Status:  metav1.ConditionUnknown,
		Reason:  ReasonAwaitingReconciliation,
		Message: "not reported yet",
	}
}
