package podupdate

import (
	"encoding/json"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/internal/child"
)

// ResizingKey is the annotation of a pod from before it is resized until it is on its
// new revision. The resize itself can carry no metadata.
const ResizingKey = "reconcilekit.io/resizing"

// Resizing is that annotation. It is zero for a pod that has none.
type Resizing struct {
	Revision string    `json:"revision"`
	At       time.Time `json:"at,omitzero"`
	End      ResizeEnd `json:"end,omitempty"`
}

// ResizeEnd says how a resize failed.
type ResizeEnd string

const (
	// Refused leaves the pod as it was.
	Refused ResizeEnd = "Refused"
	// Abandoned may leave it with the resources of neither revision, so it must be recreated.
	Abandoned ResizeEnd = "Abandoned"
)

// How long a node gets to find room, and to make a resize that it has room for.
const (
	deferredLimit = time.Minute
	resizeLimit   = 5 * time.Minute
)

// ResizingOf takes a mangled annotation for an abandoned resize.
func ResizingOf(pod *corev1.Pod) Resizing {
	text := pod.Annotations[ResizingKey]
	if text == "" {
		return Resizing{}
	}
	var r Resizing
	if json.Unmarshal([]byte(text), &r) != nil {
		return Resizing{End: Abandoned}
	}
	return r
}

// UnderWay reports whether a resize has begun and not ended.
func (r Resizing) UnderWay() bool { return r.Revision != "" && r.End == "" }

func (r Resizing) on(pod *corev1.Pod) *corev1.Pod {
	pod = pod.DeepCopy()
	text, _ := json.Marshal(r) // these always encode
	child.Annotate(pod, ResizingKey, string(text))
	return pod
}

// Ended returns a copy of pod that no longer awaits its resize. It goes on awaiting a
// restart if the kubelet may yet act on it.
func (r Resizing) Ended(pod *corev1.Pod, end ResizeEnd) *corev1.Pod {
	pod = Resizing{Revision: r.Revision, End: end}.on(pod)
	if end == Refused || infeasible(pod) {
		delete(pod.Annotations, RestartsKey)
	}
	return pod
}

func infeasible(pod *corev1.Pod) bool {
	c := conditionOf(pod, corev1.PodResizePending)
	return stands(pod, c) && c.Reason == corev1.PodReasonInfeasible
}

// stands reports whether a condition is true of the pod's present spec.
func stands(pod *corev1.Pod, c corev1.PodCondition) bool {
	return c.Status == corev1.ConditionTrue && (c.ObservedGeneration == 0 || c.ObservedGeneration >= pod.Generation)
}

// Begun returns a copy of pod that records the resize, and which containers it restarts.
func (list Resizes) Begun(pod *corev1.Pod, revision string, now time.Time) *corev1.Pod {
	now = now.UTC().Truncate(time.Second)
	pod, records := Resizing{Revision: revision, At: now}.on(pod), map[string]restart{}
	for _, r := range list {
		if running := ptr.Deref(statusOf(pod, r.Name), corev1.ContainerStatus{}); r.restarts {
			records[r.Name] = restart{ContainerID: running.ContainerID, RestartCount: running.RestartCount, At: now}
		}
	}
	recordRestarts(pod, records)
	return pod
}

// Asked reports whether the pod's spec has the new amounts.
func (list Resizes) Asked(pod *corev1.Pod) bool {
	byName := list.byName()
	return !slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool { return !byName[c.Name].shownBy(c.Resources) })
}

func (r resize) shownBy(have corev1.ResourceRequirements) bool {
	return shows(have.Limits, r.Resources.Limits) && shows(have.Requests, r.Resources.Requests)
}

// Done reports whether the kubelet has seen the pod's spec, and its containers have the new amounts.
func (list Resizes) Done(pod *corev1.Pod) bool {
	seen := pod.Status.ObservedGeneration == 0 || pod.Status.ObservedGeneration >= pod.Generation
	return seen && conditionOf(pod, corev1.PodResizePending).Status != corev1.ConditionTrue && conditionOf(pod, corev1.PodResizeInProgress).Status != corev1.ConditionTrue &&
		!slices.ContainsFunc(list, func(r resize) bool {
			status := statusOf(pod, r.Name)
			return status == nil || status.Resources == nil || !r.shownBy(*status.Resources)
		})
}

// TimeLeft returns how long the resize is still worth waiting for.
func (r Resizing) TimeLeft(pod *corev1.Pod, now time.Time) time.Duration {
	limit := resizeLimit + time.Duration(min(ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, 0), 1<<20))*time.Second
	switch progress := conditionOf(pod, corev1.PodResizeInProgress); {
	case infeasible(pod):
		return 0
	case stands(pod, conditionOf(pod, corev1.PodResizePending)), stands(pod, progress) && progress.Reason == corev1.PodReasonError:
		limit = deferredLimit
	}
	return r.At.Add(limit).Sub(now)
}
