package instances

import (
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
)

// dispose decides on an object of the instance that the outcome does not want.
func (o outcome) dispose(obj reconcilekit.Object) children.Disposal {
	switch {
	case o.evaluation == nil:
		return children.Disposal{MayReturn: true}
	case len(o.nodes) == 0:
		return children.Disposal{Wait: "the definition has no resources, which is taken for a mistake"}
	}
	var maker *node // nil if it has left the graph
	if i := slices.IndexFunc(o.nodes, func(n node) bool { return n.id == obj.GetLabels()[NodeLabel] }); i >= 0 {
		maker = &o.nodes[i]
	}
	if slices.ContainsFunc(o.nodes, func(n node) bool { return n.refersTo(obj, maker) }) {
		return children.Disposal{Release: true}
	}
	// The template has become a reference, and what that names is not known.
	handedOver := maker != nil && maker.External && maker.hasKindOf(obj) && (maker.excluded || !maker.known)
	if maker != nil && !maker.known {
		return children.Disposal{MayReturn: true, Release: handedOver}
	}
	for _, n := range o.nodes {
		if n.err != nil && n.holds(obj, maker) {
			return children.Disposal{Wait: "it is kept until " + n.id + " is ready", Release: handedOver}
		}
	}
	return children.Disposal{Release: handedOver}
}

func (n node) hasKindOf(obj reconcilekit.Object) bool {
	return n.Kind.GroupKind() == identityOf(obj).kind
}

// refersTo reports whether the node is a reference that found obj. A selector does not count
// against a template that is still in use, or no collection that it matches could shrink.
func (n node) refersTo(obj reconcilekit.Object, maker *node) bool {
	if !n.External || n.Collection && maker != nil && !maker.External && !maker.excluded {
		return false
	}
	return slices.ContainsFunc(n.found, func(found *unstructured.Unstructured) bool { return identityOf(found) == identityOf(obj) })
}

// holds reports whether a node that is not ready may yet name obj, still use it, or be its replacement.
func (n node) holds(obj reconcilekit.Object, maker *node) bool {
	switch {
	case maker == nil, maker.External: // nothing tells what has taken its place
		return !n.known || !n.External || maker != nil && n.id == maker.id
	case n.upstream.Has(maker.id):
		return true
	case !n.known:
		return n.hasKindOf(obj) || n.id == maker.id
	case n.External:
		return false
	case n.id == maker.id:
		former, _ := strconv.Atoi(obj.GetLabels()[CollectionSizeLabel])
		return former <= len(n.want) || n.isNewerThan(obj) // a collection that only shrinks replaces nothing
	}
	return n.hasKindOf(obj) && n.isNewerThan(obj)
}

// isNewerThan reports whether one of the node's objects was made after obj, or is yet to be.
func (n node) isNewerThan(obj reconcilekit.Object) bool {
	return slices.ContainsFunc(n.found, func(found *unstructured.Unstructured) bool {
		return found == nil || found.GetCreationTimestamp().After(obj.GetCreationTimestamp().Time)
	})
}

// A docket remembers what a pass asked of its outcome, so that live reads can be asked the same.
type docket struct {
	outcome outcome
	asked   map[identity]reconcilekit.Object
}

func (d docket) dispose(obj reconcilekit.Object) children.Disposal {
	d.asked[identityOf(obj)] = obj
	return d.outcome.dispose(obj)
}

// upheldBy reports whether current lets go of the same objects, in the same way.
func (d docket) upheldBy(current outcome) bool {
	for _, obj := range d.asked {
		if first := d.outcome.dispose(obj); !first.MayReturn && first.Wait == "" && first != current.dispose(obj) {
			return false
		}
	}
	return true
}
