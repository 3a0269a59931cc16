package workload

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/internal/poolsync"
	"github.com/reconcilekit/reconcilekit/pool"
)

// The conditions that Ready depends on, in OpenYurt's spelling.
const (
	// ConditionWorkLoadProvisioned is True when each pool has a workload, and no other pool has.
	ConditionWorkLoadProvisioned = "WorkLoadProvisioned"
	// ConditionWorkLoadUpdated is True when every pool has rolled out the spec.
	ConditionWorkLoadUpdated = "WorkLoadUpdated"
	// ConditionWorkLoadAvailable is True when every pool serves, whatever its revision.
	ConditionWorkLoadAvailable = "WorkLoadAvailable"
	// ConditionWorkLoadFailure is True when a pool has failed.
	ConditionWorkLoadFailure = "WorkLoadFailure"
)

// Result is what a pass decided.
type Result struct {
	reconcilekit.Plan
	// Status is fit to publish, even beside an error.
	Status YurtAppDaemonStatus
	// Pools are those that are wanted or still have a workload, by name. They are nil if
	// nothing could be planned. Do not edit them.
	Pools []pool.Info
}

// Children returns the list for [children.Sync] that has what render gives for each of
// the pools. So a pool's objects stay until its workload has gone. After an error the pools are
// not known: do not sync, or every pool's objects would be pruned.
func (r Result) Children(render func(pool.Info) []children.Child) ([]children.Child, error) {
	return poolsync.Children(r.Pools, render)
}

// Plan decides what [Sync] would write. It is pure: it changes no argument and
// makes no call.
//
// A fault in the daemon as a whole gives an error and no step for any workload. A
// fault in one pool gives an error beside the steps for the others, none of them
// a deletion. Waiting is no error.
func Plan(daemon *YurtAppDaemon, seen Observed, opts Options) (Result, error) {
	if daemon == nil {
		return Result{}, poolsync.NilSet()
	}
	return result(request(daemon, seen.Pools, opts).Plan(poolsync.Observed{
		Deployments: seen.Deployments, StatefulSets: seen.StatefulSets, Others: seen.Others, Pods: seen.Pods, Claims: seen.Claims, Revisions: seen.Revisions, Now: seen.Now,
	}))
}

// Sync reads the daemon's children, makes a [Plan] and applies it. It never writes
// the daemon or its owner.
//
// Writes that are alike go out in growing batches. After a refusal it goes on with
// other pools, but if those are refused too it leaves the rest to a later call.
//
// pools should be all that exist, selected or not. Before Sync deletes the workload
// of a pool that is not among them, it confirms that the pool is gone: through
// [Options.LivePools] or, without that, by listing the cluster's NodePools or Nodes.
// If it finds the pool, the daemon is served as if it had been listed, and is not
// Ready. Without LivePools, a nil list deletes nothing.
//
// One call is one pass, which writes at most 500 objects. A settled daemon lists
// only its own children, and writes nothing.
func Sync(ctx context.Context, c reconcilekit.Client, daemon *YurtAppDaemon, pools []NodePool, opts Options) (Result, error) {
	if daemon == nil {
		return Result{}, poolsync.NilSet()
	}
	r := poolsync.OverPools(pools, opts.LivePools, func(pools []NodePool) *poolsync.Request { return request(daemon, pools, opts) })
	return result(r.Sync(ctx, c))
}

func request(daemon *YurtAppDaemon, pools []NodePool, opts Options) *poolsync.Request {
	spec := &daemon.Spec
	return &poolsync.Request{
		Options: poolsync.Options{
			Owner: opts.Owner, Scheme: opts.Scheme, Live: opts.Live, Clock: opts.Clock, Recorder: opts.Recorder, Keys: opts.Keys, Kinds: opts.Kinds,
			Judge: opts.Judge, PruneEmptyPools: opts.PruneEmptyPools,
		},
		Object: daemon, Source: &spec.WorkloadTemplate, SourcePath: poolsync.TemplatePath, Previous: &daemon.Status.Status,
		HistoryLimit: spec.RevisionHistoryLimit, Spread: spec.Spread, Rollout: spec.RolloutStrategy, Adopt: spec.Adopt,
		ListIsInDoubt: pools == nil, // as a failed read leaves it
		Conditions: &poolsync.Conditions{
			Provisioned: ConditionWorkLoadProvisioned, Updated: ConditionWorkLoadUpdated,
			Available: ConditionWorkLoadAvailable, Failure: ConditionWorkLoadFailure,
		},
		Describe: func(set *poolsync.Set) ([]poolsync.Pool, error) {
			spec.describe(set)
			return spec.selectPools(set, pools)
		},
	}
}

func (s *YurtAppDaemonSpec) selectPools(set *poolsync.Set, pools []NodePool) ([]poolsync.Pool, error) {
	path := field.NewPath("spec", "nodepoolSelector")
	if s.NodePoolSelector == nil {
		return nil, poolsync.Invalid(field.Required(path, "give {} to select every pool"))
	}
	selector, err := poolsync.ParseSelector(s.NodePoolSelector, path)
	if err != nil {
		return nil, err
	}
	return poolsync.Select(set, pools, func(n *NodePool) (poolsync.Pool, bool) {
		if !selector.Matches(labels.Set(n.Labels)) {
			return poolsync.Pool{Name: n.Name}, false
		}
		return n.describe(set), true
	})
}

func result(made poolsync.Result, err error) (Result, error) {
	status := made.Status
	r := Result{Plan: made.Plan, Status: YurtAppDaemonStatus{Status: status}, Pools: made.Pools}
	r.Status.NodePools = slices.Grow(r.Status.NodePools, len(status.WorkloadSummary))
	for i := range status.WorkloadSummary {
		// A status that OpenYurt wrote, and that an error has kept, names no pools.
		if name := status.WorkloadSummary[i].Pool; name != "" {
			r.Status.NodePools = append(r.Status.NodePools, name)
		}
	}
	slices.Sort(r.Status.NodePools)
	return r, err
}
