package workload

import (
	"context"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/nilcheck"
	"github.com/reconcilekit/reconcilekit/internal/poolsync"
)

// NoteConfigChange is for a reconcile that has changed a ConfigMap or a Secret, and ends before
// it has passed the new digest to every set of pools. If the old data is then put back, the pods
// that started meanwhile restart. ctrlkit calls it.
//
// It covers the owner's sets of packages adapter and v1beta1 too, except those named in synced,
// which have had their Sync. Of opts it uses Scheme, Live and Clock.
func NoteConfigChange(ctx context.Context, c reconcilekit.Client, owner reconcilekit.Object, synced []string, opts Options) error {
	if nilcheck.IsNil(owner) {
		return poolsync.NilSet()
	}
	return poolsync.NoteConfigChange(ctx, c, owner, synced, poolsync.Options{Scheme: opts.Scheme, Live: opts.Live, Clock: opts.Clock})
}
