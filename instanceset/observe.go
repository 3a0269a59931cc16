package instanceset

import (
	"context"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/internal/limits"
)

// observeAndPlan plans from what r shows. Listing by label misses an object that
// has a name we want and not our labels, so it then asks for the names that the
// plan takes to be free, and plans again if one is not.
func (s *scope) observeAndPlan(ctx context.Context, r reconcilekit.Reader, now time.Time) (decision, error) {
	o := observer{scope: s, reader: r, seen: Observed{Now: now}, asked: sets.New[childKey]()}
	if err := o.list(ctx); err != nil {
		return decision{}, err
	}
	for {
		result, err := s.plan(&o.seen, limits.CreatesPerPass)
		if err != nil {
			return result, err
		}
		// Each round asks only for names that are new to it, so this ends.
		if found, err := o.checkNames(ctx, result.Steps); err != nil {
			return decision{}, err
		} else if !found {
			return result, nil
		}
	}
}

type observer struct {
	*scope
	reader reconcilekit.Reader
	seen   Observed
	asked  sets.Set[childKey]
}

type childKey struct{ kind, name string }

func (o *observer) list(ctx context.Context) error {
	var (
		pods      corev1.PodList
		pvcs      corev1.PersistentVolumeClaimList
		revisions appsv1.ControllerRevisionList
	)
	selector := labels.SelectorFromValidatedSet(o.keys.ofSet(o.set.Name))
	for _, list := range []runtime.Object{&pods, &pvcs, &revisions} {
		if err := o.reader.List(ctx, o.set.Namespace, selector, list); err != nil {
			return fmt.Errorf("reading the %T of set %s: %w", list, o.set.Name, err)
		}
	}
	o.seen.Pods, o.seen.Claims, o.seen.Revisions = slices.Clip(pods.Items), slices.Clip(pvcs.Items), slices.Clip(revisions.Items)
	name, found, err := templateRef(o.set)
	if found {
		_, err = fetch(ctx, o, "ConfigMap", name, &o.seen.ConfigMaps)
	}
	return err
}

func (o *observer) checkNames(ctx context.Context, steps []reconcilekit.Step) (anyFound bool, _ error) {
	for _, step := range steps {
		var found bool
		var err error
		switch object := step.Object.(type) {
		case *corev1.Pod:
			if step.Verb == reconcilekit.Create {
				found, err = fetch(ctx, o, "Pod", object.Name, &o.seen.Pods)
			}
		case *appsv1.ControllerRevision:
			if step.Verb == reconcilekit.Create {
				found, err = fetch(ctx, o, "ControllerRevision", object.Name, &o.seen.Revisions)
			}
		case *corev1.PersistentVolumeClaim:
			switch step.Verb {
			case reconcilekit.Create:
				found, err = fetch(ctx, o, "PersistentVolumeClaim", object.Name, &o.seen.Claims)
			case reconcilekit.Delete:
				found, err = fetch(ctx, o, "Pod", object.Labels[o.keys.Instance], &o.seen.Pods)
			}
		}
		if err != nil {
			return false, err
		}
		anyFound = anyFound || found
	}
	return anyFound, nil
}

// fetch appends the named object to list, if it exists and was not asked for before.
func fetch[T any, P interface {
	*T
	reconcilekit.Object
}](ctx context.Context, o *observer, kind, name string, list *[]T) (bool, error) {
	key := childKey{kind, name}
	if o.asked.Has(key) {
		return false, nil
	}
	o.asked.Insert(key)
	var object T
	if err := o.reader.Get(ctx, types.NamespacedName{Namespace: o.set.Namespace, Name: name}, P(&object)); err != nil {
		if child.IgnoreNotFound(err) == nil {
			return false, nil
		}
		return false, fmt.Errorf("reading %s %s: %w", kind, name, err)
	}
	*list = append(*list, object)
	return true, nil
}
