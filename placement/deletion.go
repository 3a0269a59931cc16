package placement

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/internal/child"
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
	orphaned := slices.ContainsFunc(seen.Objects, s.isOrphanedRecord)
	last, err := children.Plan(owner, nil, children.Observed{Objects: seen.Objects, Now: seen.Now}, s.forDeletion(orphaned))
	return terminating(owner, d, seen.Now, last, err)
}

func syncDeleted(ctx context.Context, c reconcilekit.Client, owner reconcilekit.Object, d Delivery, opts Options, now time.Time) (Result, error) {
	s, err := identify(owner, d, opts)
	if err != nil {
		return failed(owner, d, now, err)
	}
	record := &corev1.ConfigMap{}
	// All objects of a cluster-scoped owner can have its reference, so they tell for themselves.
	if key := (types.NamespacedName{Namespace: owner.GetNamespace(), Name: s.nameOf("")}); key.Namespace != "" && !nilcheck.IsNil(c) {
		if err := child.IgnoreNotFound(pass.Live(c, opts.Live).Get(ctx, key, record)); err != nil {
			return failed(owner, d, now, fmt.Errorf("reading the delivery's ConfigMap: %w", err))
		}
	}
	last, err := children.Sync(ctx, c, owner, nil, s.forDeletion(s.isOrphanedRecord(record)))
	return terminating(owner, d, now, last, err)
}

// isOrphanedRecord finds the one lasting sign of --cascade=orphan. The garbage collector removes its
// finalizer at once, and objects in the clusters' namespaces have no owner reference to lose.
func (s *scope) isOrphanedRecord(obj reconcilekit.Object) bool {
	_, isConfigMap := obj.(*corev1.ConfigMap)
	return isConfigMap && obj.GetNamespace() == s.owner.Namespace && obj.GetName() == s.nameOf("") &&
		obj.GetLabels()[DeliveryLabel] == s.id && metav1.GetControllerOfNoCopy(obj) == nil
}

func (s *scope) forDeletion(orphaned bool) children.Options {
	opts := s.opts.forChildren(s.Name)
	if orphaned {
		opts.Dispose = func(reconcilekit.Object) children.Disposal { return children.Disposal{Release: true} }
	}
	return opts
}
