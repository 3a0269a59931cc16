package podupdate

import (
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ReadinessGate is the condition that takes a pod out of Services and disruption
// budgets while it is updated in place.
const ReadinessGate corev1.PodConditionType = "reconcilekit.io/in-service"

const (
	// drainTime lets proxies learn that a pod is not ready before its container stops.
	drainTime = 5 * time.Second
	// A pod whose edit has not been made after drainLimit, say because the server
	// refuses it, returns to service for at least drainPause.
	drainLimit = time.Minute
	drainPause = 5 * time.Minute

	reasonDraining = "Draining"
	reasonGaveUp   = "NotUpdated"
)

// Gate is the state of a pod's readiness gate.
type Gate struct {
	// Present says that the pod has one, and Open that it lets the pod be ready.
	Present, Open bool
	condition     corev1.PodCondition
}

// GateOf reads the pod's gate.
func GateOf(pod *corev1.Pod) Gate {
	if !slices.Contains(pod.Spec.ReadinessGates, corev1.PodReadinessGate{ConditionType: ReadinessGate}) {
		return Gate{}
	}
	c := conditionOf(pod, ReadinessGate)
	return Gate{Present: true, Open: c.Status == corev1.ConditionTrue, condition: c}
}

func (g Gate) isFor(reason, revision string) bool {
	return g.condition.Reason == reason && g.condition.Message == messageFor(revision)
}

func messageFor(revision string) string { return "update in place to revision " + revision }

// Draining reports whether the gate was closed for an update to revision, and not too long ago.
func (g Gate) Draining(revision string, now time.Time) bool {
	return g.isFor(reasonDraining, revision) && now.Before(g.condition.LastTransitionTime.Add(drainLimit))
}

// PausedFor returns how long the gate must stay open after a drain for revision led to nothing.
func (g Gate) PausedFor(revision string, now time.Time) time.Duration {
	if !g.isFor(reasonGaveUp, revision) {
		return 0
	}
	return g.condition.LastTransitionTime.Add(drainPause).Sub(now)
}

// DrainLeft returns how long a pod with a closed gate should still be left running.
func DrainLeft(pod *corev1.Pod, now time.Time) time.Duration {
	since, ready := ReadySince(pod)
	if ready {
		return drainTime // the kubelet has yet to notice
	}
	return since.Add(drainTime).Sub(now)
}

// CallsOff reports whether opening a pod's gate would undo a drain for an update that has not been made.
func CallsOff(pod *corev1.Pod) bool {
	g := GateOf(pod)
	return g.condition.Reason == reasonDraining && !g.isFor(reasonDraining, pod.Labels[appsv1.ControllerRevisionHashLabelKey])
}

// ReturnsIn returns how long to wait for a pod that only a drain, or a gate that has just opened, keeps from being ready.
func ReturnsIn(pod *corev1.Pod, now time.Time) time.Duration {
	switch g := GateOf(pod); {
	case !g.Present || !ContainersReady(pod):
		return 0
	case g.Open:
		return max(0, g.condition.LastTransitionTime.Add(drainTime).Sub(now))
	case g.condition.Reason == reasonDraining:
		return drainTime
	}
	return 0
}

// Closed returns a copy of pod that is out of service for an update to revision.
func Closed(pod *corev1.Pod, revision string, now time.Time) *corev1.Pod {
	return withGate(pod, corev1.PodCondition{Status: corev1.ConditionFalse, Reason: reasonDraining, Message: messageFor(revision)}, now)
}

// Opened returns a copy of pod that is in service. If it was taken out for an update
// to pending, which has not been made, the condition says so.
func Opened(pod *corev1.Pod, pending string, now time.Time) *corev1.Pod {
	c := corev1.PodCondition{Status: corev1.ConditionTrue}
	if g := GateOf(pod); g.isFor(reasonDraining, pending) && !g.Draining(pending, now) {
		c.Reason, c.Message = reasonGaveUp, messageFor(pending)
	}
	return withGate(pod, c, now)
}

func withGate(pod *corev1.Pod, c corev1.PodCondition, now time.Time) *corev1.Pod {
	pod = pod.DeepCopy()
	c.Type, c.LastTransitionTime = ReadinessGate, metav1.NewTime(now.Truncate(time.Second))
	others := slices.DeleteFunc(pod.Status.Conditions, func(other corev1.PodCondition) bool { return other.Type == ReadinessGate })
	pod.Status.Conditions = append(others, c)
	return pod
}
