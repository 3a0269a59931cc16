package adapter

import (
	"context"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/internal/poolsync"
	"github.com/reconcilekit/reconcilekit/pool"
)

// The conditions that Ready depends on.
const (
	// ConditionPoolProvisioned is True when each pool has a workload, and no other pool has.
	ConditionPoolProvisioned = "PoolProvisioned"
	// ConditionPoolUpdated is True when every pool has rolled out the spec.
	ConditionPoolUpdated = "PoolUpdated"
	// ConditionPoolAvailable is True when every pool serves, whatever its revision.
	ConditionPoolAvailable = "PoolAvailable"
	// ConditionPoolFailure is True when a pool has failed.
	ConditionPoolFailure = "PoolFailure"
)

// Result is what a pass decided.
type Result struct {
	reconcilekit.Plan
	// Status is fit to publish, even beside an error.
	Status YurtAppSetStatus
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
// A fault in the set as a whole gives an error and no step for any workload. A fault
// in one pool gives an error beside the steps for the others, none of them a
// deletion. Waiting is no error.
func Plan(set *YurtAppSet, seen Observed, opts Options) (Result, error) {
	if set == nil {
		return Result{}, poolsync.NilSet()
	}
	return result(request(set, opts).Plan(poolsync.Observed{
		Deployments: seen.Deployments, StatefulSets: seen.StatefulSets, Others: seen.Others, Pods: seen.Pods, Claims: seen.Claims, Revisions: seen.Revisions, Now: seen.Now,
	}))
}

// Sync reads the set's children, makes a [Plan] and applies it. It never writes
// the set or its owner.
//
// Writes that are alike go out in growing batches. After a refusal it goes on with
// other pools, but if those are refused too it leaves the rest to a later call.
//
// One call is one pass, which writes at most 500 objects. A settled set lists only
// its own children, and writes nothing.
func Sync(ctx context.Context, c reconcilekit.Client, set *YurtAppSet, opts Options) (Result, error) {
	if set == nil {
		return Result{}, poolsync.NilSet()
	}
	return result(request(set, opts).Sync(ctx, c))
}

func request(yas *YurtAppSet, opts Options) *poolsync.Request {
	spec := &yas.Spec
	return &poolsync.Request{
		Options: poolsync.Options{
			Owner: opts.Owner, Scheme: opts.Scheme, Live: opts.Live, Clock: opts.Clock, Recorder: opts.Recorder, Keys: opts.Keys, Kinds: opts.Kinds,
			Judge: opts.Judge,
		},
		Object: yas, Source: &spec.WorkloadTemplate, SourcePath: poolsync.TemplatePath, Previous: &yas.Status.Status,
		HistoryLimit: spec.RevisionHistoryLimit, Spread: spec.Spread, Rollout: spec.RolloutStrategy,
		Conditions: &poolsync.Conditions{
			Provisioned: ConditionPoolProvisioned, Updated: ConditionPoolUpdated,
			Available: ConditionPoolAvailable, Failure: ConditionPoolFailure,
		},
		Describe: func(set *poolsync.Set) ([]poolsync.Pool, error) {
			if err := poolsync.CheckCount(poolsPath, len(spec.Topology.Pools)); err != nil {
				return nil, err
			}
			spec.describe(set)
			set.ListsPools = len(spec.Topology.Pools) > 0
			set.WantsNone = spec.Topology.Pools != nil && len(spec.Topology.Pools) == 0
			pools := make([]poolsync.Pool, len(spec.Topology.Pools))
			for i := range pools {
				pools[i] = spec.Topology.Pools[i].describe(i)
			}
			return pools, nil
		},
	}
}

func result(made poolsync.Result, err error) (Result, error) {
	status := made.Status
	r := Result{Plan: made.Plan, Status: YurtAppSetStatus{Status: status}, Pools: made.Pools}
	if len(status.WorkloadSummary) > 0 {
		r.Status.PoolReplicas = make(map[string]int32, len(status.WorkloadSummary))
	}
	for i := range status.WorkloadSummary {
		// A status that OpenYurt wrote, and that an error has kept, names no pools.
		if summary := &status.WorkloadSummary[i]; summary.Pool != "" {
			r.Status.PoolReplicas[summary.Pool] = summary.Replicas
		}
	}
	return r, err
}
