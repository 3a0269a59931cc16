package rgd

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubernetes-sigs/kro/pkg/graph"
	"github.com/kubernetes-sigs/kro/pkg/graph/variable"
)

// Status leaves out only the fields whose expressions fail, although kro's runtime then returns none.
func (e evaluation) Status() (map[string]any, error) {
	status, err := e.wholeStatus()
	if err != nil {
		sound := slices.DeleteFunc(slices.Clone(e.inputs.built.Instance.Variables), func(field *variable.ResourceField) bool {
			_, err := e.inputs.statusOf(field)
			return err != nil
		})
		status, _ = e.inputs.statusOf(sound...) // err says what is wrong
	}
	return status, pending(err)
}

func (e evaluation) wholeStatus() (map[string]any, error) {
	rendered, err := e.instance.GetDesired()
	if err != nil || len(rendered) == 0 {
		return nil, err
	}
	status, _ := rendered[0].Object["status"].(map[string]any)
	return status, nil
}

// inputs are all that an evaluation has been given.
type inputs struct {
	built    *graph.Graph
	limits   graph.Config
	instance *unstructured.Unstructured
	observed map[string][]*unstructured.Unstructured
}

// statusOf repeats the evaluation, for a status that has only these fields.
func (in inputs) statusOf(fields ...*variable.ResourceField) (map[string]any, error) {
	built, node := *in.built, *in.built.Instance
	built.Instance, node.Variables = &node, fields
	e, err := start(&built, in.limits, in.instance)
	if err != nil {
		return nil, err
	}
	for _, id := range built.TopologicalOrder {
		// Each of these has been asked before, and its error reported.
		_, _ = e.Included(id)
		if objects, seen := in.observed[id]; seen {
			_, _ = e.Render(id)
			_ = e.Observe(id, objects)
		}
	}
	return e.wholeStatus()
}
