package instanceset

import (
	"cmp"
	"slices"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/internal/child"
)

var setConditions = conditions.Set{Dependents: []string{ConditionInstancesReady, ConditionInstancesUpdated}}

type topicCondition struct {
	name  string
	about topic
}

var (
	// pvcConditions are False or absent. Of their notes, those that stall or are unmet hold Ready back.
	pvcConditions = []topicCondition{{ConditionClaimsResized, aboutSize}, {ConditionClaimsMatch, aboutPVCs}}
	// refusableConditions can be changed by the server's answer to a step.
	refusableConditions = append(pvcConditions, topicCondition{ConditionInstancesUpdated, aboutUpdates})
)

func (s *scope) markConditions(status *InstanceSetStatus, p *policy, n notes, now time.Time) {
	m := setConditions.For(&status.Conditions, status.ObservedGeneration, now)
	switch reason, message := n.summary(aboutReady); {
	case reason != "":
		m.MarkFalse(ConditionInstancesReady, reason, message)
	case p.stop:
		m.MarkTrue(ConditionInstancesReady, ReasonStop, "the set is stopped")
	default:
		m.MarkTrue(ConditionInstancesReady, conditions.ReasonReady, "")
	}
	if reason, message := n.summary(aboutUpdates); reason != "" {
		m.MarkFalse(ConditionInstancesUpdated, reason, message)
	} else {
		reason, message = n.summary(aboutKept)
		m.MarkTrue(ConditionInstancesUpdated, cmp.Or(reason, conditions.ReasonReady), message)
	}
	for _, c := range pvcConditions {
		if reason, message := n.summary(c.about); reason != "" {
			m.MarkFalse(c.name, reason, message)
		} else {
			m.Remove(c.name)
		}
	}
	stall := slices.IndexFunc(n, func(n note) bool { return n.stalls })
	if stall >= 0 {
		_, message := n.summary(n[stall].about)
		// The edit that is refused may be the remedy.
		if edit := slices.IndexFunc(n, func(n note) bool { return n.stalls && n.about == aboutUpdates }); edit > stall && n[stall].about != aboutUpdates {
			message += "; " + n[edit].message
		}
		m.MarkStalled(n[stall].reason, message)
	}
	// Until this, the root may still quote the Reconciling of an earlier pass.
	m.Conclude(nil)
	if at := slices.IndexFunc(n, func(n note) bool { return n.unmet }); at >= 0 && m.Root().Status == metav1.ConditionTrue {
		m.MarkReconciling(n.summary(n[at].about))
	}
	if root := m.Root(); s.set.Spec.Paused && stall < 0 && root.Status != metav1.ConditionTrue {
		m.MarkReconciling(ReasonPaused, "spec.paused is set, and "+root.Message)
	}
}

// describeBudget adds the cause of a refused eviction, since only that names the budget.
func describeBudget(err error) string {
	if cause, ok := apierrors.StatusCause(err, policyv1.DisruptionBudgetCause); ok {
		return err.Error() + " " + cause.Message
	}
	return err.Error()
}

// markHeldByBudget corrects the conditions that took an eviction for made.
func markHeldByBudget(m *conditions.Marker, list []metav1.Condition, refused notes) {
	reason, message := refused.summary(aboutUpdates)
	ready := meta.FindStatusCondition(list, ConditionInstancesReady)
	if reason == "" {
		return
	}
	stalled := meta.IsStatusConditionTrue(list, conditions.Stalled)
	switch {
	case ready == nil || ready.Status != metav1.ConditionFalse:
	case ready.Reason == ReasonUpdate:
		m.MarkFalse(ConditionInstancesReady, reason, message)
	default:
		m.MarkFalse(ConditionInstancesReady, ready.Reason, ready.Message+"; "+message)
	}
	if !stalled {
		m.Conclude(nil)
	}
}

// failed is the result of a pass that could not plan: the last status stands,
// with the error in its conditions.
func failed(set *InstanceSet, opts Options, now time.Time, err error) (result Result) {
	if set != nil {
		result.Status = *set.Status.DeepCopy()
		result.Status.ObservedGeneration = set.Generation
	}
	if _, refErr := child.OwnerRef(opts.Owner, opts.Scheme); refErr == nil {
		result.Status.ObservedGeneration = opts.Owner.GetGeneration()
	}
	setConditions.For(&result.Status.Conditions, result.Status.ObservedGeneration, now).Conclude(err)
	return result
}
