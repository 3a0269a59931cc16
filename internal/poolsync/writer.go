package poolsync

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/revision"
)

// writer sends a StatefulSet's patch again without revisionHistoryLimit if the server finds it
// invalid. Before Kubernetes 1.33 that field cannot change, which would block every later scaling and
// rollout. [spec.recordAnswer] then accepts the limit that stays, as it does a webhook's edit.
// It is also a [revision.Writer].
type writer struct{ reconcilekit.Writer }

func (w writer) Patch(ctx context.Context, obj reconcilekit.Object, kind types.PatchType, patch []byte) error {
	err := revision.Writer(w).Patch(ctx, obj, kind, patch)
	if _, ok := obj.(*appsv1.StatefulSet); ok && apierrors.IsInvalid(err) {
		if rest := withoutHistoryLimit(patch); rest != nil {
			return w.Writer.Patch(ctx, obj, kind, rest)
		}
	}
	return err
}

// DryRunCreate passes on the client's, which wrapping would hide.
func (w writer) DryRunCreate(ctx context.Context, obj reconcilekit.Object) error {
	if c, ok := w.Writer.(reconcilekit.DryRunner); ok {
		return c.DryRunCreate(ctx, obj)
	}
	return errors.ErrUnsupported
}

// withoutHistoryLimit returns nil for a patch that leaves the limit alone.
func withoutHistoryLimit(patch []byte) []byte {
	const limit = "revisionHistoryLimit"
	var operations []map[string]json.RawMessage
	if json.Unmarshal(patch, &operations) == nil {
		others := slices.DeleteFunc(slices.Clone(operations), func(op map[string]json.RawMessage) bool { return string(op["path"]) == `"/spec/`+limit+`"` })
		if len(others) == len(operations) {
			return nil
		}
		rest, _ := json.Marshal(others) // it was just decoded
		return rest
	}
	var fields map[string]map[string]json.RawMessage
	if json.Unmarshal(patch, &fields) != nil || fields["spec"][limit] == nil {
		return nil
	}
	delete(fields["spec"], limit)
	rest, _ := json.Marshal(fields) // it was just decoded
	return rest
}
