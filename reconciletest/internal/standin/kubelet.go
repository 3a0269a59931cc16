package standin

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/reconciletest/internal/apiserver"
	"github.com/reconcilekit/reconcilekit/reconciletest/internal/builtin"
)

const (
	kubelet  = "kubelet"
	nodeName = "node"
)

func (s *step) runPods() {
	for _, pod := range apiserver.AllOf[*corev1.Pod](s.server, podKind) {
		switch {
		case terminating(pod):
			s.stopPod(pod)
		case builtin.Finished(pod):
		case pod.Status.Phase == corev1.PodRunning || s.canStart(pod):
			s.runPod(pod)
		}
	}
}

func (s *step) canStart(pod *corev1.Pod) bool {
	for _, volume := range pod.Spec.Volumes {
		if source := volume.PersistentVolumeClaim; source != nil {
			claim, ok := s.lookup(claimKind, pod.Namespace, source.ClaimName).(*corev1.PersistentVolumeClaim)
			if !ok || terminating(claim) || claim.Status.Phase != corev1.ClaimBound {
				return false
			}
		}
	}
	return len(pod.Spec.SchedulingGates) == 0
}

func (s *step) stopPod(pod *corev1.Pod) {
	if len(pod.Finalizers) > 0 && !builtin.Finished(pod) {
		pod = edit(s, apiserver.UpdateStatus, pod, func(pod *corev1.Pod) { finish(pod, corev1.PodSucceeded, s.now) })
	}
	s.delete(pod, apiserver.DeleteOptions{Now: true})
}

// Evict fails a pod as a kubelet short of memory does, taking over the copy it is
// given. It reports false if the stored pod is no longer that version.
func Evict(server *apiserver.Server, pod *corev1.Pod) bool {
	stored := server.Lookup(podKind, apiserver.KeyOf(pod), apiserver.Latest)
	if stored == nil || stored.GetResourceVersion() != pod.ResourceVersion {
		return false
	}
	finish(pod, corev1.PodFailed, server.Now())
	pod.Status.Reason, pod.Status.Message = "Evicted", "The node ran short of memory."
	return server.Replace(kubelet, apiserver.UpdateStatus, stored, pod)
}

func finish(pod *corev1.Pod, phase corev1.PodPhase, now metav1.Time) {
	pod.Status.Phase = phase
	end := &corev1.ContainerStateTerminated{Reason: "Completed", FinishedAt: now}
	if phase == corev1.PodFailed {
		end.Reason, end.ExitCode = "Error", 137
	}
	for i := range pod.Status.ContainerStatuses {
		status := &pod.Status.ContainerStatuses[i]
		status.Ready, status.Started, status.State = false, ptr.To(false), corev1.ContainerState{Terminated: end}
	}
	setPodCondition(&pod.Status, corev1.ContainersReady, false, now)
	setPodCondition(&pod.Status, corev1.PodReady, false, now)
}

// runPod starts containers on one step and finds them ready on the next.
func (s *step) runPod(pod *corev1.Pod) {
	healthy := s.neverReady == nil || !s.neverReady(pod.DeepCopy())
	next := *pod
	status := &next.Status
	status.Phase, status.ObservedGeneration = corev1.PodRunning, pod.Generation
	if next.Spec.NodeName == "" {
		next.Spec.NodeName = nodeName
	}
	if status.StartTime == nil {
		status.StartTime = ptr.To(s.now)
	}

	ready := true
	status.InitContainerStatuses, status.ContainerStatuses = nil, nil
	for i := range pod.Spec.InitContainers {
		container := s.runInitContainer(pod, &pod.Spec.InitContainers[i], healthy)
		status.InitContainerStatuses, ready = append(status.InitContainerStatuses, container), ready && container.Ready
	}
	for i := range pod.Spec.Containers {
		container := s.runContainer(pod, &pod.Spec.Containers[i], pod.Status.ContainerStatuses, healthy)
		status.ContainerStatuses, ready = append(status.ContainerStatuses, container), ready && container.Ready
	}

	status.Conditions = slices.Clone(status.Conditions)
	setPodCondition(status, corev1.PodScheduled, true, s.now)
	setPodCondition(status, corev1.PodInitialized, true, s.now)
	setPodCondition(status, corev1.ContainersReady, ready, s.now)
	for _, gate := range pod.Spec.ReadinessGates {
		ready = ready && podCondition(&pod.Status, gate.ConditionType).Status == corev1.ConditionTrue
	}
	setPodCondition(status, corev1.PodReady, ready, s.now)
	if !builtin.Same(status, &pod.Status) {
		s.server.Replace(s.actor, apiserver.UpdateStatus, pod, &next)
	}
}

func (s *step) runContainer(pod *corev1.Pod, container *corev1.Container, statuses []corev1.ContainerStatus, healthy bool) corev1.ContainerStatus {
	was := containerStatus(statuses, container.Name)
	switch {
	case was == nil:
		started := s.startContainer(pod, container, 0)
		// A pod that was seeded as ready has been running all along.
		started.Ready = healthy && isReady(pod)
		return started
	case fullImageName(was.Image) != fullImageName(container.Image):
		restarted := s.startContainer(pod, container, was.RestartCount+1)
		restarted.LastTerminationState.Terminated = &corev1.ContainerStateTerminated{Reason: "Completed", FinishedAt: s.now, ContainerID: was.ContainerID}
		return restarted
	}
	running := *was
	running.Ready = healthy
	return running
}

// runInitContainer runs a sidecar like any container, and any other only once.
func (s *step) runInitContainer(pod *corev1.Pod, container *corev1.Container, healthy bool) corev1.ContainerStatus {
	if ptr.Deref(container.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways {
		return s.runContainer(pod, container, pod.Status.InitContainerStatuses, healthy)
	}
	if was := containerStatus(pod.Status.InitContainerStatuses, container.Name); was != nil {
		return *was
	}
	done := s.startContainer(pod, container, 0)
	done.Ready, done.Started = true, ptr.To(false)
	done.State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "Completed", StartedAt: s.now, FinishedAt: s.now}}
	return done
}

func (s *step) startContainer(pod *corev1.Pod, container *corev1.Container, restarts int32) corev1.ContainerStatus {
	image := fullImageName(container.Image)
	return corev1.ContainerStatus{
		Name:         container.Name,
		Image:        image,
		ImageID:      imageID(image),
		ContainerID:  fmt.Sprintf("containerd://%s-%s-%d", pod.UID, container.Name, restarts),
		RestartCount: restarts,
		Started:      ptr.To(true),
		State:        corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: s.now}},
	}
}

func containerStatus(statuses []corev1.ContainerStatus, name string) *corev1.ContainerStatus {
	for i := range statuses {
		if statuses[i].Name == name {
			return &statuses[i]
		}
	}
	return nil
}

// fullImageName spells an image as container runtimes report it, which trips up
// code that compares the status with the spec.
func fullImageName(image string) string {
	host, _, hasPath := strings.Cut(image, "/")
	if !hasPath {
		image = "docker.io/library/" + image
	} else if !strings.ContainsAny(host, ".:") && host != "localhost" {
		image = "docker.io/" + image
	}
	if !strings.Contains(image[strings.LastIndex(image, "/"):], ":") {
		image += ":latest"
	}
	return image
}

func imageID(image string) string {
	if strings.Contains(image, "@") {
		return image
	}
	return fmt.Sprintf("%s@sha256:%x", image[:strings.LastIndex(image, ":")], sha256.Sum256([]byte(image)))
}
