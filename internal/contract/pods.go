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
	}
}

func claimCases() map[string]func(*suite) {
	return map[string]func(*suite){
		"when a claim may grow":  claimGrowth,
		"a claim in use is kept": claimProtection,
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
		{"replace", "tolerations", `[]`, false},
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
	assert.EqualValues(s, 4, pod.Generation)
}

func podLife(s *suite) {
	pod := s.pod("db")
	s.ok(s.create(pod))
	assert.Equal(s, corev1.PodPending, pod.Status.Phase)
	s.await(pod, "is ready", func() bool { return isReady(pod) })
	assert.EqualValues(s, 1, pod.Generation, "scheduling is no new generation")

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

func claimGrowth(s *suite) {
	resize := func(claim *corev1.PersistentVolumeClaim, size string) error {
		return s.merge(claim, `{"spec":{"resources":{"requests":{"storage":%q}}}}`, size)
	}
	unbound, fixed, expandable := s.claim("unbound", "unprovisioned"), s.claim("fixed", ""), s.claim("expandable", ExpandableClass)
	s.ok(s.create(unbound))
	s.refused(metav1.StatusReasonInvalid, resize(unbound, "3Gi"), "unbound")

	for _, claim := range []*corev1.PersistentVolumeClaim{fixed, expandable} {
		s.ok(s.create(claim))
		s.await(claim, "is bound", func() bool { return claim.Status.Phase == corev1.ClaimBound })
	}
	s.refused(metav1.StatusReasonForbidden, resize(fixed, "3Gi"), "no class")
	s.refused(metav1.StatusReasonInvalid, resize(expandable, "1Gi"), "shrinking")
	s.refused(metav1.StatusReasonInvalid, s.merge(expandable, `{"spec":{"accessModes":["ReadWriteMany"]}}`))
	s.refused(metav1.StatusReasonInvalid, s.merge(expandable, `{"spec":{"storageClassName":"other"}}`))
	s.ok(resize(expandable, "3Gi"))
	s.await(expandable, "has grown", func() bool { return expandable.Status.Capacity.Storage().String() == "3Gi" })
	s.refused(metav1.StatusReasonInvalid, resize(expandable, "2Gi"), "going back")
}

func claimProtection(s *suite) {
	claim, pod := s.claim("data", ""), s.pod("db")
	pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}}}
	s.ok(s.create(claim))
	assert.Equal(s, []string{"kubernetes.io/pvc-protection"}, claim.Finalizers)
	assert.Equal(s, corev1.ClaimPending, claim.Status.Phase)
	s.await(claim, "is bound", func() bool { return claim.Status.Phase == corev1.ClaimBound })
	s.ok(s.create(pod))
	s.await(pod, "is ready", func() bool { return isReady(pod) })

	s.ok(s.deleteByName(claim))
	s.linger()
	s.ok(s.get(claim))
	s.ok(s.deleteByName(pod))
	s.awaitGone(claim)
}
