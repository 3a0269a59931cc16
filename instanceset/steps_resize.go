package instanceset

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/reconcilekit/reconcilekit/internal/edit"
	"github.com/reconcilekit/reconcilekit/internal/pass"
)

// resize grows a PVC to its template's size, and reports whether that has been
// asked for. If the PVC is being patched already, it waits for the next pass: in
// the same patch, a refusal would hold the metadata back too.
func (w *stepWriter) resize(pvc *corev1.PersistentVolumeClaim, t *pvcTemplate, busy bool) (bool, error) {
	have := pvc.Spec.Resources.Requests[corev1.ResourceStorage]
	var want resource.Quantity
	if t != nil {
		want = t.spec.Resources.Requests[corev1.ResourceStorage]
	}
	switch {
	case want.Cmp(have) <= 0:
		w.noteGrowth(pvc, have)
		return true, nil
	case pvc.Status.Phase != corev1.ClaimBound:
		w.notes.add(aboutSize, ReasonExpand, "%s can grow to %s once it is bound", pvc.Name, quantityText(want))
		return false, nil
	case busy:
		w.notes = append(w.notes, note{progress: true, recheck: pass.Soon})
		return false, nil
	}
	grown := pvc.DeepCopy()
	grown.Spec.Resources.Requests = overlay(grown.Spec.Resources.Requests, corev1.ResourceList{corev1.ResourceStorage: want.DeepCopy()})
	step, err := edit.Merge(pvc, grown)
	w.expansions = append(w.expansions, w.add(step, ReasonExpand, fmt.Sprintf("grows from %s to %s", quantityText(have), quantityText(want))))
	w.notes.add(aboutSize, ReasonExpand, "%s is growing to %s", pvc.Name, quantityText(want)).progress = true
	return false, err
}

func (w *stepWriter) noteGrowth(pvc *corev1.PersistentVolumeClaim, asked resource.Quantity) {
	if capacity, known := pvc.Status.Capacity[corev1.ResourceStorage]; !known || capacity.Cmp(asked) >= 0 {
		return
	}
	switch pvc.Status.AllocatedResourceStatuses[corev1.ResourceStorage] {
	case corev1.PersistentVolumeClaimControllerResizeInfeasible, corev1.PersistentVolumeClaimNodeResizeInfeasible:
		w.notes.add(aboutSize, ReasonExpansionRefused, "the storage of %s cannot grow to %s", pvc.Name, quantityText(asked)).progress = true
	default:
		w.notes.add(aboutSize, ReasonExpand, "%s is growing to %s", pvc.Name, quantityText(asked)).progress = true
	}
}

// quantityText takes a copy, since Quantity.String writes to its receiver.
func quantityText(q resource.Quantity) string { return q.String() }
