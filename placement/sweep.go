package placement

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/internal/limits"
)

type objectID struct {
	kind schema.GroupKind
	key  types.NamespacedName
}

func idOf(obj reconcilekit.Object) objectID {
	return objectID{obj.GetObjectKind().GroupVersionKind().GroupKind(), child.KeyOf(obj)}
}

// sweep returns the deletions that are due in each cluster, taken alone. Package children
// holds most pruning while any child lacks a write, so one cluster that is stuck would keep
// what has failed on those that are rolled back, and everything on those that have left.
func (s *scope) sweep(clusters []cluster, delivered children.Observed) (steps []reconcilekit.Step) {
	wantedBy, lists := make(map[objectID]string, len(clusters)), make(map[string][]children.Child, len(clusters))
	for i := range clusters {
		lists[clusters[i].name] = clusters[i].objects
		for _, c := range clusters[i].objects {
			wantedBy[idOf(c.Object)] = clusters[i].name
		}
	}
	has, untidy := map[string][]reconcilekit.Object{}, sets.New[string]()
	for _, obj := range delivered.Objects {
		name, isWanted := wantedBy[idOf(obj)]
		if !isWanted {
			name = obj.GetAnnotations()[ClusterAnnotation]
			untidy.Insert(name)
		}
		has[name] = append(has[name], obj)
	}
	for _, name := range sets.List(untidy.Delete("")) {
		alone, _ := children.Plan(s.owner.Object, lists[name], children.Observed{Objects: has[name], Now: s.now}, s.renderer.opts) // the whole list was valid
		if slices.ContainsFunc(alone.Steps, func(step reconcilekit.Step) bool { return wantedBy[idOf(step.Object)] != "" }) {
			continue // the replacements come first
		}
		for _, step := range alone.Steps {
			if step.Reason == children.ReasonPrune {
				step.Needs, step.Batch = nil, ""
				steps = append(steps, step)
			}
		}
	}
	return steps
}

// unswept returns those of d.sweep that d.delivery does not make, and that a pass has room for.
func (d decision) unswept() []reconcilekit.Step {
	made := sets.New[objectID]()
	if !d.wasRefused() {
		for _, step := range d.delivery.Steps {
			made.Insert(idOf(step.Object))
		}
	}
	left := slices.DeleteFunc(slices.Clone(d.sweep), func(step reconcilekit.Step) bool { return made.Has(idOf(step.Object)) })
	return left[:min(len(left), max(0, limits.CreatesPerPass-len(d.delivery.Steps)))]
}

// wasRefused reports whether a write of d.delivery failed, and with it most of its pruning.
func (d decision) wasRefused() bool {
	return slices.ContainsFunc(d.delivery.Children, func(c children.Status) bool {
		return c.Reason == children.ReasonWriteFailed || c.Reason == children.ReasonImmutable
	})
}
