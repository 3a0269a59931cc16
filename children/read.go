package children

import (
	"context"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/nilcheck"
	"github.com/reconcilekit/reconcilekit/internal/pass"
)

// Observe lists through r the children that an owner has, wanted or not, for [Plan]. It
// is for a caller whose list depends on how they are doing. It looks where want, the owner's
// annotation and an earlier owner's marker say, and leaves out strangers' objects, which only [Sync] finds.
func Observe(ctx context.Context, r reconcilekit.Reader, owner reconcilekit.Object, want []Child, opts Options) (Observed, error) {
	seen := Observed{Now: pass.Now(opts.Clock)}
	s, list, err := prepare(owner, want, opts, seen.Now)
	if err != nil {
		return seen, err
	}
	if nilcheck.IsNil(r) {
		return seen, invalid(field.Required(field.NewPath("reader"), "got nil"))
	}
	where, err := s.placesToSearch(ctx, r, s.recordOf(owner))
	if err != nil {
		return seen, err
	}
	v, err := s.observe(ctx, r, r, list, where, nil)
	if err != nil {
		return seen, err
	}
	if s.terminating() {
		if err := s.findMarker(ctx, r, owner, v.inventory); err != nil {
			return seen, err
		}
	}
	if len(v.denied) > 0 {
		return seen, v.unread
	}
	for _, named := range slices.SortedFunc(maps.Keys(v.inventory), id.compare) {
		if m := v.inventory[named]; m.tie == ours || m.tie == returned || s.isOurMarker(m) {
			if kind := m.object.GetObjectKind(); kind.GroupVersionKind().Empty() { // as in a typed list
				kind.SetGroupVersionKind(m.kind.GroupVersionKind)
			}
			seen.Objects = append(seen.Objects, m.object)
		}
	}
	return seen, nil
}

// placesToSearch returns the places of a record, and those of a marker that [Sync] may add to it. A caller
// that built its list without the children there would have them pruned.
func (s *scope) placesToSearch(ctx context.Context, r reconcilekit.Reader, stored record) (places, error) {
	if s.terminating() || len(stored.places) > 0 && (!s.hasMarker(stored) || s.hasMadeMarker(stored)) {
		return stored.places, nil
	}
	marker, err := s.readMarker(ctx, r)
	if err != nil && !apierrors.IsForbidden(err) {
		return nil, err
	}
	if marker != nil {
		stored = stored.with(record{places: s.placesIn(textAt(marker.content, "data", "places"))})
	}
	return stored.places, nil
}
