package standin

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit/reconciletest/internal/apiserver"
)

// ownerState is what an owner reference leads to.
type ownerState int

const (
	present ownerState = iota
	gone
	waiting   // deleted in the foreground
	orphaning // deleted, but its dependents are to stay
)

func (s *step) collectGarbage() {
	var deleted []apiserver.Object
	held := map[types.UID]bool{}
	for _, kind := range s.server.StoredKinds() {
		for _, obj := range s.server.All(kind, apiserver.Latest) {
			if terminating(obj) {
				deleted = append(deleted, obj)
			}
			s.followOwners(obj, held)
		}
	}
	for _, obj := range deleted {
		for _, finalizer := range []string{metav1.FinalizerDeleteDependents, metav1.FinalizerOrphanDependents} {
			if !held[obj.GetUID()] && slices.Contains(obj.GetFinalizers(), finalizer) {
				s.removeFinalizer(obj, finalizer)
			}
		}
	}
}

// followOwners deletes or releases obj as its owners' states require, and notes
// in held the owners whose deletion waits for it.
func (s *step) followOwners(obj apiserver.Object, held map[types.UID]bool) {
	refs := obj.GetOwnerReferences()
	var kept []metav1.OwnerReference
	var opts apiserver.DeleteOptions
	orphaned := false
	for _, ref := range refs {
		switch s.stateOf(ref, obj.GetNamespace()) {
		case present:
			kept = append(kept, ref)
		case waiting:
			opts.Propagation = metav1.DeletePropagationForeground
			held[ref.UID] = held[ref.UID] || ref.BlockOwnerDeletion != nil && *ref.BlockOwnerDeletion
		case orphaning:
			orphaned, held[ref.UID] = true, true
		case gone:
		}
	}
	switch {
	case len(kept) == len(refs):
	case len(kept) > 0 || orphaned:
		edit(s, apiserver.Patch, obj, func(obj apiserver.Object) { obj.SetOwnerReferences(kept) })
	case !terminating(obj):
		s.delete(obj, opts)
	}
}

func (s *step) stateOf(ref metav1.OwnerReference, namespace string) ownerState {
	kind := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind()
	owner := s.lookup(kind, namespace, ref.Name)
	if owner == nil {
		owner = s.lookup(kind, "", ref.Name)
	}
	switch {
	case owner == nil && !s.server.Resolvable(kind, namespace):
		return present
	case owner == nil || owner.GetUID() != ref.UID:
		return gone
	case !terminating(owner):
		return present
	case slices.Contains(owner.GetFinalizers(), metav1.FinalizerOrphanDependents):
		return orphaning
	case slices.Contains(owner.GetFinalizers(), metav1.FinalizerDeleteDependents):
		return waiting
	}
	return present
}

func (s *step) removeFinalizer(obj apiserver.Object, finalizer string) {
	edit(s, apiserver.Patch, obj, func(obj apiserver.Object) {
		rest := slices.DeleteFunc(obj.GetFinalizers(), func(name string) bool { return name == finalizer })
		obj.SetFinalizers(append([]string(nil), rest...)) // nil if empty, as the wire has it
	})
}
