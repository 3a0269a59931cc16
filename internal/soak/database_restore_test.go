package soak

import (
	"context"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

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
	w.deniedRestore = true
	return 0, c.Update(ctx, owner)
}

// withoutDenial drops what that leaves: the annotation, and the names of the revisions that were stored meanwhile.
func (w *world) withoutDenial(obj *unstructured.Unstructured) {
	if !w.deniedRestore {
		return
	}
	editKeys(obj.Object, func(key string) bool { return key == instanceset.StartEmptyAnnotationKey })
	if obj.GetKind() == "ControllerRevision" {
		name, _, _ := strings.Cut(obj.GetName(), "-interim-")
		obj.SetName(name)
	}
}
