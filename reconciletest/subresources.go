package reconciletest

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// EvictPod deletes pod if its PodDisruptionBudget allows, and otherwise returns
// TooManyRequests. It answers as a server does once the disruption controller has
// caught up. The UID and resourceVersion of pod, where set, are preconditions.
// Among the cluster's writes it is a [Delete].
func (c *Client) EvictPod(ctx context.Context, pod *corev1.Pod) error {
	return c.Send(ctx, Request{Verb: Create, Subresource: "eviction", Object: pod})
}

// ResizePod applies a strategic merge patch to the cpu, the memory and the resize
// policy of a pod's containers, and ignores the rest of the patch. The kubelet answers
// when the cluster is advanced.
func (c *Client) ResizePod(ctx context.Context, pod *corev1.Pod, patch []byte) error {
	return c.Send(ctx, Request{Verb: Patch, Subresource: "resize", Object: pod, PatchType: types.StrategicMergePatchType, Patch: patch})
}
