package placement

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilekit/reconcilekit"
)

// PlacementDecisionGetter is where a tracker's decisions come from. Make one
// with [GetterFromReader], [MulticlusterGetter], [GetterFromLister] or [GetterFromFunc].
type PlacementDecisionGetter interface {
	// List returns the decisions in the namespace that match the selector, in any
	// order. The tracker neither changes nor keeps the slice or its objects, so
	// they may belong to a cache. List must not refresh the tracker that calls it.
	List(selector labels.Selector, namespace string) ([]*PlacementDecision, error)
}

var errNoSource = errors.New("the getter was made from nil")

// ReaderGetter is a [PlacementDecisionGetter] over a [reconcilekit.Reader].
type ReaderGetter struct {
	reader reconcilekit.Reader
	ctx    context.Context
	// multicluster says that the decisions are SIG-Multicluster's.
	multicluster bool
	scheme       *runtime.Scheme // may be nil
}

// GetterFromReader returns a getter that lists decisions as unstructured data,
// so it works whatever types the reader's scheme has. controller-runtime's client
// sends such reads to the API server by default; adapt the manager's cache
// instead to have them cached.
func GetterFromReader(reader reconcilekit.Reader) *ReaderGetter {
	return &ReaderGetter{reader: reader, ctx: context.Background()}
}

// WithContext returns a copy of g that reads under ctx. The context must live as
// long as the tracker: for one that outlasts a pass, use the controller's.
func (g *ReaderGetter) WithContext(ctx context.Context) *ReaderGetter {
	own := *g
	own.ctx = ctx
	return &own
}

// List implements [PlacementDecisionGetter].
func (g *ReaderGetter) List(selector labels.Selector, namespace string) ([]*PlacementDecision, error) {
	if g == nil || g.reader == nil || g.ctx == nil {
		return nil, errNoSource
	}
	if g.multicluster {
		return g.listMulticluster(selector, namespace)
	}
	items, err := listKind(g.ctx, g.reader, g.scheme, GroupVersion.WithKind("PlacementDecision"), namespace, selector)
	if err != nil {
		return nil, err
	}
	return convertAll(items)
}

// listKind lists typed objects, which a controller-runtime client caches, if scheme
// knows the kind. It may be nil.
func listKind(ctx context.Context, r reconcilekit.Reader, scheme *runtime.Scheme, kind schema.GroupVersionKind, namespace string, selector labels.Selector) ([]runtime.Object, error) {
	kind.Kind += "List"
	var list runtime.Object = &unstructured.UnstructuredList{}
	if scheme != nil && scheme.Recognizes(kind) {
		list, _ = scheme.New(kind) // which fails only for a kind that it lacks
	}
	list.GetObjectKind().SetGroupVersionKind(kind)
	if err := r.List(ctx, namespace, selector, list); err != nil {
		return nil, err
	}
	return meta.ExtractList(list)
}

// GetterFromLister returns a getter over a client-go lister of any type that has
// a PlacementDecision's JSON. Pass the method that narrows it to a namespace:
//
//	placement.GetterFromLister(lister.PlacementDecisions) // Open Cluster Management's
//	placement.GetterFromLister(lister.ByNamespace)        // a cache.GenericLister
func GetterFromLister[T any, L interface {
	List(labels.Selector) ([]T, error)
}](inNamespace func(namespace string) L) PlacementDecisionGetter {
	if inNamespace == nil {
		return funcGetter[T](nil)
	}
	return GetterFromFunc(func(selector labels.Selector, namespace string) ([]T, error) {
		return inNamespace(namespace).List(selector)
	})
}

// GetterFromFunc returns a getter that calls list, such as the List method of a
// getter written for Open Cluster Management's tracker. T is *[PlacementDecision],
// which is passed through, or any type with its JSON, which is converted on
// every call. An item that has its clusters in some other field is an error.
func GetterFromFunc[T any](list func(selector labels.Selector, namespace string) ([]T, error)) PlacementDecisionGetter {
	return funcGetter[T](list)
}

type funcGetter[T any] func(labels.Selector, string) ([]T, error)

func (f funcGetter[T]) List(selector labels.Selector, namespace string) ([]*PlacementDecision, error) {
	if f == nil {
		return nil, errNoSource
	}
	items, err := f(selector, namespace)
	if err != nil {
		return nil, err
	}
	return convertAll(items)
}

// convertAll converts items to our type, and skips the nil ones.
func convertAll[T any](items []T) ([]*PlacementDecision, error) {
	if ours, ok := any(items).([]*PlacementDecision); ok {
		return ours, nil
	}
	decisions := make([]*PlacementDecision, 0, len(items))
	for i, item := range items {
		if !reflect.Indirect(reflect.ValueOf(item)).IsValid() {
			continue
		}
		d, err := convert(item)
		if err != nil {
			// Not wrapped: the fault is in no spec of the caller's, so it is not terminal.
			return nil, fmt.Errorf("item %d is %w: %s", i, errUnknownShape, err)
		}
		decisions = append(decisions, d)
	}
	return decisions, nil
}
