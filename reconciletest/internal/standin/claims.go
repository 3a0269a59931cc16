package standin

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/reconciletest/internal/apiserver"
	"github.com/reconcilekit/reconcilekit/reconciletest/internal/builtin"
)

// syncClaims binds each claim to an imaginary volume of the size and attributes class it asks for.
func (s *step) syncClaims() {
	for _, claim := range apiserver.AllOf[*corev1.PersistentVolumeClaim](s.server, claimKind) {
		switch size, class := claim.Spec.Resources.Requests.Storage(), claim.Spec.VolumeAttributesClassName; {
		case terminating(claim):
			if slices.Contains(claim.Finalizers, builtin.ClaimProtection) && !s.inUse(claim) {
				s.removeFinalizer(claim, builtin.ClaimProtection)
			}
		case claim.Status.Phase == corev1.ClaimPending || size.Cmp(*claim.Status.Capacity.Storage()) > 0:
			edit(s, apiserver.UpdateStatus, claim, bind)
		case ptr.Deref(class, "") != "" && !ptr.Equal(class, claim.Status.CurrentVolumeAttributesClassName):
			edit(s, apiserver.UpdateStatus, claim, func(claim *corev1.PersistentVolumeClaim) { claim.Status.CurrentVolumeAttributesClassName = class })
		}
	}
}

func bind(claim *corev1.PersistentVolumeClaim) {
	if claim.Spec.VolumeName == "" {
		claim.Spec.VolumeName = "pvc-" + digest([]byte(claim.Namespace+"/"+claim.Name))
	}
	claim.Status.Phase, claim.Status.AccessModes = corev1.ClaimBound, claim.Spec.AccessModes
	claim.Status.Capacity = corev1.ResourceList{corev1.ResourceStorage: *claim.Spec.Resources.Requests.Storage()}
}

func (s *step) inUse(claim *corev1.PersistentVolumeClaim) bool {
	return slices.ContainsFunc(apiserver.AllOf[*corev1.Pod](s.server, podKind), func(pod *corev1.Pod) bool {
		return pod.Namespace == claim.Namespace && pod.Spec.NodeName != "" && slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
			return v.PersistentVolumeClaim != nil && v.PersistentVolumeClaim.ClaimName == claim.Name
		})
	})
}
