package children

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children/internal/kinds"
	"github.com/reconcilekit/reconcilekit/internal/child"
)

// All that lasts of --cascade=orphan is the lack of the owner references that it removed. So a list in which no
// child has one gets a marker: a ConfigMap beside the owner that does. It is no child, and is never read from a
// cache, so only the operators that need one need rights on ConfigMaps. The owner's notes say that it was made.

var markerKind = kinds.Named(kinds.ConfigMap.WithVersion("v1"))

func (s *scope) markerID() id {
	return id{kinds.ConfigMap, types.NamespacedName{Namespace: s.owner.Namespace, Name: "reconcilekit-" + s.label}}
}

func (s *scope) hasMarker(r record) bool {
	_, noted := r.notes[s.keyOf(s.markerID())]
	return noted
}

// needsMarker reports whether the finalizer would delete a child, and no child could tell it not to. One that is
// about to be created will do, unless it has been tried before and has never existed.
func (s *scope) needsMarker(list []*wanted, inv inventory, writes []write, remaining []leftover, first bool) bool {
	exposed := slices.ContainsFunc(list, func(w *wanted) bool { return !w.retain && !w.referenced }) ||
		slices.ContainsFunc(remaining, func(m leftover) bool { return !m.retained() && !s.canReference(m.id.key.Namespace) })
	if !exposed || s.opts.NoMarker {
		return false
	}
	exists := func(w *wanted) bool {
		return w.referenced && inv[w.id] != nil && inv[w.id].tie == ours && s.owner.Controls(inv[w.id].object)
	}
	comes := func(w write) bool {
		return w.wanted != nil && w.wanted.referenced && (first || w.wanted.note.UID != "")
	}
	return !slices.ContainsFunc(list, exists) && !slices.ContainsFunc(writes, comes)
}

// readMarker returns nil if there is none.
func (s *scope) readMarker(ctx context.Context, live reconcilekit.Reader) (*member, error) {
	obj := markerKind.New()
	switch err := live.Get(ctx, s.markerID().key, obj); {
	case apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("reading %s, which tells whether the children are orphaned: %w", s.markerID(), err)
	}
	return s.newMember(obj, markerKind)
}

// findMarker adds it to what is seen of a deleted owner, if a child's fate depends on it. The owner may have lost its notes.
func (s *scope) findMarker(ctx context.Context, live reconcilekit.Reader, inv inventory) error {
	var exposed bool
	for _, m := range inv {
		if s.owner.Controls(m.object) {
			return nil
		}
		exposed = exposed || !m.retained() && !s.canReference(m.id.key.Namespace)
	}
	if !exposed || s.opts.NoMarker {
		return nil
	}
	m, err := s.readMarker(ctx, live)
	if m != nil {
		inv[m.id] = m
	}
	if apierrors.IsForbidden(err) && !s.hasMarker(s.recordOf(s.owner.Object)) {
		return nil // it is read before it is created
	}
	return err
}

// isOurMarker is false of one that an earlier owner of this name left.
func (s *scope) isOurMarker(m *member) bool {
	return m.id == s.markerID() && textAt(m.content, "data", "uid") == string(s.owner.Ref.UID)
}

// keepMarker makes, mends or removes it, before the pass writes anything else.
func (s *scope) keepMarker(ctx context.Context, c reconcilekit.Writer, live reconcilekit.Reader, d decision, stored record) error {
	wanted := s.hasMarker(d.final)
	if s.terminating() || !wanted && !s.hasMarker(stored) {
		return nil
	}
	m, err := s.readMarker(ctx, live)
	if err != nil || m == nil && !wanted || m != nil && wanted && s.isOurMarker(m) && s.owner.Controls(m.object) {
		return err
	}
	// If the owner has been deleted meanwhile, the marker is as the garbage collector left it.
	if _, err := s.readOwner(ctx, live, d); err != nil {
		return err
	}
	switch {
	case !wanted:
		err = child.IgnoreNotFound(c.Delete(ctx, m.object))
	case m == nil:
		obj := &unstructured.Unstructured{}
		obj.SetGroupVersionKind(markerKind.GroupVersionKind)
		obj.SetNamespace(s.owner.Namespace)
		obj.SetName(s.markerID().key.Name)
		err = c.Create(ctx, markerKind.Object(s.asMarker(obj.Object)))
	default:
		step := patchStep(markerKind, m.content, s.asMarker(m.content))
		err = c.Patch(ctx, step.Object, step.PatchType, step.Patch)
	}
	if err != nil {
		return fmt.Errorf("writing %s, which tells whether the children are orphaned: %w", s.markerID(), err)
	}
	return nil
}

func (s *scope) asMarker(content map[string]any) map[string]any {
	obj, ref := editable(content), s.owner.Ref
	ref.BlockOwnerDeletion = nil // which takes a right on the owner's finalizers
	child.Adopt(obj, ref)
	obj.Object["data"] = map[string]any{"owner": s.ownerID.text(), "uid": string(ref.UID)}
	return obj.Object
}
