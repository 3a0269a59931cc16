package apiserver

import (
	"errors"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/reconciletest/internal/builtin"
)

var (
	podKind    = schema.GroupKind{Kind: "Pod"}
	budgetKind = schema.GroupKind{Group: policyv1.GroupName, Kind: "PodDisruptionBudget"}
)

// checkBudget answers an eviction as the server would once the disruption controller has caught up.
func (s *Server) checkBudget(pod *corev1.Pod) error {
	if pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodPending || builtin.Finished(pod) {
		return nil
	}
	budgets := slices.DeleteFunc(AllOf[*policyv1.PodDisruptionBudget](s, budgetKind), func(b *policyv1.PodDisruptionBudget) bool { return !covers(b, pod) })
	if len(budgets) > 1 {
		return apierrors.NewInternalError(errors.New("the pod has more than one PodDisruptionBudget"))
	}
	if len(budgets) == 0 || !isHealthy(pod) && ptr.Deref(budgets[0].Spec.UnhealthyPodEvictionPolicy, "") == policyv1.AlwaysAllow {
		return nil
	}
	budget := budgets[0]
	pods := slices.DeleteFunc(AllOf[*corev1.Pod](s, podKind), func(pod *corev1.Pod) bool { return !covers(budget, pod) })
	expected, needed := s.demand(budget.Spec, pods)
	healthy := len(slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return !isHealthy(pod) }))
	if expected > 0 && healthy > needed || !isHealthy(pod) && needed > 0 && healthy >= needed {
		return nil
	}
	refusal := apierrors.NewTooManyRequests("Cannot evict pod as it would violate the pod's disruption budget.", 0)
	refusal.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: policyv1.DisruptionBudgetCause, Message: "The disruption budget " + budget.Name + " allows no disruption"}}
	return refusal
}

func covers(budget *policyv1.PodDisruptionBudget, pod *corev1.Pod) bool {
	selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
	return err == nil && budget.Namespace == pod.Namespace && selector.Matches(labels.Set(pod.Labels))
}

func isHealthy(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// demand returns how many pods a budget expects, and how many of them it needs. It expects
// none, and so allows nothing, if that cannot be told.
func (s *Server) demand(budget policyv1.PodDisruptionBudgetSpec, pods []*corev1.Pod) (expected, needed int) {
	if budget.MinAvailable != nil && budget.MinAvailable.Type == intstr.Int {
		return len(pods), budget.MinAvailable.IntValue()
	}
	counted := map[types.UID]bool{}
	for _, pod := range pods {
		controller := metav1.GetControllerOfNoCopy(pod)
		if controller == nil {
			continue
		}
		uid, replicas, ok := s.scaleOf(pod.Namespace, controller)
		if !ok {
			return 0, 0
		}
		if !counted[uid] {
			counted[uid], expected = true, expected+int(replicas)
		}
	}
	if budget.MaxUnavailable != nil {
		spare, _ := intstr.GetScaledValueFromIntOrPercent(budget.MaxUnavailable, expected, true)
		return expected, max(expected-spare, 0)
	}
	needed, err := intstr.GetScaledValueFromIntOrPercent(budget.MinAvailable, expected, true)
	if err != nil {
		return 0, 0
	}
	return expected, needed
}

// scaleOf returns the replicas of a pod's controller, or of the Deployment above it. It
// reports false for one that is gone or has no scale subresource.
func (s *Server) scaleOf(namespace string, ref *metav1.OwnerReference) (uid types.UID, replicas int32, ok bool) {
	kind := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind)
	switch owner := s.Lookup(kind.GroupKind(), types.NamespacedName{Namespace: namespace, Name: ref.Name}, Latest).(type) {
	case *appsv1.ReplicaSet:
		if above := metav1.GetControllerOfNoCopy(owner); above != nil && above.Kind == "Deployment" {
			return s.scaleOf(namespace, above)
		}
		return owner.UID, ptr.Deref(owner.Spec.Replicas, 1), true
	case *appsv1.Deployment:
		return owner.UID, ptr.Deref(owner.Spec.Replicas, 1), true
	case *appsv1.StatefulSet:
		return owner.UID, ptr.Deref(owner.Spec.Replicas, 1), true
	case *corev1.ReplicationController:
		return owner.UID, ptr.Deref(owner.Spec.Replicas, 1), true
	case *unstructured.Unstructured:
		if definition := s.definitionOf(kind.GroupKind()); definition != nil {
			path := definition.ReplicasPath(kind.Version)
			count, _, _ := unstructured.NestedInt64(owner.Object, path...)
			return owner.GetUID(), int32(count), path != nil
		}
	}
	return "", 0, false
}
