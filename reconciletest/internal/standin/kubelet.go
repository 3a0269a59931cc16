package standin

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/reconciletest/internal/apiserver"
	"github.com/reconcilekit/reconcilekit/reconciletest/internal/builtin"
)

// runPod moves the containers of a pod one stage on, and publishes what a kubelet would.
func (s *step) runPod(pod *corev1.Pod) {
	was := s.runtime.sandboxOf(pod, s.rules.Tags)
	healthy := s.rules.NeverReady == nil || !s.rules.NeverReady(asItRuns(pod, was))
	// While it waits for a container to stop, a kubelet does not look at the pod's spec.
	busy := slices.ContainsFunc(was.containers, func(c container) bool { return c.next != "" && !c.stopping })

	var box sandbox
	run := func(spec *corev1.Container) corev1.ContainerStatus {
		c, status := s.runContainer(pod, spec, was.find(spec.Name), healthy)
		if !busy && c.image != spec.Image {
			c.next = spec.Image
		}
		box.containers = append(box.containers, c)
		return status
	}
	next := *pod
	status := &next.Status
	status.InitContainerStatuses, status.ContainerStatuses = nil, nil
	for i := range pod.Spec.InitContainers {
		if spec := &pod.Spec.InitContainers[i]; builtin.IsSidecar(spec) {
			status.InitContainerStatuses = append(status.InitContainerStatuses, run(spec))
		} else {
			status.InitContainerStatuses = append(status.InitContainerStatuses, s.runOnce(pod, spec))
		}
	}
	for i := range pod.Spec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses, run(&pod.Spec.Containers[i]))
	}
	if !busy {
		status.ObservedGeneration = pod.Generation
		s.markResize(&next, box, s.allocate(pod, box))
	}
	s.markRunning(&next)

	// Those who watch the write must find the containers that it tells of.
	s.runtime.put(pod, box)
	if builtin.Same(status, &pod.Status) {
		s.unpublished = s.unpublished || !slices.Equal(box.containers, was.containers)
	} else if !s.server.Replace(s.actor, apiserver.UpdateStatus, pod, &next) {
		s.runtime.put(pod, was)
	}
}

// asItRuns returns a copy of pod with the images that its containers have.
func asItRuns(pod *corev1.Pod, box sandbox) *corev1.Pod {
	pod = pod.DeepCopy()
	for spec := range longRunning(&pod.Spec) {
		if c := box.find(spec.Name); c != nil {
			spec.Image = c.image
		}
	}
	return pod
}

// markRunning derives the rest of a pod's status from that of its containers.
func (s *step) markRunning(pod *corev1.Pod) {
	status := &pod.Status
	status.Phase = corev1.PodRunning
	pod.Spec.NodeName = s.nodeFor(pod)
	if status.StartTime == nil {
		status.StartTime = ptr.To(s.now)
	}
	unready := func(c corev1.ContainerStatus) bool { return !c.Ready }
	ready := !slices.ContainsFunc(status.InitContainerStatuses, unready) && !slices.ContainsFunc(status.ContainerStatuses, unready)
	status.Conditions = slices.Clone(status.Conditions)
	setPodCondition(status, corev1.PodScheduled, true, s.now)
	setPodCondition(status, corev1.PodInitialized, true, s.now)
	setPodCondition(status, corev1.ContainersReady, ready, s.now)
	for _, gate := range pod.Spec.ReadinessGates {
		ready = ready && podCondition(status, gate.ConditionType).Status == corev1.ConditionTrue
	}
	setPodCondition(status, corev1.PodReady, ready, s.now)
}

// runContainer starts a container on one step and finds it ready on the next. Was is
// nil if it has never been started.
func (s *step) runContainer(pod *corev1.Pod, spec *corev1.Container, was *container, healthy bool) (container, corev1.ContainerStatus) {
	if was == nil {
		c, status := s.start(pod, spec.Name, spec.Image, 0)
		// A pod that was seeded as ready has been running all along.
		c.healthy = healthy && isReady(pod)
		status.Ready, c.allocated = c.healthy, &spec.Resources
		c.actuate(&status)
		return c, status
	}
	c, status := *was, *containerStatus(pod, spec.Name)
	if c.stopping {
		c, status = s.start(pod, c.name, c.next, status.RestartCount+1)
		status.LastTerminationState.Terminated = &corev1.ContainerStateTerminated{Reason: "Completed", FinishedAt: s.now, ContainerID: was.id}
		c.allocated = was.allocated
		c.actuate(&status)
		return c, status
	}
	if c.next == "" && c.actual != c.allocated {
		c.actuate(&status)
	}
	// The test's rule may not know a bad image by the name that was guessed.
	c.healthy = healthy && (c.healthy || !c.guessed)
	c.stopping, status.Ready = c.next != "", c.healthy
	if len(s.rules.Tags) > 0 {
		if first, tagged := s.rules.Tags[fullImageName(c.image)]; tagged {
			status.Image, status.ImageID = first, imageID(first)
		}
	}
	return c, status
}

// runOnce runs an init container that is no sidecar, whatever becomes of its image later.
func (s *step) runOnce(pod *corev1.Pod, spec *corev1.Container) corev1.ContainerStatus {
	if was := containerStatus(pod, spec.Name); was != nil {
		return *was
	}
	_, done := s.start(pod, spec.Name, spec.Image, 0)
	done.Ready, done.Started = true, ptr.To(false)
	done.State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "Completed", StartedAt: s.now, FinishedAt: s.now}}
	return done
}

func (s *step) start(pod *corev1.Pod, name, image string, restarts int32) (container, corev1.ContainerStatus) {
	c := container{name: name, id: fmt.Sprintf("containerd://%s-%s-%d", pod.UID, name, restarts), image: image}
	reported := s.rules.Tags.reported(image)
	return c, corev1.ContainerStatus{
		Name:         name,
		Image:        reported,
		ImageID:      imageID(reported),
		ContainerID:  c.id,
		RestartCount: restarts,
		Started:      ptr.To(true),
		State:        corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: s.now}},
	}
}
