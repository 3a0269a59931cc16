package poolsync

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
)

// leavingCounts tells the count of a pool that may have been renamed. Only its nodes can say which
// it was. In doubt it is the highest: too many pods cost less than too few.
type leavingCounts struct {
	highest int32
	byNodes map[digest]int32
}

func countsOf(unwanted []*member) (c leavingCounts) {
	for _, m := range unwanted {
		if count := m.health.Replicas; !m.vacant && !m.terminating() && count > 0 {
			nodes := nodesDigest(&m.kind.Parts(m.obj).Template.Spec)
			put(&c.byNodes, nodes, max(c.byNodes[nodes], count))
			c.highest = max(c.highest, count)
		}
	}
	return c
}

func (c leavingCounts) forPool(pod *corev1.PodSpec) int32 {
	return cmp.Or(c.byNodes[nodesDigest(pod)], c.highest)
}

func nodesDigest(pod *corev1.PodSpec) digest {
	var affinity *corev1.NodeAffinity
	if pod.Affinity != nil {
		affinity = pod.Affinity.NodeAffinity
	}
	return digestOf(nil, pod.NodeSelector, affinity)
}
