package standin

import (
	"math"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/reconcilekit/reconcilekit/reconciletest/internal/apiserver"
	"github.com/reconcilekit/reconcilekit/reconciletest/internal/builtin"
)

const (
	reasonComplete = "NewReplicaSetAvailable"
	reasonTimedOut = "ProgressDeadlineExceeded"
	reasonPaused   = "DeploymentPaused"
)

func (r *rollout) report() {
	d := r.deployment
	next := *d
	next.Status = appsv1.DeploymentStatus{ObservedGeneration: d.Generation}
	status := &next.Status
	for _, set := range r.all() {
		status.Replicas += set.Status.Replicas
		status.ReadyReplicas += set.Status.ReadyReplicas
		status.AvailableReplicas += set.Status.AvailableReplicas
	}
	wanted, _ := r.totals()
	status.UnavailableReplicas = max(wanted-status.AvailableReplicas, 0)
	if r.latest != nil {
		status.UpdatedReplicas = r.latest.Status.Replicas
		if revision := r.latest.Annotations[RevisionAnnotation]; revision != d.Annotations[RevisionAnnotation] {
			next.Annotations = labels.Merge(d.Annotations, labels.Set{RevisionAnnotation: revision})
		}
	}

	status.Conditions = []appsv1.DeploymentCondition{r.availability(status)}
	if *d.Spec.ProgressDeadlineSeconds != math.MaxInt32 {
		status.Conditions = append(status.Conditions, r.progress(status))
	}
	if i := slices.IndexFunc(r.all(), func(set *appsv1.ReplicaSet) bool { return len(set.Status.Conditions) > 0 }); i >= 0 {
		failure := r.all()[i].Status.Conditions[0]
		status.Conditions = append(status.Conditions, r.condition(appsv1.DeploymentReplicaFailure, failure.Status, failure.Reason, failure.Message))
	}
	if !builtin.Same(status, &d.Status) || next.Annotations[RevisionAnnotation] != d.Annotations[RevisionAnnotation] {
		r.server.Replace(r.actor, apiserver.UpdateStatus, d, &next)
	}
}

func (r *rollout) availability(status *appsv1.DeploymentStatus) appsv1.DeploymentCondition {
	if _, unavailable := r.limits(); status.AvailableReplicas >= *r.deployment.Spec.Replicas-unavailable {
		return r.condition(appsv1.DeploymentAvailable, corev1.ConditionTrue, "MinimumReplicasAvailable", "Enough replicas are available.")
	}
	return r.condition(appsv1.DeploymentAvailable, corev1.ConditionFalse, "MinimumReplicasUnavailable", "Too few replicas are available.")
}

func (r *rollout) progress(status *appsv1.DeploymentStatus) appsv1.DeploymentCondition {
	d, was := r.deployment, r.previous(appsv1.DeploymentProgressing)
	replicas := *d.Spec.Replicas
	switch {
	case d.Spec.Paused && was.Reason == reasonTimedOut:
		return was
	case d.Spec.Paused:
		return r.condition(appsv1.DeploymentProgressing, corev1.ConditionUnknown, reasonPaused, "The rollout is paused.")
	case status.UpdatedReplicas == replicas && status.Replicas == replicas && status.AvailableReplicas == replicas:
		return r.condition(appsv1.DeploymentProgressing, corev1.ConditionTrue, reasonComplete, "The rollout is complete.")
	case was.Reason == reasonComplete && !r.begun && status.Replicas == status.UpdatedReplicas:
		// The deadline is for rollouts: pods that fail afterwards never trip it.
		return was
	case r.begun || was.Reason == "" || was.Reason == reasonPaused || was.Reason == reasonComplete || advanced(&d.Status, status):
		was = r.condition(appsv1.DeploymentProgressing, corev1.ConditionTrue, "ReplicaSetUpdated", "The rollout is under way.")
		was.LastUpdateTime = r.now
	}
	if was.Reason != reasonTimedOut && r.reached(was.LastUpdateTime, *d.Spec.ProgressDeadlineSeconds) {
		return r.condition(appsv1.DeploymentProgressing, corev1.ConditionFalse, reasonTimedOut, "The rollout has timed out.")
	}
	return was
}

func advanced(from, to *appsv1.DeploymentStatus) bool {
	return to.UpdatedReplicas > from.UpdatedReplicas || to.Replicas-to.UpdatedReplicas < from.Replicas-from.UpdatedReplicas ||
		to.ReadyReplicas > from.ReadyReplicas || to.AvailableReplicas > from.AvailableReplicas
}

func (r *rollout) previous(kind appsv1.DeploymentConditionType) appsv1.DeploymentCondition {
	for _, condition := range r.deployment.Status.Conditions {
		if condition.Type == kind {
			return condition
		}
	}
	return appsv1.DeploymentCondition{Type: kind}
}

// condition keeps the times of whatever has not changed.
func (r *rollout) condition(kind appsv1.DeploymentConditionType, status corev1.ConditionStatus, reason, message string) appsv1.DeploymentCondition {
	next := r.previous(kind)
	if next.Status != status {
		next.LastTransitionTime = r.now
	}
	if next.Status != status || next.Reason != reason {
		next.Status, next.Reason, next.Message, next.LastUpdateTime = status, reason, message, r.now
	}
	return next
}
