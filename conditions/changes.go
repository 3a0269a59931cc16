package conditions

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A Transition is a change of one condition's status over a pass: the thing to
// emit an event for, or to count in a metric.
type Transition struct {
	// Type names the condition.
	Type string
	// From is empty if the condition is new, and To if it was removed.
	From, To metav1.ConditionStatus
	// Reason and Message are the new ones, and empty if it was removed.
	Reason, Message string
}

// Changed reports whether the conditions differ from those that the pass found,
// order apart. If not, they need no write.
func (m *Marker) Changed() bool {
	list := m.obj.GetConditions()
	if len(list) != len(m.before) || m.status != nil && m.status.ObservedGeneration != m.observedBefore {
		return true
	}
	for i := range list {
		c := meta.FindStatusCondition(list, list[i].Type) // the first, should a foreign type be listed twice
		old := meta.FindStatusCondition(m.before, c.Type)
		if old == nil || !sameContent(old, c) || !old.LastTransitionTime.Equal(&c.LastTransitionTime) {
			return true
		}
	}
	return false
}

// Transitions lists the conditions whose status differs from the one that the
// pass found, in the list's order and then the removed ones. A new reason or
// message alone is no transition, nor is a status that left and came back.
func (m *Marker) Transitions() []Transition {
	var transitions []Transition
	list := m.obj.GetConditions()
	for _, c := range list {
		t := Transition{Type: c.Type, To: c.Status, Reason: c.Reason, Message: c.Message}
		if old := meta.FindStatusCondition(m.before, c.Type); old != nil {
			t.From = old.Status
		}
		if t.From != t.To {
			transitions = append(transitions, t)
		}
	}
	for _, old := range m.before {
		if index(list, old.Type) < 0 {
			transitions = append(transitions, Transition{Type: old.Type, From: old.Status})
		}
	}
	return transitions
}

// Since names the conditions that are stored in the cluster, and returns m. Use
// it to go on marking a list that another marker has already changed in this
// pass, such as the status that a Sync returned. Transition times, [Marker.Changed]
// and [Marker.Transitions] then refer to stored and not to that draft.
func (m *Marker) Since(stored []metav1.Condition) *Marker {
	m.before = stored
	m.own = nil // stored may be the very slice that we were writing to
	return m
}
