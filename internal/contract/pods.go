package contract

import (
	"strings"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

func podCases() map[string]func(*suite) {
	return map[string]func(*suite){
		"invalid pods":              invalidPods,
		"what may change in a pod":  podUpdates,
		"a pod's life":              podLife,
		"an unscheduled pod's life": unscheduledPod,
		"AppArmor annotations":      appArmor,
		"the pull policy stays":     pullPolicyStays,
	}
}

func invalidPods(s *suite) {
	for path, spoil := range map[string]func(*corev1.PodSpec){
		"spec.hostname":            func(spec *corev1.PodSpec) { spec.Hostname = "a.b" },
		"spec.subdomain":           func(spec *corev1.PodSpec) { spec.Subdomain = strings.Repeat("a", 64) },
		"spec.containers":          func(spec *corev1.PodSpec) { spec.Containers = nil },
		"spec.containers[0].image": func(spec *corev1.PodSpec) { spec.Containers[0].Image = "" },
		"spec.containers[1].name":  func(spec *corev1.PodSpec) { spec.Containers = append(spec.Containers, spec.Containers[0]) },
		"spec.volumes[1].name":     func(spec *corev1.PodSpec) { spec.Volumes = []corev1.Volume{{Name: "a"}, {Name: "a"}} },
		"spec.containers[0].volumeMounts[0].name": func(spec *corev1.PodSpec) {
			spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "a", MountPath: "/a"}}
		},
	} {
		pod := s.pod("db")
		spoil(&pod.Spec)
		err := s.create(pod)
		s.refused(metav1.StatusReasonInvalid, err, path)
		assert.ErrorContains(s, err, path+":")
	}
}

func podUpdates(s *suite) {
	pod := s.pod("db")
	s.ok(s.create(pod))
	s.ok(s.edit(pod, func() { pod.Spec.Tolerations, pod.Spec.Priority, pod.Spec.PreemptionPolicy = nil, nil, nil }))
	assert.Len(s, pod.Spec.Tolerations, 2, "what admission added may be left out")
	for _, tt := range []struct {
		op, path, value string
		allowed         bool
	}{
		{"replace", "containers/0/image", `"db:2"`, true},
		{"add", "tolerations/-", `{"key":"a","operator":"Exists"}`, true},
		{"add", "activeDeadlineSeconds", `1000`, true},
		{"add", "activeDeadlineSeconds", `2000`, false},
		{"add", "activeDeadlineSeconds", `0`, false},
		{"add", "activeDeadlineSeconds", `null`, false},
		{"replace", "tolerations", `[]`, false},
		{"replace", "tolerations/0/tolerationSeconds", `10`, true},
		{"replace", "tolerations/2/key", `"b"`, false},
		{"add", "tolerations/2/tolerationSeconds", `10`, false},
		{"add", "readinessGates", `[{"conditionType":"example.com/open"}]`, false},
		{"add", "terminationGracePeriodSeconds", `60`, false},
		{"add", "containers/0/resources", `{"requests":{"cpu":"1"}}`, false},
		{"add", "containers/0/env", `[{"name":"A"}]`, false},
		{"add", "containers/-", `{"name":"sidecar","image":"proxy:1"}`, false},
		{"add", "schedulingGates", `[{"name":"late"}]`, false},
	} {
		patch := `[{"op":"` + tt.op + `","path":"/spec/` + tt.path + `","value":` + tt.value + `}]`
		if err := s.Patch(s.Context(), pod, types.JSONPatchType, []byte(patch)); tt.allowed {
			assert.NoError(s, err, patch)
		} else {
			s.refused(metav1.StatusReasonInvalid, err, patch)
		}
	}
	assert.EqualValues(s, byVersion(s, countsPodGenerations, 0, 5), pod.Generation)
}

func podLife(s *suite) {
	pod := s.pod("db")
	s.ok(s.create(pod))
	assert.Equal(s, corev1.PodPending, pod.Status.Phase)
	s.await(pod, "is ready", func() bool { return isReady(pod) })
	assert.EqualValues(s, byVersion(s, countsPodGenerations, 0, 1), pod.Generation, "scheduling is no new generation")

	s.ok(s.edit(pod, func() { pod.Spec.Containers[0].Image = "bad" }))
	assert.True(s, isReady(pod), "the kubelet has not seen the edit yet")
	s.await(pod, "has restarted", func() bool { return pod.Status.ContainerStatuses[0].RestartCount == 1 })
	assert.False(s, isReady(pod))

	s.ok(s.deleteByName(pod))
	s.awaitGone(pod)
}

func unscheduledPod(s *suite) {
	pod := s.pod("db")
	pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "hold"}}
	s.ok(s.create(pod))
	s.linger()
	s.ok(s.deleteByName(pod))
	s.refused(metav1.StatusReasonNotFound, s.get(pod), "it gets no grace period")
}

func appArmor(s *suite) {
	const key = corev1.DeprecatedAppArmorBetaContainerAnnotationKeyPrefix + "main"
	confined, plain, stray := s.pod("confined"), s.pod("plain"), s.pod("stray")
	confined.Annotations, stray.Annotations = map[string]string{key: "runtime/default"}, map[string]string{key + "2": "runtime/default"}
	s.ok(s.create(confined))
	s.ok(s.create(plain))
	s.refused(metav1.StatusReasonInvalid, s.create(stray), "no such container")
	s.refused(metav1.StatusReasonInvalid, s.merge(plain, `{"metadata":{"annotations":{%q:"unconfined"}}}`, key), "adding")
	s.refused(metav1.StatusReasonInvalid, s.merge(confined, `{"metadata":{"annotations":{%q:"unconfined"}}}`, key), "changing")
	s.refused(metav1.StatusReasonInvalid, s.merge(confined, `{"metadata":{"annotations":{%q:null}}}`, key), "removing")
	s.ok(s.merge(confined, `{"metadata":{"annotations":{"other":"free"}}}`))
}

func pullPolicyStays(s *suite) {
	pod := s.pod("db")
	s.ok(s.create(pod))
	s.ok(s.edit(pod, func() { pod.Spec.Containers[0].Image = "db:latest" }))
	assert.Equal(s, corev1.PullIfNotPresent, pod.Spec.Containers[0].ImagePullPolicy)
	s.refused(metav1.StatusReasonInvalid, s.edit(pod, func() { pod.Spec.Containers[0].ImagePullPolicy = corev1.PullAlways }))
}
