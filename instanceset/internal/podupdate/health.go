package podupdate

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Health is whether a pod serves.
type Health struct {
	Ready        bool // and restarted since we last changed an image
	Available    bool
	Restarting   bool // a container has yet to restart after a change of image
	OutOfService bool // its readiness gate is not open
	// AvailableIn is how long a ready pod has left until it is available.
	AvailableIn time.Duration
}

// kubeletGrace is ample time for a kubelet to act on a changed image.
const kubeletGrace = time.Minute

// Ended reports whether a pod has stopped for good, as after an eviction.
func Ended(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
}

// HealthOf judges a pod that must have been ready for minReady.
func HealthOf(pod *corev1.Pod, minReady time.Duration, now time.Time) Health {
	if pod.DeletionTimestamp != nil || Ended(pod) {
		return Health{}
	}
	since, ready := ReadySince(pod)
	g := GateOf(pod)
	closed := g.Present && !g.Open
	records := restartsOf(pod)
	for c := range Containers(&pod.Spec) {
		before, changed := records[c.Name]
		if !changed {
			continue
		}
		status := statusOf(pod, c.Name)
		if before.pending(c, status) {
			return Health{Restarting: true, OutOfService: closed}
		}
		// Without a readiness probe, the pod may never have been seen unready.
		if status != nil && status.State.Running != nil && status.State.Running.StartedAt.After(since) {
			since = status.State.Running.StartedAt.Time
		}
		if before.doubtful(c, status) {
			minReady = max(minReady, kubeletGrace)
		}
	}
	if ready = ready && !closed; !ready || minReady == 0 {
		return Health{Ready: ready, Available: ready, OutOfService: closed}
	}
	left := since.Add(minReady).Sub(now)
	return Health{Ready: true, Available: left <= 0, AvailableIn: left}
}

// ReadySince returns when the pod's Ready condition last changed, and its value.
func ReadySince(pod *corev1.Pod) (time.Time, bool) {
	c := conditionOf(pod, corev1.PodReady)
	return c.LastTransitionTime.Time, c.Status == corev1.ConditionTrue
}

// ContainersReady reports whether a pod would be ready but for its readiness gates.
func ContainersReady(pod *corev1.Pod) bool {
	return conditionOf(pod, corev1.ContainersReady).Status == corev1.ConditionTrue
}

// Runs reports whether all of a pod's containers are running, ready or not.
func Runs(pod *corev1.Pod) bool {
	statuses := pod.Status.ContainerStatuses
	return len(statuses) > 0 && !slices.ContainsFunc(statuses, func(s corev1.ContainerStatus) bool { return s.State.Running == nil })
}

// Crashed reports whether a container has restarted more often than our edit explains.
func Crashed(pod *corev1.Pod) bool {
	records := restartsOf(pod)
	return slices.ContainsFunc(pod.Status.ContainerStatuses, func(s corev1.ContainerStatus) bool {
		if before, edited := records[s.Name]; edited {
			return s.RestartCount > before.RestartCount+1
		}
		return s.RestartCount > 0
	})
}

// NeverReady reports whether a pod has not been ready since it was made or given a
// new image. A kubelet's first status sets the start time and says not ready, so any
// later change of that condition means that the pod has been.
func NeverReady(pod *corev1.Pod) bool {
	if pod.Annotations[RestartsKey] != "" {
		return true // the annotation goes once the pod is available
	}
	since, ready := ReadySince(pod)
	return !ready && !since.After(cmp.Or(pod.Status.StartTime, &pod.CreationTimestamp).Time)
}

// DownSince returns when a pod that is not ready last was, or else was restarted.
func DownSince(pod *corev1.Pod) time.Time {
	since, ready := ReadySince(pod)
	if g := GateOf(pod); ready && !g.Open && g.condition.LastTransitionTime.After(since) {
		since = g.condition.LastTransitionTime.Time // the kubelet has yet to notice
	}
	if since.After(RestartedAt(pod)) {
		return since
	}
	return RestartedAt(pod)
}

func conditionOf(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	for i := range pod.Status.Conditions {
		if pod.Status.Conditions[i].Type == kind {
			return pod.Status.Conditions[i]
		}
	}
	return corev1.PodCondition{}
}
