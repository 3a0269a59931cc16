package podupdate

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Complaint returns what the kubelet or the scheduler has against a pod, and which
// container that is about. It leaves out their messages, which keep changing.
func Complaint(pod *corev1.Pod) (reason, container string) {
	for _, s := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		switch waiting, ended := s.State.Waiting, s.State.Terminated; {
		case waiting != nil && waiting.Reason != "" && waiting.Reason != "PodInitializing":
			return waiting.Reason, s.Name
		case ended != nil && ended.ExitCode != 0:
			return ended.Reason, s.Name
		}
	}
	if c := conditionOf(pod, corev1.PodScheduled); c.Status == corev1.ConditionFalse {
		reason = c.Reason
	}
	return cmp.Or(pod.Status.Reason, reason), ""
}

// CrashedAllAlong reports whether a container is backing off, and has restarted about as
// often as the kubelet would let it. Without a probe, each start makes its pod ready for a moment.
func CrashedAllAlong(pod *corev1.Pod, now time.Time) bool {
	const longestBackOff = 6 * time.Minute
	age, records := now.Sub(RestartedAt(pod)), restartsOf(pod)
	return slices.ContainsFunc(pod.Status.ContainerStatuses, func(s corev1.ContainerStatus) bool {
		return s.State.Waiting != nil && s.State.Waiting.Reason == "CrashLoopBackOff" && int64(s.RestartCount-records[s.Name].RestartCount) > int64(age/longestBackOff)
	})
}

// UnansweredSince returns since when a pod's kubelet should have acted, or zero. The pod
// has outlived its grace period, or the node controller has overruled its last status.
func UnansweredSince(pod *corev1.Pod) time.Time {
	since, ready := ReadySince(pod)
	gated := slices.ContainsFunc(pod.Spec.ReadinessGates, func(g corev1.PodReadinessGate) bool {
		return conditionOf(pod, g.ConditionType).Status != corev1.ConditionTrue
	})
	switch {
	case pod.Spec.NodeName == "" || Ended(pod):
	case !ready && !gated && ContainersReady(pod):
		return since
	case pod.DeletionTimestamp != nil:
		return pod.DeletionTimestamp.Time
	}
	return time.Time{}
}
