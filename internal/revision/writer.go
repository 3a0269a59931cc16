package revision

import (
	"context"
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
)

// IsUnpatchable reports whether err refuses a patch of a revision, and will refuse every other.
// The server compares a revision's data byte for byte after encoding it anew, which fails for
// one that was restored with spaces. A read in JSON does not show those.
func IsUnpatchable(err error) bool {
	var refusal apierrors.APIStatus
	return apierrors.IsInvalid(err) && errors.As(err, &refusal) && refusal.Status().Details != nil &&
		slices.ContainsFunc(refusal.Status().Details.Causes, func(c metav1.StatusCause) bool { return c.Field == "data" })
}

// Writer replaces a revision that cannot be patched by a [Copy] that has the change. A crash
// may leave both, so whoever writes through it must read only the latest copy.
type Writer struct{ reconcilekit.Writer }

// Patch needs obj to be as the patch would leave it, as the object of a step is.
func (w Writer) Patch(ctx context.Context, obj reconcilekit.Object, kind types.PatchType, patch []byte) error {
	err := w.Writer.Patch(ctx, obj, kind, patch)
	wanted, ok := obj.(*appsv1.ControllerRevision)
	if !ok || !IsUnpatchable(err) {
		return err
	}
	made := Copy(wanted.DeepCopy())
	if err := w.Create(ctx, made); apierrors.IsAlreadyExists(err) {
		// The patch was planned without that copy, which may hold something newer.
		return apierrors.NewConflict(appsv1.Resource("controllerrevisions"), wanted.Name, err)
	} else if err != nil {
		return fmt.Errorf("the server cannot patch it, and creating a copy failed: %w", err)
	}
	if err := w.Delete(ctx, wanted); err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("%s has taken its place, and deleting it failed: %w", made.Name, err)
	}
	*wanted = *made
	return nil
}
