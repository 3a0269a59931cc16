package conditions

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// putRoot applies the rules that the package comment lists.
func (m *Marker) putRoot() {
	failed, pending, unseen := m.set.survey(m.list, m.generation)
	if !m.set.IgnoreProgress {
		if stalled := ifTrue(m.list, Stalled); stalled != nil {
			failed = stalled
		}
		if pending == nil {
			pending = ifTrue(m.list, Reconciling)
		}
	}
	root := metav1.Condition{Type: m.set.root(), Status: metav1.ConditionUnknown, ObservedGeneration: m.generation}
	switch {
	case failed != nil:
		root.Status, root.Reason, root.Message = metav1.ConditionFalse, failed.Reason, failed.Message
	case pending != nil:
		root.Reason, root.Message = pending.Reason, pending.Message
	case unseen >= 0:
		root.Reason, root.Message = ReasonAwaitingReconciliation, m.set.dependent(unseen)+" has not been reported for this generation"
	default:
		root.Status, root.Reason = metav1.ConditionTrue, ReasonReady
	}
	// Dependents are valid already; a Stalled or Reconciling may be someone else's.
	if !m.set.IgnoreProgress {
		m.set.sanitize(&root)
	}
	if i := index(m.list, root.Type); !m.holds(i, &root) {
		m.write(i, &root)
	}
	m.rooted = true
}

// survey returns the failing dependent and the Unknown one that best explain
// the root, and the rank of the first with nothing to say about this generation
// (-1 if none).
func (s *Set) survey(list []metav1.Condition, generation int64) (failed, pending *metav1.Condition, unseen int) {
	unseen = -1
	for i := range s.size() {
		if at := indexNear(list, i+1, s.dependent(i)); at >= 0 { // i+1 is where sort puts it
			switch c, negative := &list[at], i >= len(s.Dependents); {
			case negative && c.Status == metav1.ConditionTrue, !negative && c.Status == metav1.ConditionFalse:
				failed = s.prefer(failed, c)
				continue
			case c.Status == metav1.ConditionUnknown && c.Reason != ReasonAwaitingReconciliation:
				pending = s.prefer(pending, c)
				continue
			case decided(c.Status) && c.ObservedGeneration == generation:
				continue
			}
		}
		if unseen < 0 {
			unseen = i
		}
	}
	return failed, pending, unseen
}

// prefer chooses between the best cause so far and one of lower rank.
func (s *Set) prefer(best, next *metav1.Condition) *metav1.Condition {
	if best == nil || s.NewestFirst && next.LastTransitionTime.Unix() > best.LastTransitionTime.Unix() {
		return next
	}
	return best
}

func ifTrue(list []metav1.Condition, conditionType string) *metav1.Condition {
	if c := meta.FindStatusCondition(list, conditionType); c != nil && c.Status == metav1.ConditionTrue {
		return c
	}
	return nil
}
