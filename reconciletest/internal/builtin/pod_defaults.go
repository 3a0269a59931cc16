package builtin

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/internal/poddefaults"
)

// defaultPod adds what a pod gets and a pod template does not.
func defaultPod(pod *corev1.Pod) {
	poddefaults.Pod(&pod.Spec)
	fillPointer(&pod.Spec.Priority, 0)
	fillPointer(&pod.Spec.PreemptionPolicy, corev1.PreemptLowerPriority)
}

// DefaultTolerationSeconds is for how long a pod tolerates the loss of its node, unless it says otherwise.
const DefaultTolerationSeconds = 300

// tolerateBriefOutages is the DefaultTolerationSeconds admission plugin. On an
// update it restores only what the old pod had, so that a seeded pod does not change.
func tolerateBriefOutages(spec, old *corev1.PodSpec) {
	for _, key := range []string{corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable} {
		tolerates := func(t corev1.Toleration) bool { return Tolerates(t, key) }
		if !slices.ContainsFunc(spec.Tolerations, tolerates) && (old == nil || slices.ContainsFunc(old.Tolerations, tolerates)) {
			spec.Tolerations = append(spec.Tolerations, corev1.Toleration{
				Key: key, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute, TolerationSeconds: ptr.To[int64](DefaultTolerationSeconds),
			})
		}
	}
}

// Tolerates reports whether t is about the NoExecute taint with the given key.
func Tolerates(t corev1.Toleration, key string) bool {
	return (t.Key == key || t.Key == "") && (t.Effect == corev1.TaintEffectNoExecute || t.Effect == "")
}
