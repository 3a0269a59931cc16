package instances

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
)

// A node is how far one resource of the graph has come.
type node struct {
	Resource

	id       string
	upstream sets.Set[string] // the nodes that it depends on, at any remove
	excluded bool
	// known says that want is all that the node stands for or, if it is external, that it was looked up.
	known bool
	want  []children.Child
	// found are its objects in the cluster. A wanted one that is missing is nil.
	found []*unstructured.Unstructured
	// last are the objects that its dependents come after: its own or, with none, those that it comes after.
	last []reconcilekit.Object
	// err is nil if the node is ready or excluded.
	err error
}

// A walker takes one evaluation through a graph. It writes nothing.
type walker struct {
	graph      Graph
	evaluation Evaluation
	source     source
	namespace  string // the instance's
	labels     labels.Set
}

// walk goes on past a node that waits or fails, to those that do not depend on it.
func (w walker) walk(ctx context.Context) (nodes []node) {
	earlier := map[string]node{}
	for _, id := range w.graph.TopologicalOrder() {
		n := w.visit(ctx, id, earlier)
		earlier[id], nodes = n, append(nodes, n)
	}
	return nodes
}

func (w walker) visit(ctx context.Context, id string, earlier map[string]node) node {
	resource := w.graph.Resource(id)
	n := node{Resource: resource, id: id, upstream: sets.New(w.graph.Dependencies(id)...)}
	for _, dependency := range w.graph.Dependencies(id) {
		maps.Copy(n.upstream, earlier[dependency].upstream)
	}
	after, blocked := prerequisites(w.graph.Dependencies(id), earlier)
	included, err := w.evaluation.Included(id)
	var objects []*unstructured.Unstructured
	switch {
	case err == nil && !included:
		n.excluded, n.known = true, true
		return n
	case blocked != nil:
		err = blocked
	case err == nil:
		objects, err = w.render(id, resource)
	}
	if n.last = after; err != nil {
		n.err = err
		return n
	}
	if resource.External {
		n.found, n.err = w.source.external(ctx, resource, objects[0])
		n.known = n.err == nil || errors.Is(n.err, reconcilekit.ErrNotYet)
	} else {
		n.want, n.found, n.err = w.manage(ctx, resource, objects, after)
		n.known = len(n.want) == len(objects)
	}
	if len(n.want) > 0 {
		n.last = make([]reconcilekit.Object, len(n.want))
		for i, c := range n.want {
			n.last[i] = c.Object
		}
	}
	if n.err == nil {
		n.err = w.evaluation.Observe(id, n.found)
	}
	return n
}

// prerequisites returns the objects that a node comes after, or else what it waits for.
func prerequisites(dependencies []string, earlier map[string]node) (after []reconcilekit.Object, _ error) {
	listed := map[reconcilekit.Object]bool{}
	for _, id := range dependencies {
		if earlier[id].err != nil {
			return nil, wait("it waits for " + id)
		}
		for _, obj := range earlier[id].last {
			if !listed[obj] {
				listed[obj], after = true, append(after, obj)
			}
		}
	}
	return after, nil
}

// render returns copies that have their namespaces and, unless they are external, their labels.
func (w walker) render(id string, resource Resource) ([]*unstructured.Unstructured, error) {
	rendered, err := w.evaluation.Render(id)
	if err != nil {
		return nil, err
	}
	if len(rendered) != 1 && (resource.External || !resource.Collection) {
		return nil, fmt.Errorf("it renders as %d objects, and must be one", len(rendered))
	}
	objects := make([]*unstructured.Unstructured, len(rendered))
	for i := range rendered {
		// Through JSON, since DeepCopy panics on a value such as an unsigned integer.
		obj, err := reconcilekit.Convert[unstructured.Unstructured](rendered[i])
		if err == nil {
			err = w.place(obj, resource)
		}
		if err == nil && !resource.External {
			err = labelObject(obj, nodeLabels(w.labels, id, resource, i, len(rendered)))
		}
		if err != nil {
			return nil, err
		}
		objects[i] = obj
	}
	return objects, nil
}

func (w walker) place(obj *unstructured.Unstructured, resource Resource) error {
	selects := resource.External && resource.Collection // with no namespace, in all of them
	switch {
	case !selects && obj.GetName() == "":
		return errors.New("metadata.name is empty")
	case !resource.Namespaced:
		obj.SetNamespace("")
	case selects || obj.GetNamespace() != "":
	case w.namespace == "":
		return errors.New("metadata.namespace is empty, and the instance has none to give")
	default:
		obj.SetNamespace(w.namespace)
	}
	return nil
}

// manage returns the children for a node's objects, and those objects as they were found.
func (w walker) manage(ctx context.Context, resource Resource, objects []*unstructured.Unstructured, after []reconcilekit.Object,
) (want []children.Child, found []*unstructured.Unstructured, missing error) {
	stored, err := w.source.children(ctx, resource.Kind)
	if err != nil {
		return nil, nil, err
	}
	found = make([]*unstructured.Unstructured, len(objects))
	for i, obj := range objects {
		if found[i] = stored[identityOf(obj).key]; found[i] == nil && missing == nil {
			missing = absent(obj)
		}
		want = append(want, children.Child{Object: obj, After: after, Health: asEvaluated(found[i]), Retention: children.Delete})
	}
	return want, found, missing
}

// asEvaluated calls a child healthy if it is the one that expressions saw. So nothing is
// written from the values that a dependency had before its last change.
func asEvaluated(seen *unstructured.Unstructured) func(reconcilekit.Object) (children.Health, string) {
	var version string
	if seen != nil {
		version = versionOf(seen)
	}
	return func(live reconcilekit.Object) (children.Health, string) {
		if versionOf(live) != version {
			return children.Progressing, "it has just changed"
		}
		return children.Healthy, ""
	}
}

// versionOf prefers the generation, or a status that keeps changing would hold up its dependents.
func versionOf(obj reconcilekit.Object) string {
	if obj.GetGeneration() > 0 {
		return fmt.Sprint(obj.GetUID(), " generation ", obj.GetGeneration())
	}
	return fmt.Sprint(obj.GetUID(), " ", obj.GetResourceVersion())
}
