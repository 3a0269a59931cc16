package builtin

import (
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
)

// ClaimProtection is the finalizer that keeps a claim while a pod uses it.
const ClaimProtection = "kubernetes.io/pvc-protection"

func defaultClaim(claim *corev1.PersistentVolumeClaim) {
	fillPointer(&claim.Spec.VolumeMode, corev1.PersistentVolumeFilesystem)
	fill(&claim.Status.Phase, corev1.ClaimPending)
}

func initializeClaim(claim *corev1.PersistentVolumeClaim, classes []*storagev1.StorageClass) {
	claim.Status.Phase = corev1.ClaimPending
	if !slices.Contains(claim.Finalizers, ClaimProtection) {
		claim.Finalizers = append(claim.Finalizers, ClaimProtection)
	}
	if _, named := claim.Annotations[corev1.BetaStorageClassAnnotation]; named {
		return
	}
	for _, class := range classes {
		if class.Annotations["storageclass.kubernetes.io/is-default-class"] == "true" {
			fillPointer(&claim.Spec.StorageClassName, class.Name)
		}
	}
}

// storageClassOf prefers the beta annotation to the field, as Kubernetes does.
func storageClassOf(claim *corev1.PersistentVolumeClaim) string {
	if class, named := claim.Annotations[corev1.BetaStorageClassAnnotation]; named {
		return class
	}
	return ptr.Deref(claim.Spec.StorageClassName, "")
}

func validateClaimUpdate(claim, old *corev1.PersistentVolumeClaim) field.ErrorList {
	allowed := old.Spec.DeepCopy()
	fill(&allowed.VolumeName, claim.Spec.VolumeName)
	// An absent class may be filled in. One that the annotation names may only move to the field.
	was, named := old.Annotations[corev1.BetaStorageClassAnnotation]
	moved := named && old.Spec.StorageClassName == nil && ptr.Equal(claim.Spec.StorageClassName, &was) && storageClassOf(claim) == was
	if !moved && claim.Annotations[corev1.BetaStorageClassAnnotation] != was {
		return field.ErrorList{immutable(annotationsPath.Key(corev1.BetaStorageClassAnnotation))}
	}
	if moved || !named {
		fill(&allowed.StorageClassName, claim.Spec.StorageClassName)
	}
	if old.Status.Phase == corev1.ClaimBound {
		allowed.Resources.Requests = claim.Spec.Resources.Requests
		allowed.VolumeAttributesClassName = claim.Spec.VolumeAttributesClassName
	}
	if !equivalent(allowed, &claim.Spec) {
		return field.ErrorList{field.Forbidden(specPath, "is immutable, but for the size and attributes class of a bound claim")}
	}
	if class := claim.Spec.VolumeAttributesClassName; ptr.Deref(class, "") == "" && !ptr.Equal(class, old.Spec.VolumeAttributesClassName) &&
		old.Status.CurrentVolumeAttributesClassName != nil {
		return field.ErrorList{field.Forbidden(specPath.Child("volumeAttributesClassName"), "cannot be removed once a class has been applied")}
	}
	// An expansion that has not happened yet may be scaled back, though not undone.
	size := claim.Spec.Resources.Requests.Storage()
	if size.Cmp(*old.Spec.Resources.Requests.Storage()) < 0 &&
		(old.Status.Capacity == nil || size.Cmp(*old.Status.Capacity.Storage()) <= 0) {
		return field.ErrorList{field.Forbidden(specPath.Child("resources", "requests", "storage"), "must stay above status.capacity")}
	}
	return nil
}

// CheckExpansion refuses to grow a claim whose class does not allow it.
func CheckExpansion(obj, old metav1.Object, classes func() []*storagev1.StorageClass) error {
	claim, ok := obj.(*corev1.PersistentVolumeClaim)
	if !ok || claim.Spec.Resources.Requests.Storage().Cmp(*old.(*corev1.PersistentVolumeClaim).Spec.Resources.Requests.Storage()) <= 0 {
		return nil
	}
	for _, class := range classes() {
		if class.Name == storageClassOf(claim) && ptr.Deref(class.AllowVolumeExpansion, false) {
			return nil
		}
	}
	return errors.New("a claim can grow only if its StorageClass has allowVolumeExpansion")
}
