package placement

import (
	"context"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/internal/nilcheck"
	"github.com/reconcilekit/reconcilekit/internal/pass"
)

func isDeleted(owner reconcilekit.Object) bool {
	return !nilcheck.IsNil(owner) && owner.GetDeletionTimestamp() != nil
}

func planDeleted(owner reconcilekit.Object, d Delivery, seen Observed, opts Options) (Result, error) {
	s, err := identify(owner, d, opts)
	if err != nil {
		return failed(owner, d, seen.Now, err)
	}
	last, err := children.Plan(owner, nil, children.Observed{Objects: seen.Objects, Now: seen.Now}, s.forDeletion(s.isOrphaned(seen.Objects)))
	return terminating(owner, d, seen.Now, last, err)
}

func syncDeleted(ctx context.Context, c reconcilekit.Client, owner reconcilekit.Object, d Delivery, opts Options, now time.Time) (Result, error) {
	s, err := identify(owner, d, opts)
	if err != nil {
		return failed(owner, d, now, err)
	}
	var stored []reconcilekit.Object
	// All objects of a cluster-scoped owner can have its reference, so they tell for themselves.
	if owner.GetNamespace() != "" && !nilcheck.IsNil(c) {
		if stored, err = s.readStore(ctx, pass.Live(c, opts.Live), false); err != nil {
			return failed(owner, d, now, err)
		}
	}
	last, err := children.Sync(ctx, c, owner, nil, s.forDeletion(s.isOrphaned(stored)))
	return terminating(owner, d, now, last, err)
}

// isOrphaned finds the one lasting sign of --cascade=orphan: the record or, without that, a template
// has no controller. The garbage collector removes its finalizer at once, and objects in the clusters'
// namespaces have no owner reference to lose. What was restored and never taken over looks the same.
func (s *scope) isOrphaned(objects []reconcilekit.Object) (byTemplates bool) {
	for _, obj := range objects {
		if obj.GetNamespace() != s.owner.Namespace || obj.GetLabels()[DeliveryLabel] != s.id {
			continue
		}
		isOrphan := metav1.GetControllerOfNoCopy(obj) == nil
		switch obj.(type) {
		case *corev1.ConfigMap:
			if obj.GetName() == s.nameOf("") {
				return isOrphan
			}
		case *appsv1.ControllerRevision:
			byTemplates = byTemplates || isOrphan
		}
	}
	return byTemplates
}

func (s *scope) forDeletion(orphaned bool) children.Options {
	opts := s.opts.forChildren(s.Name)
	if orphaned {
		opts.Dispose = func(reconcilekit.Object) children.Disposal { return children.Disposal{Release: true} }
	}
	return opts
}
