package ctrlkit

import (
	"context"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/workload"
)

// noteUnproven keeps [pool.UnprovenAnnotation] on the pass's owner. syncErr is that of the set's Sync.
func (p *Pass) noteUnproven(ctx context.Context, set *metav1.ObjectMeta, status *pool.Status, owner reconcilekit.Object, syncErr error) {
	key, value := pool.UnprovenAnnotation(p.owner, set, status)
	if p.owner.GetAnnotations()[key] == value || owner.GetUID() != p.owner.GetUID() || p.owner.GetDeletionTimestamp() != nil ||
		value == "" && (syncErr != nil || status.TotalWorkloads == 0) {
		return
	}
	// A set of pools runs without the right to patch its owner.
	if err := p.annotateOwner(ctx, key, value); err != nil && !apierrors.IsForbidden(err) {
		p.fail(fmt.Errorf("noting on the owner how far set %s is rolled out: %w", set.Name, err))
	}
}

// changesConfig reports whether a list of children has stored data that pods may read.
func changesConfig(result children.Result) bool {
	return slices.ContainsFunc(result.Steps, func(step reconcilekit.Step) bool {
		kind := step.Object.GetObjectKind().GroupVersionKind().GroupKind()
		if kind != (schema.GroupKind{Kind: "ConfigMap"}) && kind != (schema.GroupKind{Kind: "Secret"}) || step.Bookkeeping || step.Verb == reconcilekit.Delete {
			return false
		}
		return slices.ContainsFunc(result.Children, func(c children.Status) bool {
			return c.Kind == kind && c.Key.Name == step.Object.GetName() && c.Digest != "" && c.Reason != children.ReasonWriteFailed
		})
	})
}

// noteUnseenConfig tells the sets of pools that the pass did not get to of such data. before are the owner's conditions.
func (p *Pass) noteUnseenConfig(ctx context.Context, before []metav1.Condition) {
	if !p.found.changedConfig {
		return
	}
	told := slices.DeleteFunc(slices.Clone(p.found.syncs), func(s synced) bool { return !s.sawDigest })
	missed := slices.ContainsFunc(plannerStatuses(p.owner), func(status plannerStatus) bool {
		return status.ofPools() && len(*status.conditions) > 0 && !slices.ContainsFunc(told, func(s synced) bool { return s.at == status.conditions })
	}) || slices.ContainsFunc(slices.Collect(maps.Keys(trackedIn(before))), func(tracked part) bool {
		_, ofPools := tracked.nameAs(poolsPart)
		return ofPools && !slices.ContainsFunc(told, func(s synced) bool { return s.part == tracked })
	})
	if !missed {
		return
	}
	var names []string
	for _, s := range told {
		names = append(names, s.name)
	}
	if err := workload.NoteConfigChange(ctx, p.client, p.owner, names, workload.Options{Scheme: p.scheme, Live: p.Live, Clock: p.clock}); err != nil {
		p.fail(fmt.Errorf("noting a changed configuration for the pools: %w", err))
	}
}

// sawDigest reports whether a Sync of pools got as far as its configuration. One for an invalid spec does.
func sawDigest(pools []pool.Info, err error) bool {
	return pools != nil || err == nil || reconcilekit.IsTerminal(err)
}
