package children

import (
	"cmp"
	"context"
	"fmt"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/pass"
)

// An earlier owner's marker may be all that leads to its children. So it is neither taken over nor
// released until the new owner of that name has their places, and can prune them by the usual rules.

// findMarked lists each of a marker's places apart, so that one which cannot be read hides no other.
// Unknown are those that failed for another reason than a refusal.
func (s *scope) findMarked(ctx context.Context, live reconcilekit.Reader, markersPlaces string) (found inventory, unknown places, failures []error) {
	found, unknown = inventory{}, places{}
	for kind, at := range s.placesIn(markersPlaces) {
		for _, namespace := range at.namespaces {
			one := places{kind: {at.version, []string{namespace}}}
			v, err := s.observe(ctx, nil, live, nil, one, nil)
			if err = cmp.Or(err, v.unread); err != nil {
				if failures = append(failures, err); !isRefusal(err) {
					unknown.addAll(one)
				}
			}
			maps.Copy(found, v.inventory)
		}
	}
	return found, unknown, failures
}

// leftBehind returns the earlier owner's children that have yet to be taken over, and the places that have or may have one.
func (s *scope) leftBehind(ctx context.Context, live reconcilekit.Reader, markersPlaces string, seen inventory) (inventory, places) {
	left, where, _ := s.findMarked(ctx, live, markersPlaces)
	maps.DeleteFunc(left, func(_ id, m *member) bool { return !m.former || m.retained() || m.terminating() || seen[m.id] != nil })
	for _, m := range left {
		where.add(m.kind.GroupVersionKind, m.id.key.Namespace)
	}
	return left, where
}

// overlooked returns the places in which an earlier owner's marker leads to children that the pass has not seen.
func (s *scope) overlooked(ctx context.Context, live reconcilekit.Reader, marker *member, seen inventory) places {
	if marker == nil || s.isOurMarker(marker) || s.terminating() {
		return nil
	}
	_, where := s.leftBehind(ctx, live, textAt(marker.content, "data", "places"), seen)
	return where
}

// withUntaken counts as a deleted owner's those children of an earlier one that it had yet to take over.
// Once it has taken the marker, nothing else would delete them.
func (s *scope) withUntaken(inv inventory, stored record) inventory {
	if !s.hasMarker(stored) || !s.owner.Cascades(inv.objects()) {
		return inv
	}
	all := withFormer(inv, nil)
	maps.DeleteFunc(all, func(_ id, m *member) bool { return m.former && !s.isExposed(m) })
	return all
}

// handOver is for a new owner that may never read the marker. It reports whether the marker is still needed.
func (s *scope) handOver(ctx context.Context, c reconcilekit.Client, heir metav1.Object, markersPlaces string) (needed bool, _ error) {
	live, stored := pass.Live(c, nil), s.recordOf(heir)
	left, found := s.leftBehind(ctx, live, markersPlaces, nil)
	if len(found) == 0 || heir.GetDeletionTimestamp() != nil {
		return len(found) > 0, nil
	}
	if len(stored.places) == 0 { // with a record, it will no longer search for their siblings
		siblings, err := s.rediscover(ctx, live, left)
		if err != nil {
			return true, err
		}
		found.addAll(siblings)
	}
	if grown := stored.with(record{places: found}); !grown.equal(stored) {
		step := s.recordStep(heir, grown)
		if err := c.Patch(ctx, step.Object, step.PatchType, step.Patch); err != nil {
			return true, fmt.Errorf("telling %s where the children of an earlier owner are: %w", s.ownerID, err)
		}
	}
	return true, nil
}
