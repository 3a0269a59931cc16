package instances

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilekit/reconcilekit/rgdconditions"
)

// A Graph is a compiled definition that can be evaluated. It must be safe for concurrent use.
type Graph interface {
	rgdconditions.Graph
	// Resource describes a node of TopologicalOrder.
	Resource(id string) Resource
	// Evaluate starts an evaluation for an instance, which it may keep.
	Evaluate(instance *unstructured.Unstructured) (Evaluation, error)
}

// A Resource is what is known of a node before it is evaluated.
type Resource struct {
	// Kind is that of the node's objects, and Namespaced says whether they have namespaces.
	Kind       schema.GroupVersionKind
	Namespaced bool
	// External says that the objects are only read.
	External bool
	// Collection says that there can be any number of them, by forEach or by a selector.
	Collection bool
}

// An Evaluation works out a graph's expressions for one instance, from the objects that it
// is shown. Nodes are taken in topological order, and by one goroutine.
//
// An error that wraps [reconcilekit.ErrNotYet] says that a value is not there yet. Any other
// is a failed expression. Both go into the instance's status.
type Evaluation interface {
	// Included reports whether the node's includeWhen holds, and that of all it depends on.
	Included(id string) (bool, error)
	// Render returns the node's objects. It is called once its dependencies are ready. For
	// an external node it returns one, with metadata.name or else metadata.selector.
	Render(id string) ([]*unstructured.Unstructured, error)
	// Observe is given the node's objects once they all exist, and may keep them. It returns
	// nil if its readyWhen holds.
	Observe(id string, objects []*unstructured.Unstructured) error
	// Status returns the fields of the instance's status that have a value so far, beside an
	// error too. Any other is removed.
	Status() (map[string]any, error)
	// Conditions returns those that the definition declares, given the built-in ones. Beside
	// an error, it returns those that could be evaluated.
	Conditions(builtIn []metav1.Condition) ([]metav1.Condition, error)
}
