package children

import (
	"context"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children/internal/kinds"
)

// All that lasts of --cascade=orphan is the lack of the owner references that it removed. So a list with a child that
// can have none gets a marker: a ConfigMap beside the owner that does. It is no child, and is never read from a
// cache, so only the operators that need one need rights on ConfigMaps. The owner notes it before it is made,
// and until it is gone. No child that needs it is made or taken over before it is written.
//
// The marker has a finalizer, which is why no child can do its job. Whatever has none goes with a foreground
// deletion or with its namespace, whether or not the children were orphaned first.

const markerFinalizer = "reconcilekit.io/marker"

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

func (s *scope) hasMadeMarker(r record) bool { return r.notes[s.keyOf(s.markerID())].equal(markerMade) }

// mayHaveMarker does not rely on the notes, which the owner may have lost. A marker can outlast the child that it was made for.
func (s *scope) mayHaveMarker(owner metav1.Object, r record, inv inventory) bool {
	for _, m := range inv {
		if m.tie > unowned && s.isExposed(m) {
			return true
		}
	}
	elsewhere := s.owner.Namespace != "" && len(r.places) == 0 && owner.GetAnnotations()[recordAnnotation(s.opts)] != noPlaces
	return s.hasMarker(r) || r.finalizer && (elsewhere || len(s.exposedPlaces(r)) > 0)
}

// isExposed reports whether m goes with its owner, and can have no reference to it.
func (s *scope) isExposed(m *member) bool {
	return !m.retained() && !s.canReference(m.id.key.Namespace)
}

// exposedPlaces returns those of r in which a child can have no reference.
func (s *scope) exposedPlaces(r record) places {
	exposed := places{}
	for kind, at := range r.places {
		for _, namespace := range at.namespaces {
			if !s.canReference(namespace) {
				exposed.add(kind.WithVersion(at.version), namespace)
			}
		}
	}
	return exposed
}

// noteMarker has the marker in doubt from the start of a pass that makes or removes it until its end.
// The owner keeps its finalizer for as long, to take off the marker's.
func (s *scope) noteMarker(needed bool, known, grown, final record) (_, _ record) {
	key := s.keyOf(s.markerID())
	grown.notes, final.notes = maps.Clone(grown.notes), maps.Clone(final.notes)
	if needed {
		final.notes[key] = markerMade
	}
	switch {
	case s.hasMarker(final) && s.hasMadeMarker(known):
		grown.notes[key] = markerMade // though the children's notes may have left no room for it
	case needed || s.hasMarker(known):
		grown.notes[key] = markerInDoubt
	}
	grown.finalizer, final.finalizer = grown.finalizer || s.hasMarker(grown), final.finalizer || s.hasMarker(final)
	return grown, final
}

// needsMarker reports whether only the finalizer would delete some child. The spared are those that may return to the list.
func (s *scope) needsMarker(list []*wanted, remaining []leftover, spared []*member) bool {
	return slices.ContainsFunc(list, func(w *wanted) bool { return !w.retain && !w.referenced }) ||
		slices.ContainsFunc(remaining, func(m leftover) bool { return s.isExposed(m.member) }) || slices.ContainsFunc(spared, s.isExposed)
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

// findMarker adds it to what is seen of a deleted owner, unless a child can tell as much.
func (s *scope) findMarker(ctx context.Context, live reconcilekit.Reader, owner metav1.Object, inv inventory) error {
	for _, m := range inv {
		if s.owner.Controls(m.object) {
			return nil
		}
	}
	stored := s.recordOf(owner)
	if !s.mayHaveMarker(owner, stored, inv) {
		return nil
	}
	m, err := s.readMarker(ctx, live)
	if m != nil {
		inv[m.id] = m
	}
	if apierrors.IsForbidden(err) && !s.hasMadeMarker(stored) && !slices.ContainsFunc(unwanted(inv, nil), s.isExposed) {
		return nil // an operator without the right has made none, nor any child that needs one
	}
	return err
}

// isOurMarker is false of one that an earlier owner of this name left.
func (s *scope) isOurMarker(m *member) bool {
	return m.id == s.markerID() && textAt(m.content, "data", "uid") == string(s.owner.Ref.UID)
}
