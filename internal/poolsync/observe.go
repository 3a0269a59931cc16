package poolsync

import (
	"context"
	"fmt"
	"iter"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/pool"
)

// observe reads what a plan needs, and on a settled set no more.
func (s *spec) observe(ctx context.Context, r, live reconcilekit.Reader, seen *Observed) error {
	if err := s.listWorkloads(ctx, r, s.kinds, ChildSelector(s.Options.Keys), seen); err != nil {
		return err
	}
	// A workload without the pool label may be ours, or have the name that we need.
	if s.lacksWorkload(seen) {
		if err := s.listWorkloads(ctx, r, []*pool.Kind{s.Template.Kind}, having(s.Keys.PoolLabel, selection.DoesNotExist), seen); err != nil {
			return err
		}
	}
	var revisions appsv1.ControllerRevisionList
	if err := r.List(ctx, s.Namespace, labels.SelectorFromValidatedSet(labels.Set{historyKey: s.id}), &revisions); err != nil {
		return fmt.Errorf("listing ControllerRevisions: %w", err)
	}
	seen.Revisions = revisions.Items
	return s.listPods(ctx, live, seen)
}

func (s *spec) listWorkloads(ctx context.Context, r reconcilekit.Reader, kinds []*pool.Kind, selector labels.Selector, seen *Observed) error {
	for _, kind := range kinds {
		list, err := listKind(ctx, r, kind, s.Namespace, selector)
		if err != nil {
			return err
		}
		switch list := list.(type) {
		case *appsv1.DeploymentList:
			seen.Deployments = extend(seen.Deployments, list.Items)
		case *appsv1.StatefulSetList:
			seen.StatefulSets = extend(seen.StatefulSets, list.Items)
		default:
			items, err := itemsOf(list)
			if err != nil {
				return err
			}
			seen.Others = extend(seen.Others, items)
		}
	}
	return nil
}

// extend is append, without copying the first list.
func extend[T any](list, more []T) []T {
	if len(list) == 0 {
		return more
	}
	return append(list, more...)
}

// lacksWorkload reports whether a wanted pool has no workload of the owner's.
func (s *spec) lacksWorkload(seen *Observed) bool {
	served := make(map[string]bool, len(s.pools))
	for kind, obj := range s.workloads(seen) {
		if kind == s.Template.Kind && s.owner.Controls(obj) && obj.GetAnnotations()[setKey] == s.Name {
			served[s.poolOf(kind, obj)] = true
		}
	}
	return slices.ContainsFunc(s.pools, func(p Pool) bool { return !served[p.Name] })
}

// listPods reads pods only while a StatefulSet may be stuck, and past any cache:
// a first read through one would have it watch every pod in the cluster.
func (s *spec) listPods(ctx context.Context, live reconcilekit.Reader, seen *Observed) error {
	var pools []string
	for i := range seen.StatefulSets {
		set := &seen.StatefulSets[i]
		if s.owner.Controls(set) && mayBeStuck(set) {
			pools = append(pools, s.poolOf(StatefulSet, set))
		}
	}
	if len(pools) == 0 {
		return nil
	}
	selector, err := ParseSelector(s.PodSelector, s.podSelectorPath())
	if err != nil {
		return err
	}
	// A selector travels in a URL, so it names only a few.
	if only, err := labels.NewRequirement(s.Keys.PoolLabel, selection.In, pools); err == nil && len(pools) <= 20 {
		selector = selector.Add(*only)
	}
	var pods corev1.PodList
	if err := live.List(ctx, s.Namespace, selector, &pods); err != nil {
		return fmt.Errorf("listing pods: %w", err)
	}
	seen.Pods = pods.Items
	return nil
}

// ChildKinds returns an empty object of each kind that a Sync makes.
func ChildKinds(added []pool.Kind) []reconcilekit.Object {
	kinds := []reconcilekit.Object{&appsv1.Deployment{}, &appsv1.StatefulSet{}, &appsv1.ControllerRevision{}}
	for _, kind := range added {
		if kind.New != nil {
			kinds = append(kinds, kind.New())
		}
	}
	return kinds
}

// ChildSelector matches the children of every owner.
func ChildSelector(keys pool.Keys) labels.Selector {
	return having(WithDefaults(keys).PoolLabel, selection.Exists)
}

func having(key string, op selection.Operator) labels.Selector {
	requirement, err := labels.NewRequirement(key, op, nil)
	if err != nil {
		return labels.Nothing() // no object has an invalid key
	}
	return labels.NewSelector().Add(*requirement)
}

// List reads workloads of one kind.
func List(ctx context.Context, r reconcilekit.Reader, kind *pool.Kind, namespace string, selector labels.Selector) ([]reconcilekit.Object, error) {
	list, err := listKind(ctx, r, kind, namespace, selector)
	if err != nil {
		return nil, err
	}
	return itemsOf(list)
}

func listKind(ctx context.Context, r reconcilekit.Reader, kind *pool.Kind, namespace string, selector labels.Selector) (runtime.Object, error) {
	list := kind.NewList()
	if list.GetObjectKind().GroupVersionKind().Empty() {
		list.GetObjectKind().SetGroupVersionKind(kind.GroupVersionKind.GroupVersion().WithKind(kind.GroupVersionKind.Kind + "List"))
	}
	if err := r.List(ctx, namespace, selector, list); err != nil {
		return nil, fmt.Errorf("listing %ss: %w", kind.GroupVersionKind.Kind, err)
	}
	return list, nil
}

func itemsOf(list runtime.Object) ([]reconcilekit.Object, error) {
	workloads := make([]reconcilekit.Object, 0, meta.LenList(list))
	err := meta.EachListItem(list, func(item runtime.Object) error {
		workload, ok := item.(reconcilekit.Object)
		if !ok {
			return fmt.Errorf("a %T has no metadata", item)
		}
		workloads = append(workloads, workload)
		return nil
	})
	return workloads, err
}

// workloads yields all that were seen. The kind is nil for one that is not known.
func (s *spec) workloads(seen *Observed) iter.Seq2[*pool.Kind, reconcilekit.Object] {
	return func(yield func(*pool.Kind, reconcilekit.Object) bool) {
		more := true
		for i := 0; more && i < len(seen.Deployments); i++ {
			more = yield(Deployment, &seen.Deployments[i])
		}
		for i := 0; more && i < len(seen.StatefulSets); i++ {
			more = yield(StatefulSet, &seen.StatefulSets[i])
		}
		for i := 0; more && i < len(seen.Others); i++ {
			more = yield(s.kindOf(seen.Others[i]), seen.Others[i])
		}
	}
}
