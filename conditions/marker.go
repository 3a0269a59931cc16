package conditions

import (
	"slices"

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
type Marker struct {
	set   *Set
	obj   Object
	clock clock.PassiveClock
	now   metav1.Time // zero until first needed

	before []metav1.Condition // as the pass found it; never written to
	list   []metav1.Condition // as of the current call
	own    *metav1.Condition  // first element of the copy that we may write to
	dirty  bool               // list has not reached obj yet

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

// Err reports the marks that were left out because they named the root or a
// malformed type. Both are mistakes in the program, so checking it in tests is
// enough.
func (m *Marker) Err() error { return m.errs.ToAggregate() }

func (m *Marker) mark(c *metav1.Condition) {
	if c.Type == m.set.root() {
		m.errs = append(m.errs, field.Invalid(typePath(), c.Type, "the root is computed; mark one of its dependents"))
		return
	}
	m.load()
	m.set.sanitize(c)
	if c.Type == Reconciling || c.Type == Stalled {
		m.noteProgress(c)
	}
	m.put(c)
	m.putRoot()
	m.store()
}

// start leaves a sound list alone, so that a root from an older generation
// keeps saying which generation it speaks for.
func (m *Marker) start() {
	m.load()
	m.before = m.list
	for _, retired := range m.set.Retired {
		m.remove(retired)
	}
	mended := m.mend(m.set.root())
	for i := range m.set.size() {
		dependent, _ := m.set.dependent(i)
		mended = m.mend(dependent) || mended
	}
	if mended {
		m.putRoot()
	}
	m.store()
}

// mend sees to it that the list has one valid condition of the type, and
// reports whether that took a change.
func (m *Marker) mend(conditionType string) bool {
	i := index(m.list, conditionType)
	if i >= 0 && valid(&m.list[i]) && index(m.list[i+1:], conditionType) < 0 {
		return false
	}
	if i < 0 || !validStatus(m.list[i].Status) {
		placeholder := unreported(conditionType)
		m.remove(conditionType)
		m.put(&placeholder)
		return true
	}
	c := m.list[i]
	m.set.sanitize(&c)
	c.ObservedGeneration = max(c.ObservedGeneration, 0)
	c.LastTransitionTime = m.transitionTime(&c)
	m.remove(conditionType)
	m.insert(&c)
	return true
}

// put is the one place where generation and time are stamped.
func (m *Marker) put(c *metav1.Condition) {
	c.ObservedGeneration = m.generation()
	i := index(m.list, c.Type)
	if i >= 0 && sameContent(&m.list[i], c) && !m.list[i].LastTransitionTime.IsZero() {
		return
	}
	c.LastTransitionTime = m.transitionTime(c)
	if i < 0 {
		m.insert(c)
		return
	}
	m.edit()
	m.list[i] = *c
}

// transitionTime prefers the time from before the pass, so that a status which
// leaves and returns within one pass has not moved.
func (m *Marker) transitionTime(c *metav1.Condition) metav1.Time {
	for _, list := range [...][]metav1.Condition{m.before, m.list} {
		if old := meta.FindStatusCondition(list, c.Type); old != nil && old.Status == c.Status && !old.LastTransitionTime.IsZero() {
			return old.LastTransitionTime
		}
	}
	if m.now.IsZero() {
		if m.clock == nil {
			m.clock = clock.RealClock{}
		}
		m.now = stamp(m.clock.Now())
	}
	return m.now
}

func (m *Marker) insert(c *metav1.Condition) {
	if errs := validateType(c.Type); len(errs) > 0 {
		m.errs = append(m.errs, errs...)
		return
	}
	m.edit()
	m.list = append(m.list, *c)
	m.own = &m.list[0]
	m.set.sort(m.list)
}

func (m *Marker) remove(conditionType string) {
	if index(m.list, conditionType) < 0 {
		return
	}
	m.edit()
	m.list = slices.DeleteFunc(m.list, func(c metav1.Condition) bool { return c.Type == conditionType })
}

// edit makes list safe to write to. Copying at the first change keeps a settled
// pass free of copies, and the slice that the pass found intact.
func (m *Marker) edit() {
	m.dirty = true
	if len(m.list) == 0 {
		m.list = nil
	} else if &m.list[0] != m.own {
		m.list = slices.Clone(m.list)
		m.own = &m.list[0]
	}
}

// load reads the list anew for every call, since others may add to it between marks.
func (m *Marker) load() { m.list = m.obj.GetConditions() }

func (m *Marker) store() {
	if m.dirty {
		m.obj.SetConditions(m.list)
		m.dirty = false
	}
}

func (m *Marker) generation() int64 { return max(m.obj.GetGeneration(), 0) }

func index(list []metav1.Condition, conditionType string) int {
	for i := range list {
		if list[i].Type == conditionType {
			return i
		}
	}
	return -1
}

func sameContent(a, b *metav1.Condition) bool {
	return a.ObservedGeneration == b.ObservedGeneration && a.Status == b.Status && a.Reason == b.Reason && a.Message == b.Message
}

func unreported(conditionType string) metav1.Condition {
	return metav1.Condition{
		Type:    conditionType,
		Status:  metav1.ConditionUnknown,
		Reason:  ReasonAwaitingReconciliation,
		Message: "not reported yet",
	}
}
