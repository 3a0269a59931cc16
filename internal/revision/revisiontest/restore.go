// Package revisiontest plays a restore that leaves ControllerRevisions which cannot be patched.
package revisiontest

import (
	"context"
	"errors"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit"
)

// Restore makes each revision that match accepts anew, with no owner. addWebhook is the
// cluster's, and gets one that refuses to edit them as a server does if their data has spaces.
func Restore(ctx context.Context, c reconcilekit.Client, addWebhook func(func(obj, old reconcilekit.Object) error), match func(*appsv1.ControllerRevision) bool) error {
	var list appsv1.ControllerRevisionList
	if err := c.List(ctx, "", nil, &list); err != nil {
		return err
	}
	for _, r := range list.Items {
		if !match(&r) {
			continue
		}
		err := c.Delete(ctx, &r)
		r.UID, r.ResourceVersion, r.OwnerReferences = "", "", nil
		if err = errors.Join(err, c.Create(ctx, &r)); err != nil {
			return err
		}
		addWebhook(func(_, old reconcilekit.Object) error {
			if old == nil || old.GetUID() != r.UID {
				return nil
			}
			return apierrors.NewInvalid(schema.GroupKind{Group: "apps", Kind: "ControllerRevision"}, r.Name,
				field.ErrorList{field.Invalid(field.NewPath("data"), "", "field is immutable")})
		})
	}
	return nil
}
