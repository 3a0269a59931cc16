package child

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// OtherConfigKey marks a pod of which its instance set knows that it has read other data than its digest says.
const OtherConfigKey = "reconcilekit.io/other-config"

// MaxSkew is how long before it learnt of new data a set of pools takes a pod to have read it.
const MaxSkew = 5 * time.Minute

// ConfigChangeOf returns the time from which a set of pools looks for such pods, if this ControllerRevision of it has one.
func ConfigChangeOf(revision metav1.Object) (_ time.Time, has bool) {
	since, err := time.Parse(time.RFC3339Nano, stampEntry(revision, "since"))
	return since.Add(-MaxSkew), err == nil && stampEntry(revision, "config") != ""
}

// LastStart is when the pod was made or, if that is later, when a container of it last started.
func LastStart(pod *corev1.Pod) time.Time {
	last := pod.CreationTimestamp.Time
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if running := c.State.Running; running != nil && running.StartedAt.After(last) {
			last = running.StartedAt.Time
		}
	}
	return last
}
