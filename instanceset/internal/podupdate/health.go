package podupdate

import (
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Health is whether a pod serves.
type Health struct {
	Ready      bool // and restarted since we last changed an image
	Available  bool
	Restarting bool // a container has yet to restart after a change of image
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
	records := restartsOf(pod)
	for c := range Containers(&pod.Spec) {
		before, changed := records[c.Name]
		if !changed {
			continue
		}
		status := statusOf(pod, c.Name)
		if before.pending(c, status) {
			return Health{Restarting: true}
		}
		// Without a readiness probe, the pod may never have been seen unready.
		if status != nil && status.State.Running != nil && status.State.Running.StartedAt.After(since) {
			since = status.State.Running.StartedAt.Time
		}
		if before.doubtful(c, status) {
			minReady = max(minReady, kubeletGrace)
		}
	}
	if !ready || minReady == 0 {
		return Health{Ready: ready, Available: ready}
	}
	left := since.Add(minReady).Sub(now)
	return Health{Ready: true, Available: left <= 0, AvailableIn: left}
}

// ReadySince returns when the pod's Ready condition last changed, and its value.
func ReadySince(pod *corev1.Pod) (time.Time, bool) {
	for i := range pod.Status.Conditions {
		if c := &pod.Status.Conditions[i]; c.Type == corev1.PodReady {
			return c.LastTransitionTime.Time, c.Status == corev1.ConditionTrue
		}
	}
	return time.Time{}, false
}
