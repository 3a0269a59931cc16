package controllers

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/examples/operator/api/v1alpha1"
	"github.com/reconcilekit/reconcilekit/instanceset"
)

// syncService keeps the headless Service that gives each member its DNS name.
// The members do not follow an invalid spec, so neither does a Service that
// exists; a lost one still comes back, since they cannot do without.
func (r *Databases) syncService(ctx context.Context, set *instanceset.InstanceSet, opts instanceset.Options, specIsValid bool) error {
	if set.Spec.Paused || opts.Owner.GetDeletionTimestamp() != nil {
		return nil
	}
	want, err := instanceset.HeadlessService(set, opts)
	if err != nil {
		return err
	}
	have := &corev1.Service{}
	switch err = r.client.Get(ctx, client.ObjectKeyFromObject(want), have); {
	case apierrors.IsNotFound(err):
		err = r.client.Create(ctx, want)
	case err != nil:
	case metav1.GetControllerOf(have) == nil && labels.SelectorFromSet(want.Labels).Matches(labels.Set(have.Labels)):
		err = r.adoptService(ctx, have, want, opts)
	case !metav1.IsControlledBy(have, opts.Owner):
		err = errors.New("it belongs to someone else")
	case specIsValid:
		err = r.mendService(ctx, have, want)
	}
	if ignoreStale(err) != nil {
		return fmt.Errorf("writing service %s: %w", want.Name, err)
	}
	return nil
}

// adoptService takes back a Service that --cascade=orphan left behind. It reads the
// database again, since the cached one may be the very one that is being deleted.
func (r *Databases) adoptService(ctx context.Context, have, want *corev1.Service, opts instanceset.Options) error {
	db := undecoded(databaseKind)
	if err := opts.Live.Get(ctx, client.ObjectKeyFromObject(opts.Owner), db); err != nil || db.GetUID() != opts.Owner.GetUID() || db.GetDeletionTimestamp() != nil {
		return err
	}
	next := have.DeepCopy()
	next.OwnerReferences = append(next.OwnerReferences, want.OwnerReferences...)
	return r.client.Patch(ctx, next, client.MergeFromWithOptions(have, client.MergeFromWithOptimisticLock{}))
}

// mendService patches with a resourceVersion, since the cached Service may have
// been replaced by someone else's.
func (r *Databases) mendService(ctx context.Context, have, want *corev1.Service) error {
	next := have.DeepCopy()
	next.Spec.Selector, next.Spec.Ports = want.Spec.Selector, want.Spec.Ports
	next.Spec.PublishNotReadyAddresses = want.Spec.PublishNotReadyAddresses
	if equality.Semantic.DeepEqual(have.Spec, next.Spec) {
		return nil
	}
	return r.client.Patch(ctx, next, client.MergeFromWithOptions(have, client.MergeFromWithOptimisticLock{}))
}

// markUnreachable keeps a database without its Service from being called Ready.
func markUnreachable(status *instanceset.InstanceSetStatus, db *v1alpha1.Database, err error) {
	if meta.IsStatusConditionTrue(status.Conditions, conditions.Stalled) {
		return // Conclude would drop it, and it is the worse news
	}
	parts := conditions.Set{Dependents: []string{instanceset.ConditionInstancesReady, instanceset.ConditionInstancesUpdated}}
	parts.For(&status.Conditions, db.Generation, time.Now()).Since(db.Status.Conditions).Conclude(err)
}
