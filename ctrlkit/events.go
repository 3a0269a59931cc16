package ctrlkit

import (
	"cmp"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/conditions"
)

// reportTransitions counts every transition that was stored. It sends events only for
// Ready, Stalled and the pass's marks: a planner's own conditions change with every pod.
func reportTransitions(controller string, recorder reconcilekit.EventRecorder, owner reconcilekit.Object, v verdict) {
	for _, c := range v.after {
		old := cmp.Or(meta.FindStatusCondition(v.before, c.Type), &metav1.Condition{})
		if old.Status == c.Status || c.Type == conditionTracked {
			continue
		}
		transitions.WithLabelValues(controller, c.Type, string(c.Status)).Inc()
		// What an edit sets going is expected. A loss without one is not.
		lost := old.Status == metav1.ConditionTrue && old.ObservedGeneration == c.ObservedGeneration
		eventType := corev1.EventTypeNormal
		switch {
		case c.Type != conditions.Ready && c.Type != conditions.Stalled && !slices.Contains(v.marked, c.Type):
			continue
		case c.Type == conditions.Stalled || lost:
			eventType = corev1.EventTypeWarning
		case old.Status == "" && c.Type != conditions.Ready && c.Status != metav1.ConditionFalse:
			continue // a part that starts well is no news
		}
		message := c.Type + " is " + string(c.Status)
		if c.Message != "" {
			message += ": " + c.Message
		}
		recorder.Eventf(owner, eventType, c.Reason, "%s", message)
	}
}

// warn reports what may show nowhere else: the status can be what fails to be written.
func warn(recorder reconcilekit.EventRecorder, owner reconcilekit.Object, v verdict, ownErr, writeErr error) {
	if v.missingRight != "" {
		recorder.Eventf(owner, corev1.EventTypeWarning, ReasonMissingRight, "%s", v.missingRight)
		ownErr = nil
	}
	if errors.Is(ownErr, reconcilekit.ErrNotYet) || isTerminal(ownErr) {
		ownErr = nil
	}
	if err := errors.Join(ownErr, writeErr); err != nil {
		recorder.Eventf(owner, corev1.EventTypeWarning, "ReconcileFailed", "%s", err)
	}
}
