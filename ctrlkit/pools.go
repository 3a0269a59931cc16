package ctrlkit

import (
	"cmp"
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/adapter"
	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/workload"
	"github.com/reconcilekit/reconcilekit/workload/v1beta1"
)

// SyncYurtAppSet is [adapter.Sync], with status as in [Pass.SyncInstanceSet].
//
// Like the other two Syncs of pools, it keeps [pool.UnprovenAnnotation] on the owner.
func (p *Pass) SyncYurtAppSet(ctx context.Context, set *adapter.YurtAppSet, status *adapter.YurtAppSetStatus, opts adapter.Options) (adapter.Result, error) {
	if set == nil || status == nil {
		return adapter.Result{}, p.refuse(field.Required(field.NewPath("set"), "a set and its status are both needed"))
	}
	own := *set
	if err := p.begin(pooled, &own.ObjectMeta, &status.Conditions); err != nil {
		return adapter.Result{}, err
	}
	own.Status = *status
	opts.Owner, opts.Scheme, opts.Clock = cmp.Or(opts.Owner, p.owner), cmp.Or(opts.Scheme, p.scheme), cmp.Or(opts.Clock, p.clock)
	opts.Live, opts.Recorder = cmp.Or(opts.Live, p.Live), cmp.Or(opts.Recorder, p.Recorder)
	result, err := adapter.Sync(ctx, p.client, &own, opts)
	*status = result.Status
	p.endPools(ctx, &own.ObjectMeta, &status.Status, opts.Owner, adapterConditions, result.Pools, result.Plan, err)
	return result, err
}

// Pools lists all the pools that exist, through r. A Sync calls it with [Pass.Client],
// and again with [Pass.Live] before it deletes or restarts anything.
type Pools func(ctx context.Context, r reconcilekit.Reader) ([]workload.NodePool, error)

// SyncYurtAppDaemon is [workload.Sync], with status as in [Pass.SyncInstanceSet].
func (p *Pass) SyncYurtAppDaemon(ctx context.Context, daemon *workload.YurtAppDaemon, pools Pools, status *workload.YurtAppDaemonStatus, opts workload.Options) (workload.Result, error) {
	if daemon == nil || pools == nil || status == nil {
		return workload.Result{}, p.refuse(field.Required(field.NewPath("daemon"), "a daemon, its pools and its status are all needed"))
	}
	own := *daemon
	listed, opts, err := p.beginOverPools(ctx, &own.ObjectMeta, &status.Conditions, pools, opts)
	if err != nil {
		return workload.Result{}, err
	}
	own.Status = *status
	result, err := workload.Sync(ctx, p.client, &own, listed, opts)
	*status = result.Status
	p.endPools(ctx, &own.ObjectMeta, &status.Status, opts.Owner, daemonConditions, result.Pools, result.Plan, err)
	return result, err
}

// SyncYurtAppSetV1beta1 is [v1beta1.Sync], with status as in [Pass.SyncInstanceSet].
func (p *Pass) SyncYurtAppSetV1beta1(ctx context.Context, set *v1beta1.YurtAppSet, pools Pools, status *v1beta1.YurtAppSetStatus, opts v1beta1.Options) (v1beta1.Result, error) {
	if set == nil || pools == nil || status == nil {
		return v1beta1.Result{}, p.refuse(field.Required(field.NewPath("set"), "a set, its pools and its status are all needed"))
	}
	own := *set
	listed, opts, err := p.beginOverPools(ctx, &own.ObjectMeta, &status.Conditions, pools, opts)
	if err != nil {
		return v1beta1.Result{}, err
	}
	own.Status = *status
	result, err := v1beta1.Sync(ctx, p.client, &own, listed, opts)
	*status = result.Status
	p.endPools(ctx, &own.ObjectMeta, &status.Status, opts.Owner, v1beta1Conditions, result.Pools, result.Plan, err)
	return result, err
}

// pooled is one word for three planners, since their workloads share names.
const pooled = "set of pools"

func (p *Pass) beginOverPools(ctx context.Context, set *metav1.ObjectMeta, status *[]metav1.Condition, pools Pools, opts workload.Options) ([]workload.NodePool, workload.Options, error) {
	if err := p.begin(pooled, set, status); err != nil {
		return nil, opts, err
	}
	opts.Owner, opts.Scheme, opts.Clock = cmp.Or(opts.Owner, p.owner), cmp.Or(opts.Scheme, p.scheme), cmp.Or(opts.Clock, p.clock)
	opts.Live, opts.Recorder = cmp.Or(opts.Live, p.Live), cmp.Or(opts.Recorder, p.Recorder)
	if live := opts.Live; opts.LivePools == nil {
		opts.LivePools = func(ctx context.Context) ([]workload.NodePool, error) { return pools(ctx, live) }
	}
	listed, err := pools(ctx, p.Client)
	if err != nil {
		err = fmt.Errorf("listing pools: %w", err)
		p.fail(err)
	}
	return listed, opts, err
}

// endPools records a Sync of any of the three planners. pools has those that are not wanted and still have a workload.
func (p *Pass) endPools(ctx context.Context, set *metav1.ObjectMeta, status *pool.Status, owner reconcilekit.Object,
	owns []string, pools []pool.Info, plan reconcilekit.Plan, err error,
) {
	p.noteUnproven(ctx, set, status, owner, err)
	hasWorkloads := status.TotalWorkloads > 0 || len(pools) > 0 || creates(plan)
	p.end(synced{name: set.Name, part: poolsPart, at: &status.Conditions, owns: owns, sawDigest: sawDigest(pools, err)}, set.Namespace, hasWorkloads, plan, err)
}
