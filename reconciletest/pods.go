package reconciletest

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit/reconciletest/internal/standin"
)

// NeverReady has the kubelet keep pods unready for as long as match holds for
// them, as with a bad image; a ready pod that comes to match turns unready. Match
// sees the images that the containers run, so an edit of one counts from the restart.
// It replaces the previous rule, and nil removes it.
func (c *Cluster) NeverReady(match func(*corev1.Pod) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.rules.NeverReady = match
}

// NeverSchedule keeps pods that have no node yet Pending for as long as match holds
// for them, with the condition PodScheduled False for the reason Unschedulable.
// It replaces the previous rule, and nil removes it.
func (c *Cluster) NeverSchedule(match func(*corev1.Pod) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.rules.NeverSchedule = match
}

// FailAtOnce has the kubelet turn down the new pods for which match holds, as one
// without room does: they get phase Failed, and no container starts.
// It replaces the previous rule, and nil removes it.
func (c *Cluster) FailAtOnce(match func(*corev1.Pod) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.rules.FailAtOnce = match
}

// LoseNode cuts off the node of each pod for which match holds. The pod turns
// unready, and its edits go unseen. It is deleted when its first toleration of an
// unreachable node ends, by default after five minutes. Whoever deletes it, it stays
// Terminating. LoseNode replaces the previous rule, and nil brings the nodes back.
func (c *Cluster) LoseNode(match func(*corev1.Pod) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.rules.NodeLost = match
}

// TagImage makes others further names of image. Whichever of them a spec has, the
// status reports image, as containerd reports the first tag. An edit from one to
// another still restarts the container.
func (c *Cluster) TagImage(image string, others ...string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.rules.Tags = c.rules.Tags.With(image, others...)
}

// Evict fails a pod as a kubelet that is short of memory does: the object stays,
// with phase Failed and reason Evicted. For the eviction of a drain, see [Client.EvictPod].
func (c *Cluster) Evict(ctx context.Context, key types.NamespacedName) error {
	for {
		var pod corev1.Pod
		if err := c.Get(ctx, key, &pod); err != nil || standin.Evict(c.server, &pod) {
			return err
		}
	}
}

// Container is a container as it really is, whatever its pod's status says.
type Container struct {
	// Name is its name in the pod's spec.
	Name string
	// Image is the one that it runs, as the spec had it when it started.
	Image string
	// Serving is whether it would answer a client. It would not while it starts or
	// stops, while it is unhealthy, once its pod is deleted, or on a lost node.
	// Readiness gates make no difference.
	Serving bool
}

// Containers returns the sidecars and containers of a pod that have been started.
// A pod that is gone or has ended has none.
func (c *Cluster) Containers(pod types.NamespacedName) []Container {
	containers, _ := c.containers(pod)
	return containers
}

// Serves reports whether all the containers of a pod run and serve. A container
// stops without a write, so to see every moment ask from a stand-in of your own as
// well as from [Cluster.Watch].
func (c *Cluster) Serves(pod types.NamespacedName) bool {
	containers, all := c.containers(pod)
	return all && !slices.ContainsFunc(containers, func(container Container) bool { return !container.Serving })
}

func (c *Cluster) containers(pod types.NamespacedName) (containers []Container, all bool) {
	if c.runtime == nil {
		return nil, false
	}
	c.mu.Lock()
	tags := c.rules.Tags
	c.mu.Unlock()
	started, all := c.runtime.Containers(pod, tags)
	for _, container := range started {
		containers = append(containers, Container(container))
	}
	return containers, all
}
