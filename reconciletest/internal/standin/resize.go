package standin

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/reconcilekit/reconcilekit/reconciletest/internal/builtin"
)

// allocate decides on a resize, for all the containers of a pod or for none. It returns
// the reason why the resize is pending, if it is.
func (s *step) allocate(pod *corev1.Pod, box sandbox) (pending string) {
	asked := slices.ContainsFunc(slices.Collect(longRunning(&pod.Spec)), func(spec *corev1.Container) bool {
		return !builtin.Same(box.find(spec.Name).allocated, &spec.Resources)
	})
	if !asked {
		return ""
	}
	if s.rules.ResizePending != nil {
		if pending = s.rules.ResizePending(pod.DeepCopy()); pending != "" {
			return pending
		}
	}
	for spec := range longRunning(&pod.Spec) {
		c := box.find(spec.Name)
		if restartsFor(spec, c.allocated) {
			c.next = spec.Image
		}
		c.allocated = &spec.Resources
	}
	return ""
}

// restartsFor reports whether the container's policy has it restart on the way from had to its spec.
func restartsFor(spec *corev1.Container, had *corev1.ResourceRequirements) bool {
	return slices.ContainsFunc(spec.ResizePolicy, func(p corev1.ContainerResizePolicy) bool {
		name, want := p.ResourceName, spec.Resources
		return p.RestartPolicy == corev1.RestartContainer && (!want.Requests[name].Equal(had.Requests[name]) || !want.Limits[name].Equal(had.Limits[name]))
	})
}

// actuate gives a container what it has been allocated.
func (c *container) actuate(status *corev1.ContainerStatus) {
	c.actual = c.allocated
	if len(c.actual.Requests)+len(c.actual.Limits) > 0 {
		status.Resources, status.AllocatedResources = c.actual, c.actual.Requests
	}
}

// markResize sets the two conditions, which are absent unless they are true.
func (s *step) markResize(pod *corev1.Pod, box sandbox, pending string) {
	mark := func(kind corev1.PodConditionType, holds bool, reason string) {
		was := podCondition(&pod.Status, kind)
		if holds && was.Type == kind && was.Reason == reason && (was.ObservedGeneration == pod.Generation || kind == corev1.PodResizeInProgress) {
			return
		}
		pod.Status.Conditions = slices.DeleteFunc(slices.Clone(pod.Status.Conditions), func(c corev1.PodCondition) bool { return c.Type == kind })
		if holds {
			pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{
				Type: kind, Status: corev1.ConditionTrue, Reason: reason, LastTransitionTime: s.now, ObservedGeneration: pod.Generation,
			})
		}
	}
	mark(corev1.PodResizePending, pending != "", pending)
	mark(corev1.PodResizeInProgress, slices.ContainsFunc(box.containers, func(c container) bool { return !builtin.Same(c.allocated, c.actual) }), "")
}
