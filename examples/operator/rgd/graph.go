package rgd

import (
	"errors"
	"fmt"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	kro "github.com/kubernetes-sigs/kro/api/v1alpha1"
	"github.com/kubernetes-sigs/kro/pkg/graph"
	"github.com/kubernetes-sigs/kro/pkg/runtime"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/rgdconditions/instances"
)

// kroGraph is an [instances.Graph] over kro's graph.
type kroGraph struct {
	built  *graph.Graph
	limits graph.Config
	crd    *unstructured.Unstructured
}

func (g *kroGraph) TopologicalOrder() []string      { return g.built.TopologicalOrder }
func (g *kroGraph) Dependencies(id string) []string { return g.built.Nodes[id].Meta.Dependencies }
func (g *kroGraph) CRD() *unstructured.Unstructured { return g.crd }

func (g *kroGraph) Resource(id string) instances.Resource {
	node := g.built.Nodes[id]
	return instances.Resource{
		Kind:       node.Template.GroupVersionKind(),
		Namespaced: node.Meta.Namespaced,
		External:   node.Meta.Type == graph.NodeTypeExternal || node.Meta.Type == graph.NodeTypeExternalCollection,
		Collection: node.Meta.Type == graph.NodeTypeCollection || node.Meta.Type == graph.NodeTypeExternalCollection,
	}
}

func (g *kroGraph) Evaluate(instance *unstructured.Unstructured) (instances.Evaluation, error) {
	return start(g.built, g.limits, instance)
}

func start(built *graph.Graph, limits graph.Config, instance *unstructured.Unstructured) (evaluation, error) {
	started, err := runtime.FromGraph(built, limits, runtime.WithInstance(instance))
	if err != nil {
		return evaluation{}, err
	}
	e := evaluation{started.Instance(), map[string]*runtime.Node{}, inputs{built, limits, instance, map[string][]*unstructured.Unstructured{}}}
	for _, node := range started.Nodes() {
		e.nodes[node.Spec.Meta.ID] = node
	}
	return e, nil
}

// evaluation is an [instances.Evaluation] over kro's runtime.
type evaluation struct {
	instance *runtime.Node
	nodes    map[string]*runtime.Node
	inputs   inputs
}

func (e evaluation) Included(id string) (bool, error) {
	ignored, err := e.nodes[id].IsIgnored()
	return !ignored, pending(err)
}

func (e evaluation) Render(id string) ([]*unstructured.Unstructured, error) {
	objects, err := e.nodes[id].GetDesired()
	return objects, pending(err)
}

func (e evaluation) Observe(id string, objects []*unstructured.Unstructured) error {
	e.inputs.observed[id] = objects
	e.nodes[id].SetObserved(objects)
	return pending(e.nodes[id].CheckReadiness())
}

func (e evaluation) Conditions(builtIn []metav1.Condition) (declared []metav1.Condition, _ error) {
	if !e.instance.HasConditions() {
		return nil, nil
	}
	var given []kro.Condition
	for _, c := range builtIn {
		given = append(given, kro.Condition{Type: kro.ConditionType(c.Type), Status: c.Status, Reason: &c.Reason, Message: &c.Message})
	}
	found, incomplete, err := e.instance.EvaluateConditions(logr.Discard(), given)
	for _, c := range found {
		declared = append(declared, metav1.Condition{Type: c.ConditionType, Status: metav1.ConditionStatus(c.Status), Reason: c.Reason, Message: c.Message})
	}
	if err == nil && incomplete {
		err = fmt.Errorf("a condition has no value: %w", reconcilekit.ErrNotYet)
	}
	return declared, err
}

// pending tells kro's waits from its failures.
func pending(err error) error {
	if runtime.IsDataPending(err) || errors.Is(err, runtime.ErrWaitingForReadiness) {
		return fmt.Errorf("%w: %w", reconcilekit.ErrNotYet, err)
	}
	return err
}
