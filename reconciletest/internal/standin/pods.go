package standin

import (
	"math"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/reconciletest/internal/apiserver"
	"github.com/reconcilekit/reconcilekit/reconciletest/internal/builtin"
)

const kubelet = "kubelet"

// Rules are what a test has said of pods and images. A nil rule holds for no pod.
type Rules struct {
	NeverReady, NeverSchedule, FailAtOnce, NodeLost func(*corev1.Pod) bool
	Tags                                            Tags
	// ResizePending returns why the node does not resize a pod, or "".
	ResizePending func(*corev1.Pod) string
	// Nodes are those that pods are spread over.
	Nodes []string
}

func matches(rule func(*corev1.Pod) bool, pod *corev1.Pod) bool {
	return rule != nil && rule(pod.DeepCopy())
}

// syncPods hands each pod to whoever is next to act on it.
func (s *step) syncPods() {
	for _, pod := range apiserver.AllOf[*corev1.Pod](s.server, podKind) {
		s.actor = kubelet
		switch placed := pod.Spec.NodeName != ""; {
		case placed && !builtin.Finished(pod) && matches(s.rules.NodeLost, pod):
			s.actor = "node controller"
			s.giveUpOn(pod)
		case terminating(pod):
			s.stopPod(pod)
		case builtin.Finished(pod):
		case pod.Status.Phase == corev1.PodRunning:
			s.runPod(pod)
		case len(pod.Spec.SchedulingGates) > 0:
		case !placed && (!s.hasClaims(pod) || matches(s.rules.NeverSchedule, pod) || s.nodeFor(pod) == ""):
			s.actor = "scheduler"
			s.markUnschedulable(pod)
		case matches(s.rules.FailAtOnce, pod):
			s.reject(pod)
		case s.hasClaims(pod):
			s.runPod(pod)
		}
	}
}

func (s *step) hasClaims(pod *corev1.Pod) bool {
	for _, volume := range pod.Spec.Volumes {
		if source := volume.PersistentVolumeClaim; source != nil {
			claim, ok := s.lookup(claimKind, pod.Namespace, source.ClaimName).(*corev1.PersistentVolumeClaim)
			if !ok || terminating(claim) || claim.Status.Phase != corev1.ClaimBound {
				return false
			}
		}
	}
	return true
}

func (s *step) markUnschedulable(pod *corev1.Pod) {
	if podCondition(&pod.Status, corev1.PodScheduled).Status == corev1.ConditionFalse {
		return
	}
	edit(s, apiserver.UpdateStatus, pod, func(pod *corev1.Pod) {
		pod.Status.Phase = corev1.PodPending
		putPodCondition(&pod.Status, corev1.PodCondition{
			Type: corev1.PodScheduled, Status: corev1.ConditionFalse, LastTransitionTime: s.now,
			Reason: corev1.PodReasonUnschedulable, Message: "No node fits the pod and its volumes.",
		})
	})
}

func (s *step) reject(pod *corev1.Pod) {
	edit(s, apiserver.UpdateStatus, pod, func(pod *corev1.Pod) {
		pod.Spec.NodeName = s.nodeFor(pod)
		pod.Status = corev1.PodStatus{
			Phase: corev1.PodFailed, Reason: "OutOfcpu", Message: "The node has no room for the pod.",
			StartTime: ptr.To(s.now), ObservedGeneration: pod.Generation,
		}
	})
}

// giveUpOn marks a pod on a lost node unready, and deletes it once it no longer
// tolerates that. Only a kubelet can finish the deletion.
func (s *step) giveUpOn(pod *corev1.Pod) {
	box := s.runtime.sandboxOf(pod, s.rules.Tags)
	if box.lostAt.IsZero() {
		box.lostAt, s.unpublished = s.now, true
		s.runtime.put(pod, box)
	}
	if isReady(pod) {
		edit(s, apiserver.UpdateStatus, pod, func(pod *corev1.Pod) { setPodCondition(&pod.Status, corev1.PodReady, false, s.now) })
	} else if seconds := toleratesLoss(pod); !terminating(pod) && seconds != nil && s.reached(box.lostAt, int32(min(max(*seconds, 0), math.MaxInt32))) {
		s.delete(pod, apiserver.DeleteOptions{})
	}
}

// toleratesLoss returns the seconds of the first toleration that matches. Nil is for ever.
func toleratesLoss(pod *corev1.Pod) *int64 {
	for _, t := range pod.Spec.Tolerations {
		if builtin.Tolerates(t, corev1.TaintNodeUnreachable) && t.Value == "" {
			return t.TolerationSeconds
		}
	}
	return ptr.To[int64](builtin.DefaultTolerationSeconds) // a seed has not been through admission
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
