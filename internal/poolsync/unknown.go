package poolsync

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/child"
)

// keeper reads a workload as the server has it before a patch that could overwrite fields
// which our types do not know, and puts those into the patch.
type keeper struct {
	writer
	live reconcilekit.Reader
	// decided returns the decision whose steps are being made.
	decided func() *decision
}

func (k keeper) Patch(ctx context.Context, obj reconcilekit.Object, kind types.PatchType, patch []byte) error {
	d := k.decided()
	for i, w := range d.writes {
		if w.overwrites == nil || idOf(d.Steps[i].Object) != idOf(obj) {
			continue
		}
		stored := &unstructured.Unstructured{}
		stored.SetGroupVersionKind(obj.GetObjectKind().GroupVersionKind())
		err := k.live.Get(ctx, child.KeyOf(obj), stored)
		if err == nil { // if it has changed since it was seen, the patch fails on its precondition
			w.overwrites.KeepUnknown(stored.Object)
			patch, err = w.overwrites.Patch(obj.GetResourceVersion())
		}
		if err != nil {
			return fmt.Errorf("keeping the fields that its type does not know: %w", err)
		}
	}
	return k.writer.Patch(ctx, obj, kind, patch)
}
