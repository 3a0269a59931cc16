package placement

import (
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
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
