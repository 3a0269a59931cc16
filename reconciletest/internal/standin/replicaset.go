package standin

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/reconcilekit/reconcilekit/reconciletest/internal/apiserver"
	"github.com/reconcilekit/reconcilekit/reconciletest/internal/builtin"
)

// burst is the most pods that a controller creates for one object in a step.
const burst = 500

func (s *step) syncReplicaSets() {
	sets := apiserver.AllOf[*appsv1.ReplicaSet](s.server, replicaSetKind)
	if len(sets) == 0 {
		return
	}
	pods := byController[*corev1.Pod](s, podKind)
	for _, set := range sets {
		active := slices.DeleteFunc(pods[set.UID], func(pod *corev1.Pod) bool { return terminating(pod) || builtin.Finished(pod) })
		var refusal error
		if !terminating(set) {
			active, refusal = s.scalePods(set, active)
		}
		s.reportReplicaSet(set, active, refusal)
	}
}

// scalePods returns the active pods as it leaves them.
func (s *step) scalePods(set *appsv1.ReplicaSet, active []*corev1.Pod) ([]*corev1.Pod, error) {
	want := max(int(*set.Spec.Replicas), 0)
	if len(active) > want {
		slices.SortStableFunc(active, func(a, b *corev1.Pod) int {
			return cmp.Or(cmp.Compare(count(isReady(b)), count(isReady(a))), a.CreationTimestamp.Compare(b.CreationTimestamp.Time))
		})
		for _, pod := range active[want:] {
			s.delete(pod, apiserver.DeleteOptions{})
		}
		return active[:want], nil
	}
	for range min(want-len(active), burst) {
		pod, err := s.create(newPod(&set.Spec.Template, set, replicaSetKind))
		if err != nil {
			return active, err
		}
		active = append(active, pod.(*corev1.Pod))
	}
	return active, nil
}

func (s *step) reportReplicaSet(set *appsv1.ReplicaSet, active []*corev1.Pod, refusal error) {
	next := *set
	next.Status = appsv1.ReplicaSetStatus{ObservedGeneration: set.Generation}
	for _, pod := range active {
		next.Status.Replicas++
		next.Status.FullyLabeledReplicas++
		next.Status.ReadyReplicas += count(isReady(pod))
		next.Status.AvailableReplicas += count(s.isAvailable(pod, set.Spec.MinReadySeconds))
	}
	if refusal != nil {
		// The first message stays, since each attempt names another pod.
		if next.Status.Conditions = set.Status.Conditions; len(set.Status.Conditions) == 0 {
			next.Status.Conditions = []appsv1.ReplicaSetCondition{{
				Type: appsv1.ReplicaSetReplicaFailure, Status: corev1.ConditionTrue,
				Reason: "FailedCreate", Message: refusal.Error(), LastTransitionTime: s.now,
			}}
		}
	}
	if !builtin.Same(&next.Status, &set.Status) {
		s.server.Replace(s.actor, apiserver.UpdateStatus, set, &next)
	}
}
