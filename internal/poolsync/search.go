package poolsync

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/pool"
)

// search finds a set's workloads without reading those of other sets, of which a
// namespace may have thousands. It goes by the label [setIDKey]: see label.go.
type search struct {
	spec   *spec
	reader reconcilekit.Reader
	// empty has the lists that found nothing earlier in the pass. While every pool has
	// its workload, these could only find one more to adopt or delete. That can wait
	// for the cache, so they are not repeated against the API server.
	empty sets.Set[string]
	seen  *Observed
}

// workloads reads those that are the set's or may become so, and returns the
// pools that have none.
func (f search) workloads(ctx context.Context) (missing []string, _ error) {
	s := f.spec
	ours := having(setIDKey, selection.Equals, s.id)
	if err := f.list(ctx, s.Template.Kind, ours, false); err != nil {
		return nil, err
	}
	missing = s.missingPools(f.seen)
	complete := len(missing) == 0 && len(s.pools) > 0
	// An orphan that another set labelled is adopted only by a pool that has no workload.
	adoptable := narrowed(s.selector, setIDKey, selection.DoesNotExist)
	if len(missing) > 0 {
		adoptable = narrowed(s.selector, setIDKey, selection.NotEquals, s.id)
	}
	selectors := []labels.Selector{ours, adoptable}
	if !complete { // one that OpenYurt or v0.1 made for the owner need not match its selector
		selectors = append(selectors, narrowed(ChildSelector(s.Keys), setIDKey, selection.DoesNotExist))
	}
	for i, selector := range selectors {
		for _, kind := range s.kinds {
			if i == 0 && kind == s.Template.Kind {
				continue
			}
			if err := f.list(ctx, kind, selector, complete); err != nil {
				return nil, err
			}
		}
	}
	if complete {
		return nil, nil
	}
	return s.missingPools(f.seen), nil
}

// revisions reads the set's history.
func (f search) revisions(ctx context.Context) error {
	var revisions appsv1.ControllerRevisionList
	if err := f.reader.List(ctx, f.spec.Namespace, labels.SelectorFromValidatedSet(labels.Set{historyKey: f.spec.id}), &revisions); err != nil {
		return fmt.Errorf("listing ControllerRevisions: %w", err)
	}
	f.seen.Revisions = revisions.Items
	return nil
}

// missingPools returns the wanted pools that have no workload which the set will keep.
func (s *spec) missingPools(seen *Observed) (missing []string) {
	served := make([]bool, len(s.pools))
	for kind, obj := range s.workloads(seen) {
		if kind != s.Template.Kind || !s.owner.Controls(obj) || obj.GetAnnotations()[setKey] != s.Name || obj.GetDeletionTimestamp() != nil {
			continue
		}
		if i, wanted := s.index[s.poolOf(kind, obj)]; wanted && (s.selector.Matches(labels.Set(obj.GetLabels())) || parseStamp(obj).selector != s.selectorDigest) {
			served[i] = true
		}
	}
	for i := range served {
		if !served[i] {
			missing = append(missing, s.pools[i].Name)
		}
	}
	return missing
}

// takenNames reads whatever has the names that the missing pools' workloads would
// get. It may be someone else's, or ours with all its labels removed.
func (f search) takenNames(ctx context.Context, missing []string) error {
	s, kind := f.spec, f.spec.Template.Kind
	switch {
	case len(missing) == 0:
		return nil
	case len(missing) > fewNames:
		return f.list(ctx, kind, having(s.Keys.PoolLabel, selection.DoesNotExist), false)
	}
	known := f.known()
	for i := range f.seen.Revisions {
		r := &f.seen.Revisions[i]
		if last := parseMemo(r); last.isAbout(kind) && slices.Contains(missing, r.Labels[s.Keys.PoolLabel]) {
			if _, err := f.get(ctx, last.name, known); err != nil {
				return err
			}
		}
	}
	for _, poolName := range missing {
		for attempt, taken := 0, true; taken && attempt < fewNames; attempt++ {
			var err error
			if taken, err = f.get(ctx, s.workloadName(kind, poolName, attempt), known); err != nil {
				return err
			}
		}
	}
	return nil
}

// strangers reads the workloads that the missing pools name and, for a set that has
// no history, all that belong to no pool: their own labels need not be those of their pods.
func (f search) strangers(ctx context.Context, missing []string) error {
	s := f.spec
	if len(missing) == 0 {
		return nil
	}
	if !slices.ContainsFunc(f.seen.Revisions, func(r appsv1.ControllerRevision) bool { return r.Labels[s.Keys.PoolLabel] == "" }) {
		for _, kind := range s.kinds {
			if err := f.list(ctx, kind, having(s.Keys.PoolLabel, selection.DoesNotExist), false); err != nil {
				return err
			}
		}
	}
	known := f.known()
	for _, poolName := range missing {
		if _, err := f.get(ctx, s.pools[s.index[poolName]].Adopt, known); err != nil {
			return err
		}
	}
	return nil
}

// known returns the names of the workloads of the template's kind that were read.
func (f search) known() sets.Set[string] {
	known := sets.New[string]()
	for kind, obj := range f.spec.workloads(f.seen) {
		if kind == f.spec.Template.Kind {
			known.Insert(obj.GetName())
		}
	}
	return known
}

// get reads a workload of the template's kind, unless it is known, and reports whether it exists.
func (f search) get(ctx context.Context, name string, known sets.Set[string]) (bool, error) {
	if known.Has(name) || !isSubdomain(name) {
		return known.Has(name), nil
	}
	kind := f.spec.Template.Kind
	obj := kind.New()
	obj.GetObjectKind().SetGroupVersionKind(kind.GroupVersionKind)
	switch err := f.reader.Get(ctx, types.NamespacedName{Namespace: f.spec.Namespace, Name: name}, obj); {
	case apierrors.IsNotFound(err):
		return false, nil
	case err != nil:
		return false, fmt.Errorf("reading %s: %w", describe(kind, name), err)
	}
	switch known.Insert(name); obj := obj.(type) {
	case *appsv1.Deployment:
		f.seen.Deployments = append(f.seen.Deployments, *obj)
	case *appsv1.StatefulSet:
		f.seen.StatefulSets = append(f.seen.StatefulSets, *obj)
	default:
		f.seen.Others = append(f.seen.Others, obj)
	}
	return true, nil
}

func (f search) list(ctx context.Context, kind *pool.Kind, selector labels.Selector, unlessEmpty bool) error {
	key := kind.GroupVersionKind.Kind + " " + selector.String()
	if unlessEmpty && f.empty.Has(key) {
		return nil
	}
	list, err := listKind(ctx, f.reader, kind, f.spec.Namespace, selector)
	if err != nil {
		return err
	}
	if meta.LenList(list) == 0 {
		f.empty.Insert(key)
		return nil
	}
	switch list := list.(type) {
	case *appsv1.DeploymentList:
		f.seen.Deployments = union(f.seen.Deployments, list.Items, (*appsv1.Deployment).GetName)
	case *appsv1.StatefulSetList:
		f.seen.StatefulSets = union(f.seen.StatefulSets, list.Items, (*appsv1.StatefulSet).GetName)
	default:
		var items []reconcilekit.Object
		items, err = itemsOf(list)
		f.seen.Others = union(f.seen.Others, items, func(obj *reconcilekit.Object) objectID { return idOf(*obj) })
	}
	return err
}

// union appends those of more that list lacks. It does not copy the first list.
func union[T any, K comparable](list, more []T, key func(*T) K) []T {
	if len(list) == 0 {
		return more
	}
	listed := make(sets.Set[K], len(list))
	for i := range list {
		listed.Insert(key(&list[i]))
	}
	for i := range more {
		if !listed.Has(key(&more[i])) {
			list = append(list, more[i])
		}
	}
	return list
}

// objectID tells apart the objects of one namespace.
type objectID struct {
	kind reflect.Type
	name string
}

func idOf(obj reconcilekit.Object) objectID { return objectID{reflect.TypeOf(obj), obj.GetName()} }
