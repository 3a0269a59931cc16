package contract

import (
	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

func claimCases() map[string]func(*suite) {
	return map[string]func(*suite){
		"when a claim may grow":        claimGrowth,
		"a claim in use is kept":       claimProtection,
		"an expansion that is stuck":   stuckExpansion,
		"the attributes class":         attributesClass,
		"the storage class annotation": classAnnotation,
	}
}

func (s *suite) resize(claim *corev1.PersistentVolumeClaim, size string) error {
	return s.merge(claim, `{"spec":{"resources":{"requests":{"storage":%q}}}}`, size)
}

func claimGrowth(s *suite) {
	unbound, fixed, expandable := s.claim("unbound", "unprovisioned"), s.claim("fixed", ""), s.claim("expandable", ExpandableClass)
	s.ok(s.create(unbound))
	s.refused(metav1.StatusReasonInvalid, s.resize(unbound, "3Gi"), "unbound")

	for _, claim := range []*corev1.PersistentVolumeClaim{fixed, expandable} {
		s.ok(s.create(claim))
		s.await(claim, "is bound", func() bool { return claim.Status.Phase == corev1.ClaimBound })
	}
	s.refused(metav1.StatusReasonForbidden, s.resize(fixed, "3Gi"), "no class")
	s.refused(metav1.StatusReasonInvalid, s.resize(expandable, "1Gi"), "shrinking")
	s.refused(metav1.StatusReasonInvalid, s.merge(expandable, `{"spec":{"accessModes":["ReadWriteMany"]}}`))
	s.refused(metav1.StatusReasonInvalid, s.merge(expandable, `{"spec":{"storageClassName":"other"}}`))
	s.ok(s.resize(expandable, "3Gi"))
	s.await(expandable, "has grown", func() bool { return expandable.Status.Capacity.Storage().String() == "3Gi" })
	s.refused(metav1.StatusReasonInvalid, s.resize(expandable, "2Gi"), "going back")
}

func claimProtection(s *suite) {
	claim, pod := s.claim("data", ""), s.pod("db")
	pod.Spec.Volumes = volumesOf("data")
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

// boundByHand returns a claim of 2Gi that no provisioner knows of, in an expandable class.
func (s *suite) boundByHand() *corev1.PersistentVolumeClaim {
	s.Helper()
	class := &storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: s.Namespace}, Provisioner: "example.com/absent", AllowVolumeExpansion: ptr.To(true)}
	s.ok(s.create(class))
	s.linger() // admission reads classes from a cache
	claim := s.claim("data", class.Name)
	s.ok(s.create(claim))
	if err := s.merge(claim, `{"spec":{"volumeAttributesClassName":"gold"}}`); s.since(keepsAttributesClasses) {
		s.refused(metav1.StatusReasonInvalid, err, "unbound")
	} else {
		s.ok(err)
		assert.Nil(s, claim.Spec.VolumeAttributesClassName)
	}
	s.editStatus(claim, func() { claim.Status.Phase, claim.Status.Capacity = corev1.ClaimBound, storage("2Gi") })
	return claim
}

func stuckExpansion(s *suite) {
	claim := s.boundByHand()
	s.ok(s.resize(claim, "200Ti"))
	if err := s.resize(claim, "3Gi"); s.since(lowersStuckExpansions) {
		s.ok(err)
	} else {
		s.refused(metav1.StatusReasonInvalid, err, "lowering")
	}
	s.refused(metav1.StatusReasonInvalid, s.resize(claim, "2Gi"), "down to the capacity")
}

func attributesClass(s *suite) {
	claim := s.boundByHand()
	set := func(class string) error { return s.merge(claim, `{"spec":{"volumeAttributesClassName":%s}}`, class) }
	s.ok(set(`"gold"`))
	if !s.since(keepsAttributesClasses) {
		assert.Nil(s, claim.Spec.VolumeAttributesClassName, "the server drops it without an error")
		return
	}
	assert.Equal(s, ptr.To("gold"), claim.Spec.VolumeAttributesClassName)
	s.ok(set(`null`))
	s.ok(set(`"gold"`))
	s.editStatus(claim, func() { claim.Status.CurrentVolumeAttributesClassName = ptr.To("gold") })
	s.ok(set(`"silver"`))
	s.refused(metav1.StatusReasonInvalid, set(`null`), "once applied")
	s.refused(metav1.StatusReasonInvalid, set(`""`), "once applied")
}

func classAnnotation(s *suite) {
	annotate := func(claim *corev1.PersistentVolumeClaim, class string) error {
		return s.merge(claim, `{"metadata":{"annotations":{%q:%s}}}`, corev1.BetaStorageClassAnnotation, class)
	}
	plain, annotated := s.claim("plain", "slow"), s.claim("annotated", "")
	annotated.Spec.StorageClassName, annotated.Annotations = nil, map[string]string{corev1.BetaStorageClassAnnotation: "slow"}
	s.ok(s.create(plain))
	s.ok(s.create(annotated))
	s.refused(metav1.StatusReasonInvalid, annotate(plain, `"fast"`), "adding")
	s.refused(metav1.StatusReasonInvalid, annotate(annotated, `"fast"`), "changing")
	s.refused(metav1.StatusReasonInvalid, annotate(annotated, `null`), "removing")
	s.refused(metav1.StatusReasonInvalid, s.merge(annotated, `{"spec":{"storageClassName":"fast"}}`), "contradicting")
	s.ok(s.merge(annotated, `{"metadata":{"annotations":null},"spec":{"storageClassName":"slow"}}`))
}
