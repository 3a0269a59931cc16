package instanceset

import (
	"context"
	"errors"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/reconcilekit/reconcilekit"
)

// dryRunner is a client that can ask whether the server would create an object.
// The clients of bridge and reconciletest can.
type dryRunner interface {
	DryRunCreate(ctx context.Context, obj reconcilekit.Object) error
}

// succession is a pod that a plan takes down, and the pod that is to follow it.
type succession struct {
	revision  string
	pod, next *corev1.Pod
}

// trySuccessors asks about the first successor of each revision, and reports whether
// an answer calls for a new plan.
func (o *observer) trySuccessors(ctx context.Context, list []succession) (again bool) {
	for _, s := range list {
		if !o.answers.canDryRun || !o.firstTime(successor, s.revision) {
			continue
		}
		// Admission comes before the server finds that the name is taken.
		switch err := o.dryRunner.DryRunCreate(ctx, s.next.DeepCopy()); {
		case err == nil || apierrors.IsAlreadyExists(err) || fitsOnceFreed(err, s):
		case errors.Is(err, errors.ErrUnsupported):
			o.answers.canDryRun, again = false, true
		default:
			o.answers.refused[s.revision], again = err, true
		}
	}
	return again
}

var quotaMessage = regexp.MustCompile(`exceeded quota: \S+, requested: \S+, used: (\S+), limited: (\S+)`)

// fitsOnceFreed reports whether a ResourceQuota refuses the successor only because
// it still counts the pod that is to go. The server gives the figures only as text.
func fitsOnceFreed(err error, s succession) bool {
	match := quotaMessage.FindStringSubmatch(err.Error())
	if match == nil || !apierrors.IsForbidden(err) {
		return false
	}
	used, limited := parseAmounts(match[1]), parseAmounts(match[2])
	for name, total := range used {
		// What the template leaves unset is defaulted alike in both pods.
		if next := charge(s.next, name); !next.IsZero() {
			total.Add(next)
			total.Sub(charge(s.pod, name))
		}
		if total.Cmp(limited[name]) > 0 {
			return false
		}
	}
	return len(used) > 0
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

// charge is what a pod's containers add to a quota's resource, such as limits.cpu.
func charge(pod *corev1.Pod, name string) (sum resource.Quantity) {
	name, isLimit := strings.CutPrefix(strings.TrimPrefix(name, "requests."), "limits.")
	for _, c := range pod.Spec.Containers {
		amount, requested := c.Resources.Requests[corev1.ResourceName(name)]
		if isLimit || !requested {
			amount = c.Resources.Limits[corev1.ResourceName(name)]
		}
		sum.Add(amount)
	}
	return sum
}
