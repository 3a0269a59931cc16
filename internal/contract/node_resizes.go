package contract

import (
	"fmt"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

func nodeResizeCases() map[string]func(*nodeSuite) {
	return map[string]func(*nodeSuite){
		"a resize restarts by its policy": resizeByPolicy,
		"a resize that does not fit":      resizeWithoutRoom,
	}
}

// sized is for a container that restarts for new memory, but not for new cpu.
func sized(spec *corev1.PodSpec) {
	main := &spec.Containers[0]
	main.Resources = corev1.ResourceRequirements{Requests: amounts("10m", "16Mi"), Limits: amounts("1", "64Mi")}
	main.ResizePolicy = []corev1.ContainerResizePolicy{{ResourceName: corev1.ResourceMemory, RestartPolicy: corev1.RestartContainer}}
}

// resizeState gives the reported limits, and each condition of a resize with its reason.
func resizeState(pod *corev1.Pod) string {
	state := "unreported"
	if resources := mainStatus(pod).Resources; resources != nil {
		state = fmt.Sprint(resources.Limits.Cpu(), " ", resources.Limits.Memory())
	}
	for _, kind := range []corev1.PodConditionType{corev1.PodResizePending, corev1.PodResizeInProgress} {
		if c := podCondition(pod, kind); c.Type == kind {
			state += fmt.Sprintf(" %s=%s(%s)", kind, c.Status, c.Reason)
		}
	}
	return state
}

func (s *nodeSuite) awaitResizeState(pod *corev1.Pod, want string) {
	s.Helper()
	defer func() { assert.Equal(s, want, resizeState(pod)) }()
	s.await(pod, "has answered the resize", func() bool { return isObserved(pod) && resizeState(pod) == want })
}

func resizeByPolicy(s *nodeSuite) {
	pod := s.awaitServing(s.submit("db", "db:1", sized))
	s.awaitResizeState(pod, "1 64Mi")
	old := mainStatus(pod).ContainerID
	s.ok(s.resizePod(pod, mainResources, `{"limits":{"cpu":"2"}}`))
	assert.Equal(s, "1 64Mi", resizeState(pod))
	s.awaitResizeState(pod, "2 64Mi")
	assert.Equal(s, old, mainStatus(pod).ContainerID)
	assert.True(s, isReady(pod) && s.serves(pod))

	s.ok(s.resizePod(pod, mainResources, `{"limits":{"memory":"96Mi"}}`))
	s.awaitStopping(pod)
	assert.Equal(s, "2 64Mi PodResizeInProgress=True()", resizeState(pod))
	assert.True(s, isReady(pod), "the status has no word of the stop")
	s.awaitRestarts(pod, 1)
	s.awaitResizeState(pod, "2 96Mi")
}

func resizeWithoutRoom(s *nodeSuite) {
	pod := s.awaitServing(s.submit("db", "db:1", sized))
	old := mainStatus(pod).ContainerID
	ask := func(memory resource.Quantity) {
		s.ok(s.resizePod(pod, mainResources, fmt.Sprintf(`{"requests":{"memory":%q},"limits":{"memory":%[1]q}}`, &memory)))
	}
	ask(resource.MustParse("1Pi"))
	s.awaitResizeState(pod, "1 64Mi PodResizePending=True(Infeasible)")
	assert.Equal(s, pod.Generation, podCondition(pod, corev1.PodResizePending).ObservedGeneration)

	// It would fit, if only it had the node to itself.
	s.awaitServing(s.submit("neighbour", "db:1", sized))
	node := s.theNode()
	ask(*node.Status.Allocatable.Memory())
	s.awaitResizeState(pod, "1 64Mi PodResizePending=True(Deferred)")

	s.ok(s.resizePod(pod, mainResources, `{"requests":{"memory":"16Mi"},"limits":{"memory":"64Mi"}}`))
	s.awaitResizeState(pod, "1 64Mi")
	s.linger()
	s.ok(s.get(pod))
	assert.Equal(s, old, mainStatus(pod).ContainerID, "neither a pending resize nor its withdrawal restarts")
	assert.True(s, s.serves(pod))
}
