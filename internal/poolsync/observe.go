package poolsync

import (
	"context"
	"fmt"
	"iter"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/pool"
)

// fewNames is the most names that are read one by one, or put in a selector, which
// travels in a URL.
const fewNames = 20

// observe reads what a plan needs, and on a settled set no more. empty is shared
// by the reads of one pass: see [search.empty].
func (s *spec) observe(ctx context.Context, r, live reconcilekit.Reader, empty sets.Set[string], seen *Observed) error {
	find := search{s, r, empty, seen}
	missing, err := find.workloads(ctx)
	if err != nil {
		return err
	}
	if err := find.revisions(ctx); err != nil {
		return err
	}
	if err := find.takenNames(ctx, missing); err != nil {
		return err
	}
	find.reader = live // a cache may hold only children
	if err := find.strangers(ctx, missing); err != nil {
		return err
	}
	// An operator may lack the right to read PVCs, which must not stop all else.
	if err := s.listPVCs(ctx, live, missing, seen); apierrors.IsForbidden(err) {
		seen.pvcsErr = err
	} else if err != nil {
		return err
	}
	if err := s.listPods(ctx, live, seen, mayBeStuckSet); err != nil {
		return err
	}
	if !s.overflows() { // or they have been read
		if err := s.listPods(ctx, live, seen, owesAPod); err != nil && !apierrors.IsForbidden(err) {
			return err
		}
	}
	if s.needsAllPods(seen.Revisions) {
		// Without the right to, every pool restarts: see [config.numberFor].
		if err := s.listPods(ctx, live, seen, anyWorkload); !apierrors.IsForbidden(err) {
			return err
		}
	}
	return nil
}

func anyWorkload(reconcilekit.Object) bool { return true }

func mayBeStuckSet(obj reconcilekit.Object) bool {
	set, ok := obj.(*appsv1.StatefulSet)
	return ok && mayBeStuck(set)
}

// listPods reads the pods of the workloads that are picked, and of a pool that may be
// short of nodes. It reads past any cache: a first read through one would have it watch every pod in the cluster.
func (s *spec) listPods(ctx context.Context, live reconcilekit.Reader, seen *Observed, picked func(reconcilekit.Object) bool) error {
	var pools []string
	var selectors []labels.Selector
	haveSetID := true
	for kind, obj := range s.workloads(seen) {
		needed := picked(obj)
		if !needed && !s.overflows() || !s.owner.Controls(obj) {
			continue
		}
		switch m, ours, _ := s.inspect(kind, obj, seen.Now); { // the plan reports the error
		case !ours || !needed && !m.needsCensus():
		case m.adopted:
			if own, err := metav1.LabelSelectorAsSelector(*kind.Parts(obj).Selector); err == nil {
				selectors = append(selectors, own)
			}
		default:
			pools, haveSetID = append(pools, m.pool), haveSetID && m.setID() == s.id
		}
	}
	if len(pools) > 0 {
		selector, err := ParseSelector(s.PodSelector, s.podSelectorPath())
		if err != nil {
			return err
		}
		if haveSetID {
			selector = narrowed(selector, setIDKey, selection.Equals, s.id)
		}
		selectors = append(selectors, oneOf(selector, s.Keys.PoolLabel, pools))
	}
	if len(selectors) > fewNames {
		selectors = []labels.Selector{labels.Everything()}
	}
	for _, selector := range selectors {
		var pods corev1.PodList
		if err := live.List(ctx, s.Namespace, selector, &pods); err != nil {
			return fmt.Errorf("listing pods: %w", err)
		}
		seen.Pods = union(seen.Pods, pods.Items, (*corev1.Pod).GetName)
	}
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

func having(key string, op selection.Operator, values ...string) labels.Selector {
	return narrowed(labels.NewSelector(), key, op, values...)
}

func narrowed(selector labels.Selector, key string, op selection.Operator, values ...string) labels.Selector {
	requirement, err := labels.NewRequirement(key, op, values)
	if err != nil {
		return labels.Nothing() // no object has an invalid key
	}
	return selector.Add(*requirement)
}

// oneOf narrows selector to the values of a label or, if they are many, to objects that have it.
func oneOf(selector labels.Selector, key string, values []string) labels.Selector {
	if len(values) > fewNames || slices.ContainsFunc(values, func(value string) bool { return !isLabelValue(value) }) {
		return narrowed(selector, key, selection.Exists)
	}
	return narrowed(selector, key, selection.In, values...)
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
