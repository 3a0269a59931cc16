package main

import (
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit/placement"
)

// List makes the input a [placement.PlacementDecisionGetter].
func (in *input) List(selector labels.Selector, namespace string) (matching []*placement.PlacementDecision, _ error) {
	kind := placement.GroupVersion.WithKind("PlacementDecision").GroupKind()
	for _, decision := range lookUp[placement.PlacementDecision](in, kind, namespace) {
		if selector.Matches(labels.Set(decision.Labels)) {
			matching = append(matching, &decision)
		}
	}
	return matching, nil
}

func (p *previewer) placement(m *manifest) (view, error) {
	// The spec is for a scheduler. What that chose is in the PlacementDecisions.
	chosen, err := decode[placement.Placement](m)
	if err != nil {
		return view{}, err
	}
	tracker, err := placement.NewTracker(types.NamespacedName{Namespace: chosen.Namespace, Name: chosen.Name}, p.input, placement.Options{})
	if err == nil {
		err = tracker.Refresh()
	}
	if err != nil {
		return view{}, err
	}
	v := view{header: []string{"INDEX", "GROUP", "CLUSTERS"}}
	groups, listed := tracker.ExistingClusterGroupsBesides(), []any{}
	for _, key := range groups.GetOrderedGroupKeys() {
		clusters := sets.List(groups[key])
		v.rows = append(v.rows, []string{strconv.Itoa(int(key.GroupIndex)), key.GroupName, strings.Join(clusters, ", ")})
		listed = append(listed, map[string]any{"decisionGroupIndex": key.GroupIndex, "decisionGroupName": key.GroupName, "clusters": clusters})
	}
	if len(groups) == 0 {
		v.remarks = append(v.remarks, "No PlacementDecision in the input belongs to it, and the preview schedules nothing.")
	}
	v.objects = append(v.objects, statusOnly(m, "decisionGroups", listed))
	return v, nil
}

// statusOnly is the rendering of a kind that makes no children.
func statusOnly[T any](m *manifest, name string, value T) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{Object: map[string]any{"status": map[string]any{name: value}}}
	obj.SetGroupVersionKind(m.GroupVersionKind())
	obj.SetNamespace(m.Namespace)
	obj.SetName(m.Name)
	return obj
}
