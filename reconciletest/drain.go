package reconciletest

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// EvictPod deletes pod if its PodDisruptionBudget allows, and otherwise returns
// TooManyRequests. It answers as a server does once the disruption controller has
// caught up. The UID and resourceVersion of pod, where set, are preconditions.
// Among the cluster's writes it is a [Delete].
func (c *Client) EvictPod(ctx context.Context, pod *corev1.Pod) error {
	return c.Send(ctx, Request{Verb: Create, Subresource: "eviction", Object: pod})
}

// SpreadOver has each new pod put on whichever of the nodes has the fewest, the first
// among equals. They need not exist, but one whose Node has spec.unschedulable gets only
// pods that tolerate a cordon. It replaces the previous list. With none, the node is "node".
func (c *Cluster) SpreadOver(nodes ...string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.rules.Nodes = slices.DeleteFunc(slices.Clone(nodes), func(name string) bool { return name == "" })
}

// Drain cordons a Node, which must exist, and tries once to evict each of its pods. It
// returns those that a disruption budget kept. To go on as kubectl does, let the cluster
// move and call it again.
func (c *Cluster) Drain(ctx context.Context, node string) (kept []types.NamespacedName, err error) {
	if err := c.Patch(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node}}, types.MergePatchType, []byte(`{"spec":{"unschedulable":true}}`)); err != nil {
		return nil, err
	}
	var pods corev1.PodList
	if err := c.List(ctx, "", nil, &pods); err != nil {
		return nil, err
	}
	for _, pod := range slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return pod.Spec.NodeName != node }) {
		err := c.EvictPod(ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}})
		if apierrors.IsTooManyRequests(err) {
			kept = append(kept, types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name})
		} else if err != nil && !apierrors.IsNotFound(err) {
			return nil, err
		}
	}
	return kept, nil
}
