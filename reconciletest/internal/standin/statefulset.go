package standin

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit/reconciletest/internal/apiserver"
	"github.com/reconcilekit/reconcilekit/reconciletest/internal/builtin"
)

// A statefulSync is one turn of the controller for one StatefulSet. It follows
// the real one closely enough to get stuck where that does: an ordered set
// updates nothing while any pod is unready, not even that pod.
type statefulSync struct {
	*step
	set             *appsv1.StatefulSet
	pods            map[int]*corev1.Pod // by ordinal
	first, end      int                 // the wanted ordinals, end excluded
	current, update string              // names of ControllerRevisions
	ordered         bool
}

func (s *step) syncStatefulSets() {
	sets := apiserver.AllOf[*appsv1.StatefulSet](s.server, statefulSetKind)
	if len(sets) == 0 {
		return
	}
	pods := byController[*corev1.Pod](s, podKind)
	orphans := slices.DeleteFunc(apiserver.AllOf[*corev1.Pod](s.server, podKind), func(pod *corev1.Pod) bool {
		return metav1.GetControllerOfNoCopy(pod) != nil || terminating(pod)
	})
	for _, set := range sets {
		if terminating(set) {
			continue
		}
		sync := statefulSync{step: s, set: set, pods: map[int]*corev1.Pod{}, ordered: set.Spec.PodManagementPolicy != appsv1.ParallelPodManagement}
		if set.Spec.Ordinals != nil {
			sync.first = int(set.Spec.Ordinals.Start)
		}
		sync.end = sync.first + int(*set.Spec.Replicas)
		for _, pod := range pods[set.UID] {
			if ordinal, err := strconv.Atoi(strings.TrimPrefix(pod.Name, set.Name+"-")); err == nil {
				sync.pods[ordinal] = pod
			}
		}
		sync.adopt(orphans)
		sync.recordRevisions()
		if sync.scaleOut() && sync.scaleIn() && set.Spec.UpdateStrategy.Type != appsv1.OnDeleteStatefulSetStrategyType {
			sync.updateOne()
		}
		sync.report()
	}
}

func (s *statefulSync) healthy(pod *corev1.Pod) bool {
	return pod != nil && !terminating(pod) && s.isAvailable(pod, s.set.Spec.MinReadySeconds)
}

// scaleOut and scaleIn report whether the next stage may go ahead.
func (s *statefulSync) scaleOut() bool {
	created := 0
	for ordinal := s.first; ordinal < s.end && created < burst; ordinal++ {
		pod := s.pods[ordinal]
		if pod == nil {
			s.createPod(ordinal)
			created++
		} else if builtin.Finished(pod) {
			s.deletePod(ordinal)
		}
		if s.ordered && !s.healthy(pod) {
			return false
		}
	}
	return true
}

func (s *statefulSync) scaleIn() bool {
	ordinals := slices.Sorted(maps.Keys(s.pods))
	firstUnhealthy := slices.IndexFunc(ordinals, func(ordinal int) bool { return !s.healthy(s.pods[ordinal]) })
	for i, ordinal := range slices.Backward(ordinals) {
		if ordinal >= s.first && ordinal < s.end {
			continue
		}
		if !s.ordered || s.healthy(s.pods[ordinal]) || i == firstUnhealthy {
			s.deletePod(ordinal)
			s.releaseClaims(ordinal)
		}
		if s.ordered {
			return false
		}
	}
	return true
}

func (s *statefulSync) updateOne() {
	for ordinal := s.end - 1; ordinal >= s.first+s.partition(); ordinal-- {
		pod := s.pods[ordinal]
		if pod != nil && pod.Labels[appsv1.StatefulSetRevisionLabel] != s.update {
			s.deletePod(ordinal)
			return
		}
		if !s.healthy(pod) {
			return
		}
	}
}

func (s *statefulSync) partition() int {
	if rolling := s.set.Spec.UpdateStrategy.RollingUpdate; rolling != nil {
		return int(*rolling.Partition)
	}
	return 0
}

func (s *statefulSync) deletePod(ordinal int) {
	pod := s.pods[ordinal]
	if terminating(pod) {
		return
	}
	s.delete(pod, apiserver.DeleteOptions{})
	delete(s.pods, ordinal)
	if left, ok := s.lookup(podKind, pod.Namespace, pod.Name).(*corev1.Pod); ok {
		s.pods[ordinal] = left
	}
}

func (s *statefulSync) report() {
	next := *s.set
	next.Status = appsv1.StatefulSetStatus{ObservedGeneration: s.set.Generation, CurrentRevision: s.current, UpdateRevision: s.update, CollisionCount: new(int32)}
	status := &next.Status
	for _, pod := range s.pods {
		revision := pod.Labels[appsv1.StatefulSetRevisionLabel]
		status.Replicas++
		status.ReadyReplicas += count(isReady(pod))
		status.AvailableReplicas += count(s.isAvailable(pod, s.set.Spec.MinReadySeconds))
		status.CurrentReplicas += count(revision == s.current && !terminating(pod))
		status.UpdatedReplicas += count(revision == s.update && !terminating(pod))
	}
	replicas := *s.set.Spec.Replicas
	if s.set.Spec.UpdateStrategy.Type != appsv1.OnDeleteStatefulSetStrategyType &&
		status.UpdatedReplicas == replicas && status.ReadyReplicas == replicas && status.Replicas == replicas {
		status.CurrentRevision, status.CurrentReplicas = s.update, replicas
	}
	if !builtin.Same(status, &s.set.Status) {
		s.server.Replace(s.actor, apiserver.UpdateStatus, s.set, &next)
	}
}
