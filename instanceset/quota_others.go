package instanceset

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/reconcilekit/reconcilekit/internal/poddefaults"
)

// checkOtherQuotas returns the refusal that a successor would meet once its pod has gone. The
// server names only one of the quotas that a pod exceeds, so one that is just full hides the rest.
func (o *observer) checkOtherQuotas(ctx context.Context, s succession) error {
	var quotas corev1.ResourceQuotaList
	if err := o.live.List(ctx, o.set.Namespace, labels.Everything(), &quotas); apierrors.IsForbidden(err) || runtime.IsNotRegisteredError(err) {
		return nil
	} else if err != nil {
		return fmt.Errorf("reading the ResourceQuotas: %w", err)
	}
	next := s.next.DeepCopy()
	if s.pod.Spec.Resources == nil {
		next.Spec.Resources = nil // a server before 1.34 drops them, and the update would wait for ever
	}
	poddefaults.Pod(&next.Spec)
	for _, quota := range quotas.Items {
		if !inScope(&quota.Spec, s.pod) {
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(quota.Status.Hard)) {
			freed, needed := charge(&s.pod.Spec, string(name)), charge(&next.Spec, string(name))
			if needed.IsZero() {
				needed = freed // as a LimitRange would give it
			}
			total, hard := quota.Status.Used[name].DeepCopy(), quota.Status.Hard[name]
			total.Sub(freed)
			if total.Add(needed); !needed.IsZero() && total.Cmp(hard) > 0 {
				return apierrors.NewForbidden(corev1.Resource("pods"), next.Name,
					fmt.Errorf("the quota %s limits %s to %s, and the new pod would bring it to %s", quota.Name, name, &hard, &total))
			}
		}
	}
	return nil
}

// inScope reports whether a quota is known to count a stored pod.
func inScope(quota *corev1.ResourceQuotaSpec, pod *corev1.Pod) bool {
	bestEffort, ends := pod.Status.QOSClass == corev1.PodQOSBestEffort, pod.Spec.ActiveDeadlineSeconds != nil
	has := map[corev1.ResourceQuotaScope]bool{
		corev1.ResourceQuotaScopeBestEffort: bestEffort, corev1.ResourceQuotaScopeNotBestEffort: !bestEffort,
		corev1.ResourceQuotaScopeTerminating: ends, corev1.ResourceQuotaScopeNotTerminating: !ends,
		corev1.ResourceQuotaScopePriorityClass: pod.Spec.PriorityClassName != "",
	}
	matches := func(r corev1.ScopedResourceSelectorRequirement) bool {
		holds := has[r.ScopeName] && (len(r.Values) == 0 || slices.Contains(r.Values, pod.Spec.PriorityClassName))
		return holds == (r.Operator == corev1.ScopeSelectorOpExists || r.Operator == corev1.ScopeSelectorOpIn)
	}
	return all(quota.Scopes, func(scope corev1.ResourceQuotaScope) bool { return has[scope] }) &&
		(quota.ScopeSelector == nil || all(quota.ScopeSelector.MatchExpressions, matches))
}
