package children

import (
	"context"
	"fmt"
	"maps"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children/internal/kinds"
)

// findUnlabelled reads by name the wanted children of a deleted owner that no list showed.
// No later pass will put their label back.
func (s *scope) findUnlabelled(ctx context.Context, live reconcilekit.Reader, v view, list []*wanted, recorded places) error {
	for _, w := range list {
		if v.inventory[w.id] != nil || len(recorded) > 0 && !recorded.has(w.id.kind, w.id.key.Namespace) {
			continue
		}
		obj := kinds.Named(w.kind.GroupVersionKind).New()
		switch err := live.Get(ctx, w.id.key, obj); {
		case isNotServed(err), apierrors.IsForbidden(err): // a child is read before it is created
			continue
		case err != nil:
			return fmt.Errorf("reading %s: %w", w.id, err)
		}
		m, err := s.newMember(obj, w.kind)
		if err != nil {
			return err
		}
		if s.lostMarks(m) {
			v.inventory[m.id] = m
		}
	}
	return nil
}

// lostMarks reports whether a wanted object is a child whose label or stamp someone removed.
// One that lacks an owner reference which it could have may have been orphaned on purpose.
func (s *scope) lostMarks(m *member) bool {
	madeHere := m.stamp.Self == "" || m.stamp.Owner == s.owner.Ref.UID && m.stamp.List == s.opts.Name
	return madeHere && (m.tie == unlisted || m.tie == returned && !s.canReference(m.id.key.Namespace))
}

// withUnmarked returns inv with the wanted children that lost their marks counted as ours.
func (s *scope) withUnmarked(inv inventory, byID map[id]*wanted) inventory {
	inv = maps.Clone(inv)
	for named, m := range inv {
		if byID[named] != nil && s.lostMarks(m) {
			mended := *m
			mended.tie, inv[named] = ours, &mended
		}
	}
	return inv
}
