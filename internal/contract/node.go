package contract

import (
	"maps"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Node is a cluster with one node, which has the images db:1, db:2, db:bad, which is
// never ready, and one image with the two tags db:3 and db:3.0. A container takes
// several calls of Wait to stop. The node has no labels that a test selects by, and
// fewer than a thousand cores. Its Node tells how much memory it has.
type Node struct {
	Backend
	NodeName string
	// Prepare adds what a pod needs to run there.
	Prepare func(*corev1.PodSpec)
	// Serves asks the pod's containers, and not its status.
	Serves func(types.NamespacedName) bool
	// Lose cuts the node off, until restore is called.
	Lose func() (restore func())
}

// RunOnNode runs the suite of pod behaviour in subtests, each with a node from
// connect. Those that lose or cordon the node run before the others run in parallel.
func RunOnNode(t *testing.T, connect func(*testing.T) Node) {
	t.Helper()
	run := func(t *testing.T, test func(*nodeSuite)) {
		node := connect(t)
		test(&nodeSuite{suite: &suite{T: t, Backend: node.Backend}, node: node})
	}
	t.Run("a lost node", func(t *testing.T) { run(t, lostNode) })
	t.Run("a cordoned node", func(t *testing.T) { run(t, cordonedNode) })
	for _, group := range []map[string]func(*nodeSuite){restartCases(), startCases(), nodeResizeCases()} {
		for _, name := range slices.Sorted(maps.Keys(group)) {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				run(t, group[name])
			})
		}
	}
}

type nodeSuite struct {
	*suite
	node Node
}

// submit creates a pod of one container, after shape has edited its spec.
func (s *nodeSuite) submit(name, image string, shape ...func(*corev1.PodSpec)) *corev1.Pod {
	s.Helper()
	pod := &corev1.Pod{ObjectMeta: s.meta(name), Spec: template(image).Spec}
	for _, edit := range shape {
		edit(&pod.Spec)
	}
	s.node.Prepare(&pod.Spec)
	s.ok(s.create(pod))
	return pod
}

func (s *nodeSuite) theNode() *corev1.Node {
	s.Helper()
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: s.node.NodeName}}
	s.ok(s.get(node))
	return node
}

func (s *nodeSuite) serves(pod *corev1.Pod) bool { return s.node.Serves(keyOf(pod)) }

func (s *nodeSuite) awaitServing(pod *corev1.Pod) *corev1.Pod {
	s.Helper()
	s.await(pod, "is ready and serves", func() bool { return isReady(pod) && s.serves(pod) })
	return pod
}

func (s *nodeSuite) setImage(pod *corev1.Pod, image string) {
	s.Helper()
	s.ok(s.edit(pod, func() { pod.Spec.Containers[0].Image = image }))
}

func (s *nodeSuite) awaitRestarts(pod *corev1.Pod, count int32) {
	s.Helper()
	s.await(pod, "has restarted", func() bool { return mainStatus(pod).RestartCount == count })
	s.awaitServing(pod)
}

func mainStatus(pod *corev1.Pod) corev1.ContainerStatus {
	if len(pod.Status.ContainerStatuses) == 0 {
		return corev1.ContainerStatus{}
	}
	return pod.Status.ContainerStatuses[0]
}

func isObserved(pod *corev1.Pod) bool { return pod.Status.ObservedGeneration == pod.Generation }
