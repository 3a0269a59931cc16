package children

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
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
// If an owner's finalizer was forced off, it first deletes the children that the garbage collector cannot
// reach, unless they are retained or were orphaned. If there is a new owner of that name, it adds their places
// to that one's annotation instead, and leaves the marker until [Sync] has taken them over.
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
		abandoned, s, heir, err := isAbandoned(ctx, pass.Live(c, nil), marker, ownerKind)
		switch {
		case s == nil:
		case heir != nil:
			var needed bool
			needed, err = s.handOver(ctx, c, heir, marker.Data["places"])
			abandoned = !needed
		default:
			failures := s.deleteExposed(ctx, c, marker)
			// A refusal may be why the finalizer was forced off, and must not keep the namespace.
			abandoned = !slices.ContainsFunc(failures, func(err error) bool { return !isRefusal(err) })
			if len(failures) > 0 { // not wrapped, since a caller may overlook a missing right on markers
				errs = append(errs, errors.New("deleting the children of "+marker.Data["owner"]+", which is gone: "+errors.Join(failures...).Error()))
			}
		}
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
// If Sync has made the marker, it also returns the list: that of the new owner of this name, or else of the one that is gone.
func isAbandoned(ctx context.Context, live reconcilekit.Reader, marker *corev1.ConfigMap, ownerKind schema.GroupVersionKind) (_ bool, _ *scope, heir metav1.Object, _ error) {
	if deleted := marker.DeletionTimestamp != nil; deleted && !isHeld(marker) || !deleted && len(marker.OwnerReferences) > 0 {
		return false, nil, nil, nil
	}
	name, beside := strings.CutPrefix(marker.Data["owner"], ownerKind.GroupKind().String()+"/"+marker.Namespace+"/")
	if !beside || name == "" {
		return true, nil, nil, nil
	}
	owner := &unstructured.Unstructured{}
	owner.SetGroupVersionKind(ownerKind)
	owner.SetNamespace(marker.Namespace)
	owner.SetName(name)
	owner.SetUID(types.UID(marker.Data["uid"]))
	switch current, err := child.ReadOwner(ctx, live, marker.Namespace, metav1.OwnerReference{APIVersion: owner.GetAPIVersion(), Kind: ownerKind.Kind, Name: name}); {
	case apierrors.IsNotFound(err):
	case err != nil || current.GetUID() == owner.GetUID():
		return false, nil, nil, err
	default:
		heir = current
		owner.SetUID(heir.GetUID())
	}
	s, err := newScope(owner, Options{Name: marker.Data["list"]}, time.Time{})
	if err != nil || s.markerID().key != child.KeyOf(marker) {
		s = nil
	}
	return true, s, heir, nil
}

// deleteExposed deletes the last made first. It waits for none to go, since whoever forced the finalizer off would not.
func (s *scope) deleteExposed(ctx context.Context, c reconcilekit.Client, marker *corev1.ConfigMap) []error {
	found, _, failures := s.findMarked(ctx, pass.Live(c, nil), marker.Data["places"])
	// A cache may still show the reference that an orphaning delete has removed. The marker
	// is read last, since a new owner takes it over before any child.
	switch current, err := s.readMarker(ctx, pass.Live(c, nil)); {
	case err != nil:
		return []error{err}
	case current == nil || !s.owner.Controls(current.object):
		return nil
	}
	for _, m := range unwanted(withFormer(found, nil), nil) {
		if s.isExposed(m) && !m.terminating() {
			if err := c.Delete(ctx, m.kind.Object(m.content)); child.IgnoreNotFound(err) != nil {
				failures = append(failures, fmt.Errorf("deleting %s: %w", m.id, err))
			}
		}
	}
	return failures
}
