package v1beta1

import (
	"cmp"
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/internal/names"
	"github.com/reconcilekit/reconcilekit/internal/poolsync"
	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/workload"
)

// The conditions that Ready depends on.
const (
	// ConditionAppDispatched is True when each pool has a workload, and no other pool has.
	ConditionAppDispatched = "AppDispatched"
	// ConditionAppUpdated is True when every pool has rolled out the spec.
	ConditionAppUpdated = "AppUpdated"
	// ConditionAppReady is True when every pool serves, whatever its revision.
	ConditionAppReady = "AppReady"
	// ConditionAppFailure is True when a pool has failed.
	ConditionAppFailure = "AppFailure"
)

type (
	// Options tunes [Plan] and [Sync]. The zero value works.
	Options = workload.Options
	// Observed is what [Plan] knows of the cluster.
	Observed = workload.Observed
	// NodePool is [workload.NodePool], which every version of OpenYurt's converts to.
	NodePool = workload.NodePool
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

// Plan decides what [Sync] would write, as [workload.Plan] does.
func Plan(set *YurtAppSet, seen Observed, opts Options) (Result, error) {
	if set == nil {
		return Result{}, poolsync.NilSet()
	}
	return result(request(set, seen.Pools, opts).Plan(poolsync.Observed{
		Deployments: seen.Deployments, StatefulSets: seen.StatefulSets, Others: seen.Others, Pods: seen.Pods, Claims: seen.Claims, Revisions: seen.Revisions, Now: seen.Now,
	}))
}

// Sync reads the set's children, makes a [Plan] and applies it, as [workload.Sync]
// does. pools should be all that exist: the workload of a NodePool that is not among
// them is deleted, once that is confirmed to be gone.
func Sync(ctx context.Context, c reconcilekit.Client, set *YurtAppSet, pools []NodePool, opts Options) (Result, error) {
	if set == nil {
		return Result{}, poolsync.NilSet()
	}
	r := poolsync.OverPools(pools, opts.LivePools, func(pools []NodePool) *poolsync.Request { return request(set, pools, opts) })
	return result(r.Sync(ctx, c))
}

// ChildKinds returns an empty object of each kind that [Sync] creates, to watch.
func ChildKinds(opts Options) []reconcilekit.Object { return workload.ChildKinds(opts) }

// ChildSelector matches the children of every owner, and so can filter a cache.
func ChildSelector(opts Options) labels.Selector { return workload.ChildSelector(opts) }

// OwnerOf returns the owner to reconcile when a child changes, if that is of the given kind.
// Unlike a watch on owner references, it also knows a ControllerRevision from a backup.
// For a cluster-scoped owner, ignore the key's namespace.
func OwnerOf(child metav1.Object, ownerKind schema.GroupKind) (types.NamespacedName, bool) {
	return workload.OwnerOf(child, ownerKind)
}

func request(yas *YurtAppSet, pools []NodePool, opts Options) *poolsync.Request {
	spec := &yas.Spec
	return &poolsync.Request{
		Options: poolsync.Options{
			Owner: opts.Owner, Scheme: opts.Scheme, Live: opts.Live, Clock: opts.Clock, Recorder: opts.Recorder, Keys: opts.Keys, Kinds: opts.Kinds,
			Judge: opts.Judge, PruneEmptyPools: opts.PruneEmptyPools,
		},
		Object: yas, Previous: &yas.Status.Status,
		Source: &spec.Workload.WorkloadTemplate, SourcePath: field.NewPath("spec", "workload", "workloadTemplate"),
		HistoryLimit: spec.RevisionHistoryLimit, Spread: spec.Spread, Rollout: spec.RolloutStrategy, Adopt: spec.Adopt,
		ListIsInDoubt: pools == nil, // as a failed read leaves it
		Conditions: &poolsync.Conditions{
			Provisioned: ConditionAppDispatched, Updated: ConditionAppUpdated,
			Available: ConditionAppReady, Failure: ConditionAppFailure,
			Retired: []string{"PoolFound", "AppDeleted"},
		},
		Describe: func(set *poolsync.Set) ([]poolsync.Pool, error) {
			set.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{set.Keys.SetLabel: names.Fit(set.Name, validation.LabelValueMaxLength)}}
			set.PodSelector = cmp.Or(*set.Template.Parts.Selector, &metav1.LabelSelector{})
			return spec.selectPools(set, pools)
		},
	}
}

func (s *YurtAppSetSpec) selectPools(set *poolsync.Set, pools []NodePool) ([]poolsync.Pool, error) {
	if err := poolsync.CheckCount(field.NewPath("spec", "pools"), len(s.Pools)); err != nil {
		return nil, err
	}
	selector, err := poolsync.ParseSelector(s.NodePoolSelector, field.NewPath("spec", "nodepoolSelector"))
	if err != nil {
		return nil, err
	}
	if set.Tweaks, err = convertTweaks(s.Workload.WorkloadTweaks); err != nil {
		return nil, err
	}
	set.UnknownContainer = unknownContainer(s.Workload.WorkloadTweaks, &set.Template.Parts.Template.Spec)
	set.ListsPools = len(s.Pools) > 0 && s.NodePoolSelector == nil
	set.NamedPools, set.WantsNone = s.Pools, s.Pools != nil && len(s.Pools) == 0 && s.NodePoolSelector == nil
	named := sets.New(s.Pools...)
	return poolsync.Select(set, pools, func(n *NodePool) (poolsync.Pool, bool) {
		p := set.NodePool(&n.ObjectMeta, n.Spec.NodeLabel)
		if !named.Has(n.Name) && !selector.Matches(labels.Set(n.Labels)) {
			return p, false
		}
		set.Tweaks.ApplyTo(&p)
		return p, true
	})
}

func result(made poolsync.Result, err error) (Result, error) {
	return Result{Plan: made.Plan, Status: YurtAppSetStatus{made.Status}, Pools: made.Pools}, err
}
