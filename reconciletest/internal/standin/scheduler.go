package standin

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/reconcilekit/reconcilekit/reconciletest/internal/apiserver"
)

const defaultNode = "node"

// nodeFor returns the node of a pod. For one that has none it is the first with the fewest
// pods, or "" if all are cordoned.
func (s *step) nodeFor(pod *corev1.Pod) string {
	if pod.Spec.NodeName != "" {
		return pod.Spec.NodeName
	}
	open := slices.Clone(s.rules.Nodes)
	if len(open) == 0 {
		open = []string{defaultNode}
	}
	if !slices.ContainsFunc(pod.Spec.Tolerations, toleratesCordon) {
		open = slices.DeleteFunc(open, func(name string) bool {
			node, ok := s.lookup(nodeKind, "", name).(*corev1.Node)
			return ok && node.Spec.Unschedulable
		})
	}
	if len(open) == 0 {
		return ""
	}
	load := map[string]int{}
	if len(open) > 1 {
		for _, pod := range apiserver.AllOf[*corev1.Pod](s.server, podKind) {
			load[pod.Spec.NodeName]++
		}
	}
	return slices.MinFunc(open, func(a, b string) int { return load[a] - load[b] })
}

func toleratesCordon(t corev1.Toleration) bool {
	return (t.Key == corev1.TaintNodeUnschedulable || t.Key == "") && (t.Effect == corev1.TaintEffectNoSchedule || t.Effect == "") && t.Value == ""
}
