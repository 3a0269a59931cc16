package reconciletest

import (
	"context"
	"errors"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
)

// ResizePod applies a strategic merge patch to the cpu and the memory of a pod's
// containers. It refuses a change of their resize policy, and ignores the rest. The kubelet answers
// when the cluster is advanced: one step sets PodResizeInProgress, and the next puts the
// resources into the containers' statuses. A container whose policy says so restarts
// instead, in the steps of an edited image.
func (c *Client) ResizePod(ctx context.Context, pod *corev1.Pod, patch []byte) error {
	return c.Send(ctx, Request{Verb: Patch, Subresource: "resize", Object: pod, PatchType: types.StrategicMergePatchType, Patch: patch})
}

// ResizeAnswer is what the cluster makes of a resize.
type ResizeAnswer string

const (
	// ResizeDone is a node with room. Any value that is not named here means the same.
	ResizeDone ResizeAnswer = ""
	// ResizeDeferred is a node with no room for now. PodResizePending gets that reason.
	ResizeDeferred ResizeAnswer = corev1.PodReasonDeferred
	// ResizeInfeasible is a node that is too small. PodResizePending gets that reason.
	ResizeInfeasible ResizeAnswer = corev1.PodReasonInfeasible
	// ResizeRefused is the same node from Kubernetes 1.36 on: the call returns Forbidden,
	// with the cause NodeCapacity.
	ResizeRefused ResizeAnswer = "Refused"
	// ResizeUnsupported is a server without the subresource: the call returns NotFound.
	ResizeUnsupported ResizeAnswer = "Unsupported"
)

// AnswerResizes has answer decide each resize. It sees the pod with the resources asked
// for, at the call and then at each step until the node has made room. Meanwhile the
// containers keep what they have. It replaces the previous rule, and nil removes it.
func (c *Cluster) AnswerResizes(answer func(*corev1.Pod) ResizeAnswer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.resizes, c.rules.ResizePending = answer, nil
	if answer != nil {
		c.rules.ResizePending = func(pod *corev1.Pod) string {
			if given := answer(pod); given == ResizeDeferred || given == ResizeInfeasible {
				return string(given)
			}
			return ""
		}
	}
}

func (c *Cluster) admitResize(pod reconcilekit.Object) error {
	c.mu.Lock()
	answer := c.resizes
	c.mu.Unlock()
	if answer == nil {
		return nil
	}
	switch answer(pod.(*corev1.Pod).DeepCopy()) {
	case ResizeRefused:
		err := apierrors.NewForbidden(corev1.Resource("pods"), pod.GetName(), errors.New("the node is too small"))
		err.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: "NodeCapacity"}}
		return err
	case ResizeUnsupported:
		return apierrors.NewGenericServerResponse(http.StatusNotFound, http.MethodPatch, corev1.Resource("pods"), pod.GetName(), "", 0, false)
	default:
		return nil
	}
}
