package children

import (
	"context"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children/internal/kinds"
	"github.com/reconcilekit/reconcilekit/internal/child"
)

// All that lasts of --cascade=orphan is the lack of the owner references that it removed. So a list in which no
// child has one gets a marker: a ConfigMap beside the owner that does. It is no child, and is never read from a
// cache, so only the operators that need one need rights on ConfigMaps. The owner notes it before it is made,
// and until it is gone.

var markerKind = kinds.Named(kinds.ConfigMap.WithVersion("v1"))

func (s *scope) markerID() id {
	return id{kinds.ConfigMap, types.NamespacedName{Namespace: s.owner.Namespace, Name: "reconcilekit-" + s.label}}
}

func (s *scope) hasMarker(r record) bool {
	_, noted := r.notes[s.keyOf(s.markerID())]
	return noted
}

// The note of a marker that is known to exist, and of one that is being made or removed.
var markerMade, markerInDoubt = note{UID: someUID}, note{Sent: 1}

// doubtingMarker adds to the notes of an owner that has lost its own, if it may have had a marker.
func (s *scope) doubtingMarker(recovered notes, inv inventory) notes {
	for _, m := range inv {
		if m.tie > unowned && s.isExposed(m) && !s.opts.NoMarker {
			return notes{s.keyOf(s.markerID()): markerInDoubt}.with(recovered)
		}
	}
	return recovered
}

// isExposed reports whether m goes with its owner, and can have no reference to it.
func (s *scope) isExposed(m *member) bool {
	return !m.retained() && !s.canReference(m.id.key.Namespace)
}

// noteMarker has the marker in doubt from the start of a pass that makes or removes it until its end.
func (s *scope) noteMarker(needed bool, stored, grown, final record) (_, _ record) {
	key := s.keyOf(s.markerID())
	grown.notes, final.notes = maps.Clone(grown.notes), maps.Clone(final.notes)
	if needed {
		final.notes[key] = markerMade
	}
	if needed && !stored.notes[key].equal(markerMade) || s.hasMarker(grown) && !s.hasMarker(final) {
		grown.notes[key] = markerInDoubt
	}
	return grown, final
}

// needsMarker reports whether the finalizer would delete a child, and no child could tell it not to. One that is
// about to be created saves making a marker, unless it has been tried before and has never existed.
func (s *scope) needsMarker(list []*wanted, inv inventory, writes []write, remaining []leftover, stored record) bool {
	exposed := slices.ContainsFunc(list, func(w *wanted) bool { return !w.retain && !w.referenced }) ||
		slices.ContainsFunc(remaining, func(m leftover) bool { return s.isExposed(m.member) })
	stays := func(m leftover) bool { return s.opts.Partial && s.owner.Controls(m.object) }
	if !exposed || s.opts.NoMarker || slices.ContainsFunc(remaining, stays) {
		return false
	}
	exists := func(w *wanted) bool {
		return w.referenced && inv[w.id] != nil && inv[w.id].tie == ours && s.owner.Controls(inv[w.id].object)
	}
	comes := func(w write) bool {
		return w.wanted != nil && w.wanted.referenced && !s.hasMarker(stored) && (len(stored.places) == 0 || w.wanted.note.UID != "")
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
		exposed = exposed || s.isExposed(m)
	}
	if !exposed || s.opts.NoMarker {
		return nil
	}
	m, err := s.readMarker(ctx, live)
	if m != nil {
		inv[m.id] = m
	}
	if apierrors.IsForbidden(err) && !s.recordOf(s.owner.Object).notes[s.keyOf(s.markerID())].equal(markerMade) {
		return nil // an operator without the right has made none
	}
	return err
}

// isOurMarker is false of one that an earlier owner of this name left.
func (s *scope) isOurMarker(m *member) bool {
	return m.id == s.markerID() && textAt(m.content, "data", "uid") == string(s.owner.Ref.UID)
}

// withMarker adds the step, if one is needed, that makes or mends it before any child is written, or removes it after all.
func (s *scope) withMarker(ctx context.Context, live reconcilekit.Reader, d decision) (decision, error) {
	wanted := s.hasMarker(d.final)
	if !d.marked {
		return d, nil
	}
	m, err := s.readMarker(ctx, live)
	if apierrors.IsForbidden(err) {
		err = nil // the create reports the missing right, and holds up no child
	}
	if m != nil && metav1.GetControllerOfNoCopy(m.object) != nil && !s.owner.Controls(m.object) {
		m = nil // an earlier owner's, which the garbage collector is about to delete: the create fails until then
	}
	if err != nil || m == nil && !wanted || m != nil && wanted && s.isOurMarker(m) && s.owner.Controls(m.object) {
		return d, err
	}
	// If the owner has been deleted meanwhile, the marker is as the garbage collector left it.
	if _, err := s.readOwner(ctx, live, d); err != nil {
		return d, err
	}
	next := &write{id: s.markerID()}
	switch {
	case !wanted:
		next = deletion(m, "", "")
	case m == nil:
		obj := &unstructured.Unstructured{}
		obj.SetGroupVersionKind(markerKind.GroupVersionKind)
		obj.SetNamespace(s.owner.Namespace)
		obj.SetName(s.markerID().key.Name)
		next.Step = reconcilekit.Step{Verb: reconcilekit.Create, Object: markerKind.Object(s.asMarker(obj.Object))}
	default:
		next.Step = patchStep(markerKind, m.content, s.asMarker(m.content))
	}
	next.Reason, next.Message, next.Bookkeeping = ReasonRecord, "it tells whether the children are orphaned", true
	return d.withStep(next, !wanted), nil
}

func (s *scope) asMarker(content map[string]any) map[string]any {
	obj, ref := editable(content), s.owner.Ref
	ref.BlockOwnerDeletion = nil // which takes a right on the owner's finalizers
	child.Adopt(obj, ref)
	obj.Object["data"] = map[string]any{"owner": s.ownerID.text(), "uid": string(ref.UID)}
	return obj.Object
}
