package restapi

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/reconciletest"
)

var podKind = schema.GroupKind{Kind: "Pod"}

func (t *Transport) evict(ctx context.Context, r request) error {
	var eviction policyv1.Eviction
	if err := json.Unmarshal(r.body, &eviction); err != nil || eviction.Kind != "Eviction" || eviction.Name != r.key.Name {
		return apierrors.NewBadRequest("the body is not an Eviction with the pod's name")
	}
	call, err := r.write(reconciletest.Create)
	if err != nil {
		return err
	}
	remove := deletion(r.object(), ptr.Deref(eviction.DeleteOptions, metav1.DeleteOptions{}))
	call.DryRun = call.DryRun || remove.DryRun
	remove.DryRun = call.DryRun
	call.Steps = func(direct *reconciletest.Client) error {
		var pod corev1.Pod
		if err := direct.Get(ctx, r.key, &pod); err != nil {
			return err
		}
		if err := t.checkBudget(ctx, direct, &pod); err != nil {
			return err
		}
		return direct.Send(ctx, remove)
	}
	return t.client.Send(ctx, call)
}

// checkBudget answers as the server would once the disruption controller has caught up.
func (t *Transport) checkBudget(ctx context.Context, c *reconciletest.Client, pod *corev1.Pod) error {
	if pod.DeletionTimestamp != nil || slices.Contains([]corev1.PodPhase{corev1.PodPending, corev1.PodSucceeded, corev1.PodFailed}, pod.Status.Phase) {
		return nil
	}
	var budgets policyv1.PodDisruptionBudgetList
	if err := c.List(ctx, pod.Namespace, nil, &budgets); err != nil {
		return err
	}
	var budget *policyv1.PodDisruptionBudget
	var pods corev1.PodList
	for i := range budgets.Items {
		selector, err := metav1.LabelSelectorAsSelector(budgets.Items[i].Spec.Selector)
		if err != nil || !selector.Matches(labels.Set(pod.Labels)) {
			continue
		}
		if budget != nil {
			return apierrors.NewInternalError(errors.New("the pod has more than one PodDisruptionBudget"))
		}
		budget = &budgets.Items[i]
		if err := c.List(ctx, pod.Namespace, selector, &pods); err != nil {
			return err
		}
	}
	if budget == nil || !isHealthy(*pod) && ptr.Deref(budget.Spec.UnhealthyPodEvictionPolicy, "") == policyv1.AlwaysAllow {
		return nil
	}
	expected, needed := t.demand(ctx, c, budget.Spec, pods.Items)
	healthy := len(slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return !isHealthy(pod) }))
	if expected > 0 && healthy > needed || !isHealthy(*pod) && needed > 0 && healthy >= needed {
		return nil
	}
	refusal := apierrors.NewTooManyRequests("Cannot evict pod as it would violate the pod's disruption budget.", 0)
	refusal.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: policyv1.DisruptionBudgetCause, Message: "The disruption budget " + budget.Name + " allows no disruption"}}
	return refusal
}

func isHealthy(pod corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// demand returns how many pods a budget expects, and how many of them it needs. It expects
// none, and so allows nothing, if that cannot be told.
func (t *Transport) demand(ctx context.Context, c *reconciletest.Client, budget policyv1.PodDisruptionBudgetSpec, pods []corev1.Pod) (expected, needed int) {
	if budget.MinAvailable != nil && budget.MinAvailable.Type == intstr.Int {
		return len(pods), budget.MinAvailable.IntValue()
	}
	counted, served := map[types.UID]bool{}, t.resources()
	for i := range pods {
		controller := metav1.GetControllerOf(&pods[i])
		if controller == nil {
			continue
		}
		uid, replicas, err := replicasOf(ctx, c, served, pods[i].Namespace, controller)
		if err != nil {
			return 0, 0
		}
		if !counted[uid] {
			counted[uid], expected = true, expected+replicas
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

// replicasOf returns the scale of a pod's controller, or of the Deployment above it.
func replicasOf(ctx context.Context, c *reconciletest.Client, served resources, namespace string, ref *metav1.OwnerReference) (types.UID, int, error) {
	i := slices.IndexFunc(served, func(r resource) bool {
		return r.GroupVersionKind == schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind)
	})
	if i < 0 {
		return "", 0, errNoResource
	}
	r := request{resource: served[i], key: types.NamespacedName{Namespace: namespace, Name: ref.Name}}
	paths, err := r.scalePaths()
	owner := r.object()
	if err := errors.Join(err, c.Get(ctx, r.key, owner)); err != nil {
		return "", 0, err
	}
	if above := metav1.GetControllerOf(owner); ref.Kind == "ReplicaSet" && above != nil && above.Kind == "Deployment" {
		return replicasOf(ctx, c, served, namespace, above)
	}
	return owner.GetUID(), int(paths.scaleOf(owner).Spec.Replicas), nil
}
