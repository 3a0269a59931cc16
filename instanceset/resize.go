package instanceset

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/reconcilekit/reconcilekit/internal/edit"
	"github.com/reconcilekit/reconcilekit/internal/pass"
)

// resize grows a claim to its template's size, and reports whether that has been
// asked for. If the claim is being patched already, it waits for the next pass:
// in the same patch, a refusal would hold the metadata back too.
func (p *planner) resize(claim *corev1.PersistentVolumeClaim, t *claimTemplate, busy bool) (bool, error) {
	have := claim.Spec.Resources.Requests[corev1.ResourceStorage]
	var want resource.Quantity
	if t != nil {
		want = t.spec.Resources.Requests[corev1.ResourceStorage]
	}
	if want.Cmp(have) <= 0 {
		p.reportResizing(claim, have)
		return true, nil
	}
	switch {
	case claim.Status.Phase != corev1.ClaimBound:
		p.wait(&p.report.resized, ReasonExpand, "%s can grow to %s once it is bound", claim.Name, quantityText(want))
		return false, nil
	case busy:
		p.result.RecheckAfter(pass.Soon)
		return false, nil
	}
	grown := claim.DeepCopy()
	grown.Spec.Resources.Requests = overlay(grown.Spec.Resources.Requests, corev1.ResourceList{corev1.ResourceStorage: want.DeepCopy()})
	step, err := edit.Merge(claim, grown)
	p.add(step, ReasonExpand, fmt.Sprintf("grows from %s to %s", quantityText(have), quantityText(want)))
	p.report.resized.add(ReasonExpand, "%s is growing to %s", claim.Name, quantityText(want))
	return false, err
}

func (p *planner) reportResizing(claim *corev1.PersistentVolumeClaim, asked resource.Quantity) {
	capacity, known := claim.Status.Capacity[corev1.ResourceStorage]
	if !known || capacity.Cmp(asked) >= 0 {
		return
	}
	switch claim.Status.AllocatedResourceStatuses[corev1.ResourceStorage] {
	case corev1.PersistentVolumeClaimControllerResizeInfeasible, corev1.PersistentVolumeClaimNodeResizeInfeasible:
		p.report.resized.add(ReasonExpansionRefused, "the storage of %s cannot grow to %s", claim.Name, quantityText(asked))
	default:
		p.report.resized.add(ReasonExpand, "%s is growing to %s", claim.Name, quantityText(asked))
	}
}

// quantityText takes a copy, since Quantity.String writes to its receiver.
func quantityText(q resource.Quantity) string { return q.String() }
