package standin

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func podCondition(status *corev1.PodStatus, kind corev1.PodConditionType) corev1.PodCondition {
	for _, condition := range status.Conditions {
		if condition.Type == kind {
			return condition
		}
	}
	return corev1.PodCondition{}
}

func setPodCondition(status *corev1.PodStatus, kind corev1.PodConditionType, holds bool, now metav1.Time) {
	putPodCondition(status, corev1.PodCondition{Type: kind, Status: conditionStatus(holds), LastTransitionTime: now})
}

func putPodCondition(status *corev1.PodStatus, next corev1.PodCondition) {
	for i, condition := range status.Conditions {
		if condition.Type == next.Type {
			if condition.Status != next.Status {
				status.Conditions[i] = next
			}
			return
		}
	}
	status.Conditions = append(status.Conditions, next)
}

func isReady(pod *corev1.Pod) bool {
	return podCondition(&pod.Status, corev1.PodReady).Status == corev1.ConditionTrue
}

func (s *step) isAvailable(pod *corev1.Pod, minReadySeconds int32) bool {
	// A status written by hand may be dated by the real clock, which is ahead of ours.
	return isReady(pod) && (minReadySeconds == 0 || s.reached(podCondition(&pod.Status, corev1.PodReady).LastTransitionTime, minReadySeconds))
}

func count(holds bool) int32 {
	if holds {
		return 1
	}
	return 0
}
