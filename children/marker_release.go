package children

import (
	"context"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/internal/nilcheck"
	"github.com/reconcilekit/reconcilekit/internal/pass"
)

// MarkerSelector matches the markers of the owners of one kind. A marker is a ConfigMap that [Sync] keeps
// beside an owner with children in another namespace or in none, to tell whether they are orphaned.
func MarkerSelector(ownerKind schema.GroupKind) labels.Selector {
	return labels.SelectorFromValidatedSet(markerLabels(ownerKind))
}

func markerLabels(ownerKind schema.GroupKind) labels.Set {
	return labels.Set{"reconcilekit.io/marker-of": shortHash(ownerKind.String())}
}

// ReleaseMarkers removes each marker whose owner is gone, since its finalizer would keep its
// namespace from being deleted. [Sync] cannot: that owner went without a last pass, or the marker
// is a copy. An empty namespace means all.
//
// Call it when the operator starts, when an owner is gone, and when a ConfigMap that
// [MarkerSelector] matches has changed. It reads owners past the cache, if c has one.
func ReleaseMarkers(ctx context.Context, c reconcilekit.Client, ownerKind schema.GroupVersionKind, namespace string) error {
	if nilcheck.IsNil(c) {
		return invalid(field.Required(field.NewPath("client"), "got nil"))
	}
	var markers corev1.ConfigMapList
	if err := c.List(ctx, namespace, MarkerSelector(ownerKind.GroupKind()), &markers); err != nil {
		return fmt.Errorf("listing markers: %w", err)
	}
	var errs []error
	for i := range markers.Items {
		marker := &markers.Items[i]
		abandoned, err := isAbandoned(ctx, pass.Live(c, nil), marker, ownerKind)
		if abandoned {
			marker.SetGroupVersionKind(markerKind.GroupVersionKind)
			if err = unhold(ctx, c, marker); err == nil && marker.DeletionTimestamp == nil {
				err = c.Delete(ctx, marker)
			}
		}
		if child.IgnoreNotFound(err) != nil {
			errs = append(errs, fmt.Errorf("releasing the marker %s: %w", child.KeyOf(marker), err))
		}
	}
	return errors.Join(errs...)
}

// isAbandoned spends no read on one with a reference: if that leads nowhere, the garbage collector deletes the marker.
func isAbandoned(ctx context.Context, live reconcilekit.Reader, marker *corev1.ConfigMap, ownerKind schema.GroupVersionKind) (bool, error) {
	if deleted := marker.DeletionTimestamp != nil; deleted && !isHeld(marker) || !deleted && len(marker.OwnerReferences) > 0 {
		return false, nil
	}
	name, beside := strings.CutPrefix(marker.Data["owner"], ownerKind.GroupKind().String()+"/"+marker.Namespace+"/")
	if !beside || name == "" {
		return true, nil
	}
	owner, err := child.ReadOwner(ctx, live, marker.Namespace, metav1.OwnerReference{APIVersion: ownerKind.GroupVersion().String(), Kind: ownerKind.Kind, Name: name})
	if apierrors.IsNotFound(err) {
		return true, nil
	}
	return err == nil && string(owner.GetUID()) != marker.Data["uid"], err
}
