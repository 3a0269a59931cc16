package ctrlkit

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit/placement"
	"github.com/reconcilekit/reconcilekit/rollout"
)

var deliveryConditions = []string{placement.ConditionClustersReady, rollout.ConditionRolledOut, rollout.ConditionHalted}

// SyncPlacement is [placement.Sync] for the owner, with status as in [Pass.SyncInstanceSet].
// It takes the place of d.Status.
//
// What is delivered is a list of children that has the delivery's name, so no other list of
// the owner may have that. To turn a delivery off, render [placement.Nothing] until its
// objects are gone.
func (p *Pass) SyncPlacement(ctx context.Context, d placement.Delivery, status *placement.Status, opts placement.Options) (placement.Result, error) {
	if status == nil {
		return placement.Result{}, p.refuse(field.Required(field.NewPath("status"), "a delivery needs a status"))
	}
	d.Name, d.Status = cmp.Or(d.Name, placement.DefaultName), *status
	if slices.ContainsFunc(p.found.syncs, func(s synced) bool { return s.at == &status.Conditions }) {
		return placement.Result{}, p.refuse(field.Invalid(field.NewPath("status"), d.Name, "each Sync of a pass needs a status of its own"))
	}
	if err := p.claimName(childList, field.NewPath("name"), "", d.Name); err != nil {
		return placement.Result{}, err
	}
	opts.Scheme, opts.Mapper, opts.Clock = cmp.Or(opts.Scheme, p.scheme), cmp.Or(opts.Mapper, p.mapper), cmp.Or(opts.Clock, p.clock)
	opts.Live, opts.Recorder = cmp.Or(opts.Live, p.Live), cmp.Or(opts.Recorder, p.Recorder)
	result, err := placement.Sync(ctx, p.client, p.owner, d, opts)
	*status = result.Status
	p.end(synced{name: d.Name, part: listPart, at: &status.Conditions, owns: deliveryConditions}, "", hasChildren(p.owner, d.Name), result.Plan, err)
	return result, err
}
