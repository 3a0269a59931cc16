package soak

import (
	"context"
	"slices"
	"time"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/instanceset"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

// denyRestore is a user who does as Ready says. Orphans of which none serves and one lacks its PVC look
// just like a restore that is under way, so the set asks. Under any other owner, asking is a fault.
func (w *world) denyRestore(ctx context.Context, c *reconciletest.Client) (time.Duration, error) {
	if !w.bornInOutage || !w.exists() {
		return 0, nil
	}
	owner := w.stored()
	asked := w.pass.owner == owner.GetUID() && slices.ContainsFunc(w.pass.plan.Waits, func(wait reconcilekit.Wait) bool { return wait.Reason == instanceset.ReasonRestoring })
	if !asked || owner.GetAnnotations()[instanceset.StartEmptyAnnotationKey] != "" {
		return 0, nil
	}
	owner.SetAnnotations(with(owner.GetAnnotations(), instanceset.StartEmptyAnnotationKey, string(owner.GetUID())))
	return 0, c.Update(ctx, owner)
}
