package placement

import (
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/internal/child"
)

// observe reads the store first, so that no object is older than the record that tells
// of it. isLive says that r is the API server.
func (s *scope) observe(ctx context.Context, r reconcilekit.Reader, isLive bool) (seen Observed, err error) {
	if seen.Objects, err = s.readStore(ctx, r, isLive); err != nil {
		return Observed{}, err
	}
	if seen.Decisions, err = s.readDecisions(ctx, r); err != nil {
		return Observed{}, fmt.Errorf("listing the decisions of Placement %s: %w", s.Placement, err)
	}
	chosen := listedBy(seen.Decisions)
	if len(chosen) > maxClusters {
		return Observed{}, invalid(field.TooMany(field.NewPath("placement"), len(chosen), maxClusters))
	}
	var want []children.Child
	for _, name := range sets.List(chosen) {
		want = append(want, s.renderer.render(name, s.revision, s.Template.data).children...)
	}
	delivered, err := children.Observe(ctx, r, s.owner.Object, want, s.renderer.opts)
	seen.Objects = append(seen.Objects, delivered.Objects...)
	return seen, err
}

func (s *scope) readDecisions(ctx context.Context, r reconcilekit.Reader) ([]*PlacementDecision, error) {
	getter := GetterFromReader(r)
	if s.opts.Getter != nil {
		if getter = s.opts.Getter(r); getter == nil {
			return nil, errNoSource
		}
	}
	getter = getter.WithContext(ctx)
	getter.scheme = s.opts.Scheme
	return getter.List(labels.SelectorFromSet(labels.Set{PlacementLabel: s.Placement.Name}), s.Placement.Namespace)
}

func (s *scope) readStore(ctx context.Context, r reconcilekit.Reader, isLive bool) (objects []reconcilekit.Object, _ error) {
	var configMaps corev1.ConfigMapList
	if err := r.List(ctx, s.owner.Namespace, s.selector(), &configMaps); err != nil {
		return nil, fmt.Errorf("listing the delivery's ConfigMap: %w", err)
	}
	var revisions appsv1.ControllerRevisionList
	if err := r.List(ctx, s.owner.Namespace, s.selector(), &revisions); err != nil {
		return nil, fmt.Errorf("listing the delivery's ControllerRevisions: %w", err)
	}
	for i := range configMaps.Items {
		objects = append(objects, &configMaps.Items[i])
	}
	for i := range revisions.Items {
		objects = append(objects, &revisions.Items[i])
	}
	if !isLive {
		return objects, nil
	}
	// No such list shows a stranger's object, or one of ours that has lost its label.
	get := func(name string, into reconcilekit.Object) error {
		if slices.ContainsFunc(objects, func(obj reconcilekit.Object) bool { return obj.GetName() == name }) {
			return nil
		}
		err := r.Get(ctx, types.NamespacedName{Namespace: s.owner.Namespace, Name: name}, into)
		if err == nil {
			objects = append(objects, into)
		} else if err = child.IgnoreNotFound(err); err != nil {
			return fmt.Errorf("reading %s: %w", name, err)
		}
		return nil
	}
	if err := get(s.nameOf(""), &corev1.ConfigMap{}); err != nil {
		return nil, err
	}
	st, _ := s.sortOut(objects)
	if st.text == nil || !s.agrees(st) {
		strays, err := s.readStrays(ctx, r)
		if err != nil {
			return nil, err
		}
		objects = append(objects, strays...)
		st, _ = s.sortOut(objects)
	}
	for _, rev := range s.unkept(st, st.record) {
		for st.revisions[rev] == nil {
			seen := len(objects)
			if err := get(s.freeName(st, rev), &appsv1.ControllerRevision{}); err != nil {
				return nil, err
			}
			if len(objects) == seen {
				break
			}
			st, _ = s.sortOut(objects)
		}
	}
	return objects, nil
}

// readStrays returns the revisions of ours that have lost their label. Nothing says what name a copy has.
func (s *scope) readStrays(ctx context.Context, r reconcilekit.Reader) (strays []reconcilekit.Object, _ error) {
	others, err := labels.Parse(DeliveryLabel + "!=" + s.id)
	var revisions appsv1.ControllerRevisionList
	if err == nil {
		err = r.List(ctx, s.owner.Namespace, others, &revisions)
	}
	if err != nil {
		return nil, fmt.Errorf("listing ControllerRevisions: %w", err)
	}
	for i := range revisions.Items {
		if obj := &revisions.Items[i]; s.mayUse(obj) && strings.HasPrefix(obj.Name, s.nameOf("")+"-") {
			strays = append(strays, obj)
		}
	}
	return strays, nil
}

var managedClusterKind = schema.GroupVersionKind{Group: GroupVersion.Group, Version: "v1", Kind: "ManagedCluster"}

// managedCluster has what tells whether the hub hears from a ManagedCluster.
type managedCluster struct {
	Metadata struct {
		Name    string       `json:"name"`
		Deleted *metav1.Time `json:"deletionTimestamp"`
	} `json:"metadata"`
	Spec struct {
		Taints []taint `json:"taints"`
	} `json:"spec"`
	Status struct {
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

type taint struct {
	Key string `json:"key"`
}

// isOfOutage picks the taints that the scheduler goes by. They outlast the outage for a while.
func (t taint) isOfOutage() bool {
	return t.Key == GroupVersion.Group+"/unreachable" || t.Key == GroupVersion.Group+"/unavailable"
}

// readUnreachable names the ManagedClusters that are not available. The status of their
// ManifestWorks is as old as the last contact. A hub that has no such kind leaves
// silence to the progress deadline.
//
// The scheduler also drops a cluster that has no status, as after a restore of the hub. So one
// of the unlisted is unreachable unless it is known to be available, or is being deleted. It also is while
// it is tainted for an outage, or is one of stillDropped. One that has no ManagedCluster has left, unless
// it is awaited: those are also returned as unregistered.
func (s *scope) readUnreachable(ctx context.Context, r reconcilekit.Reader, unlisted, stillDropped, awaited sets.Set[string]) (names []string, unregistered sets.Set[string], _ error) {
	items, err := listKind(ctx, r, s.opts.Scheme, managedClusterKind, "", labels.Everything())
	if meta.IsNoMatchError(err) || apierrors.IsNotFound(err) {
		return nil, nil, nil
	} else if err != nil {
		return nil, nil, fmt.Errorf("listing ManagedClusters: %w", err)
	}
	unregistered = awaited.Clone()
	for _, item := range items {
		c, err := reconcilekit.Convert[managedCluster](item)
		if err != nil {
			return nil, nil, fmt.Errorf("reading a ManagedCluster: %s", err.Error()) // not terminal: it is in no spec of the caller's
		}
		unregistered.Delete(c.Metadata.Name)
		isKeptOut := unlisted.Has(c.Metadata.Name) && (stillDropped.Has(c.Metadata.Name) || slices.ContainsFunc(c.Spec.Taints, taint.isOfOutage))
		switch available := meta.FindStatusCondition(c.Status.Conditions, "ManagedClusterConditionAvailable"); {
		case available != nil && available.Status == metav1.ConditionTrue && !isKeptOut:
		case unlisted.Has(c.Metadata.Name) && c.Metadata.Deleted == nil, !unlisted.Has(c.Metadata.Name) && available != nil:
			names = append(names, c.Metadata.Name)
		}
	}
	return append(names, sets.List(unregistered.Intersection(unlisted))...), unregistered, nil
}
