package rgd

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubernetes-sigs/kro/pkg/graph"
)

// Status leaves out only the fields whose expressions fail, although kro's runtime then returns none.
func (e evaluation) Status() (map[string]any, error) {
	status, err := e.wholeStatus()
	if err != nil {
		all := e.inputs.built.Instance
		one, sound := *all, *all
		sound.Variables = nil
		for i, field := range all.Variables {
			one.Variables = all.Variables[i : i+1]
			if _, err := e.inputs.statusOf(&one); err == nil {
				sound.Variables = append(sound.Variables, field)
			}
		}
		status, _ = e.inputs.statusOf(&sound) // err says what is wrong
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

// statusOf repeats the evaluation, with another node for the instance.
func (in inputs) statusOf(node *graph.Node) (map[string]any, error) {
	built := *in.built
	built.Instance = node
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
