package instanceset

import (
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"
)

var quotaMessage = regexp.MustCompile(`exceeded quota: \S+, requested: (\S+), used: (\S+), limited: (\S+)`)

// fitsOnceFreed reports whether a ResourceQuota refuses a successor only because it
// still counts the pod that is to go. The server gives the figures only as text.
func fitsOnceFreed(err error, pod *corev1.Pod) bool {
	return fitsWithout(err, func(name string, _ resource.Quantity) resource.Quantity { return charge(&pod.Spec, name) })
}

// fitsInItsPlace is [fitsOnceFreed] for an object that replaces its like.
func fitsInItsPlace(err error) bool {
	return fitsWithout(err, func(_ string, requested resource.Quantity) resource.Quantity { return requested })
}

func fitsWithout(err error, freed func(name string, requested resource.Quantity) resource.Quantity) bool {
	match := quotaMessage.FindStringSubmatch(err.Error())
	if match == nil || !apierrors.IsForbidden(err) {
		return false
	}
	requested, used, limited := parseAmounts(match[1]), parseAmounts(match[2]), parseAmounts(match[3])
	for name, total := range requested {
		total.Sub(freed(name, total.DeepCopy()))
		total.Add(used[name])
		if total.Cmp(limited[name]) > 0 {
			return false
		}
	}
	return len(requested) > 0
}

func parseAmounts(text string) map[string]resource.Quantity {
	amounts := map[string]resource.Quantity{}
	for pair := range strings.SplitSeq(text, ",") {
		name, value, _ := strings.Cut(pair, "=")
		if amount, err := resource.ParseQuantity(value); err == nil {
			amounts[name] = amount
		}
	}
	return amounts
}

// charge is what a stored pod adds to a quota's resource, such as limits.cpu.
func charge(pod *corev1.PodSpec, quotaName string) resource.Quantity {
	if quotaName == "pods" || quotaName == "count/pods" {
		return *resource.NewQuantity(1, resource.DecimalSI)
	}
	text, isLimit := strings.CutPrefix(strings.TrimPrefix(quotaName, "requests."), "limits.")
	name := corev1.ResourceName(text)
	amount := func(r corev1.ResourceRequirements) resource.Quantity {
		if isLimit {
			return r.Limits[name].DeepCopy()
		}
		return r.Requests[name].DeepCopy()
	}

	// An init container runs beside the sidecars before it, and the others beside all.
	var sum, peak resource.Quantity
	for _, c := range pod.InitContainers {
		together := amount(c.Resources)
		together.Add(sum)
		if ptr.Deref(c.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways {
			sum = together
		} else if together.Cmp(peak) > 0 {
			peak = together
		}
	}
	for _, c := range pod.Containers {
		sum.Add(amount(c.Resources))
	}
	if peak.Cmp(sum) > 0 {
		sum = peak
	}
	if whole := amount(ptr.Deref(pod.Resources, corev1.ResourceRequirements{})); !whole.IsZero() {
		sum = whole
	}
	if !isLimit || !sum.IsZero() {
		sum.Add(pod.Overhead[name])
	}
	return sum
}
