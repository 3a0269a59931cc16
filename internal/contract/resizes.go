package contract

import (
	"fmt"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
)

func resizeCases() map[string]func(*suite) {
	return map[string]func(*suite){
		"a resize takes only resources": resizeTakesOnlyResources,
		"what a resize may not do":      refusedResizes,
	}
}

// resizePod skips the test for a client without the method, which is optional.
func (s *suite) resizePod(pod *corev1.Pod, format string, args ...any) error {
	c, ok := s.Client.(reconcilekit.PodResizer)
	if !ok {
		s.Skip("the client has no ResizePod")
	}
	return c.ResizePod(s.Context(), pod, fmt.Appendf(nil, format, args...))
}

const mainResources = `{"spec":{"containers":[{"name":"main","resources":%s}]}}`

func amounts(cpu, memory string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse(memory)}
}

// sizedPod returns a stored, burstable pod that no kubelet has a say in.
func (s *suite) sizedPod() *corev1.Pod {
	s.Helper()
	pod, size := s.pod("db"), corev1.ResourceRequirements{Limits: amounts("200m", "64Mi")}
	pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: group + "/wait"}}
	pod.Spec.InitContainers = []corev1.Container{
		{Name: "once", Image: "db:1", Resources: size},
		{Name: "sidecar", Image: "db:1", Resources: size, RestartPolicy: ptr.To(corev1.ContainerRestartPolicyAlways)},
	}
	pod.Spec.Containers[0].Resources = corev1.ResourceRequirements{Requests: amounts("100m", "64Mi"), Limits: size.Limits}
	s.ok(s.create(pod))
	return pod
}

func resizeTakesOnlyResources(s *suite) {
	pod := s.sizedPod()
	was := clone(pod)
	if !s.since(resizesPods) {
		s.refused(metav1.StatusReasonNotFound, s.resizePod(pod, mainResources, `{"limits":{"cpu":"1"}}`), "there is no such subresource")
		s.ok(s.get(pod))
		assert.Equal(s, was.Spec, pod.Spec)
		return
	}
	limit := "48Mi"
	if !s.since(lowersMemoryLimits) {
		s.refused(metav1.StatusReasonInvalid, s.resizePod(pod, mainResources, `{"requests":{"memory":"32Mi"},"limits":{"memory":"48Mi"}}`), "a lower limit")
		limit = "96Mi"
	}
	s.ok(s.resizePod(pod, `{"metadata":{"labels":{"a":"1"},"annotations":{"a":"1"}},"spec":{
		"initContainers":[{"name":"sidecar","resources":{"limits":{"cpu":"300m"}}}],
		"containers":[{"name":"main","image":"db:2","resources":{"requests":{"memory":"32Mi"},"limits":{"memory":%q}}}]}}`, limit))
	main := pod.Spec.Containers[0]
	assert.Equal(s, []string{"db:1", "32Mi", limit, "100m", "300m"}, []string{
		main.Image, main.Resources.Requests.Memory().String(), main.Resources.Limits.Memory().String(),
		main.Resources.Requests.Cpu().String(), pod.Spec.InitContainers[1].Resources.Limits.Cpu().String(),
	})
	assert.Empty(s, pod.Labels)
	assert.Empty(s, pod.Annotations)
	assert.Equal(s, was.Generation+1, pod.Generation)

	const guarded = `{"metadata":{%q:%q},"spec":{"containers":[{"name":"main","resources":{"limits":{"cpu":"1"}}}]}}`
	s.refused(metav1.StatusReasonConflict, s.resizePod(pod, guarded, "resourceVersion", was.ResourceVersion))
	s.refused(metav1.StatusReasonInvalid, s.resizePod(pod, guarded, "uid", "other"))
	s.refused(metav1.StatusReasonNotFound, s.resizePod(s.pod("missing"), `{}`))
}

func refusedResizes(s *suite) {
	pod := s.sizedPod()
	grow := fmt.Appendf(nil, mainResources, `{"limits":{"cpu":"1"}}`)
	s.refused(metav1.StatusReasonInvalid, s.Patch(s.Context(), pod, types.StrategicMergePatchType, grow), "not through the subresource")
	for what, patch := range map[string]string{
		"another QoS class":             fmt.Sprintf(mainResources, `{"requests":{"cpu":"200m"}}`),
		"a limit removed":               fmt.Sprintf(mainResources, `{"limits":{"cpu":null}}`),
		"a request over a limit":        fmt.Sprintf(mainResources, `{"requests":{"cpu":"1"}}`),
		"another resource":              fmt.Sprintf(mainResources, `{"requests":{"ephemeral-storage":"1Gi"}}`),
		"an init container":             `{"spec":{"initContainers":[{"name":"once","resources":{"limits":{"cpu":"1"}}}]}}`,
		"another policy":                `{"spec":{"containers":[{"name":"main","resizePolicy":[{"resourceName":"memory","restartPolicy":"RestartContainer"}]}]}}`,
		"the default policy, spelt out": `{"spec":{"containers":[{"name":"main","resizePolicy":[{"resourceName":"cpu","restartPolicy":"NotRequired"}]}]}}`,
		"a new container":               `{"spec":{"containers":[{"name":"other","image":"db:1"}]}}`,
	} {
		s.refused(byVersion(s, resizesPods, metav1.StatusReasonNotFound, metav1.StatusReasonInvalid), s.resizePod(pod, "%s", patch), what)
	}
	if s.since(resizesPods) {
		s.ok(s.resizePod(pod, "%s", grow))
	}
}
