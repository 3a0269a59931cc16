package podupdate

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/utils/ptr"
)

// Unschedulable reports whether the scheduler has found no node for a pod.
func Unschedulable(pod *corev1.Pod) bool {
	return conditionOf(pod, corev1.PodScheduled).Status == corev1.ConditionFalse
}

// SchedulesAlike is true if a node that cannot take a pod of one template cannot take one of the other.
func SchedulesAlike(a, b *corev1.PodTemplateSpec) bool {
	forScheduler := func(t *corev1.PodTemplateSpec) *corev1.PodTemplateSpec {
		t = t.DeepCopy()
		t.Annotations = nil
		for c := range Containers(&t.Spec) {
			*c = corev1.Container{Resources: c.Resources, Ports: c.Ports, RestartPolicy: c.RestartPolicy}
		}
		return t
	}
	return equality.Semantic.DeepEqual(forScheduler(a), forScheduler(b))
}

// StartedAt returns when a pod's kubelet last began to start it.
func StartedAt(pod *corev1.Pod) time.Time {
	times := []time.Time{RestartedAt(pod), RebootedAt(pod)}
	if pod.Status.StartTime != nil {
		times = append(times, pod.Status.StartTime.Time)
	}
	return slices.MaxFunc(times, time.Time.Compare)
}

// RebootedAt returns since when a pod runs again after its node went down under it, or zero.
// The runtime did not see those containers end, and gives their reason as Unknown.
func RebootedAt(pod *corev1.Pod) (at time.Time) {
	for _, s := range pod.Status.ContainerStatuses {
		if last := s.LastTerminationState.Terminated; Runs(pod) && last != nil && last.Reason == "Unknown" && s.State.Running.StartedAt.After(at) {
			at = s.State.Running.StartedAt.Time
		}
	}
	return at
}

// JustRestarted reports whether a container that has ended before has been running for under a minute.
func JustRestarted(pod *corev1.Pod, now time.Time) bool {
	return slices.ContainsFunc(pod.Status.ContainerStatuses, func(s corev1.ContainerStatus) bool {
		return s.RestartCount > 0 && s.State.Running != nil && now.Sub(s.State.Running.StartedAt.Time) < time.Minute
	})
}

// ProbesAllow returns until when a pod's own probes say that it may be starting, or zero.
func ProbesAllow(pod *corev1.Pod) (until time.Time) {
	for c := range Containers(&pod.Spec) {
		status := statusOf(pod, c.Name)
		if status == nil || status.State.Running == nil {
			continue
		}
		var seconds int64
		if p := c.ReadinessProbe; p != nil {
			seconds = int64(p.InitialDelaySeconds)
		}
		if p := c.StartupProbe; p != nil && !ptr.Deref(status.Started, false) {
			seconds = max(seconds, int64(p.InitialDelaySeconds)+int64(p.PeriodSeconds)*int64(p.FailureThreshold))
		}
		const longest = 1 << 31 // so that no duration overflows
		if end := status.State.Running.StartedAt.Add(time.Duration(min(seconds, longest)) * time.Second); seconds > 0 && end.After(until) {
			until = end
		}
	}
	return until
}
