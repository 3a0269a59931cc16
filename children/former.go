package children

import (
	"context"
	"fmt"
	"maps"
	"math"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children/internal/kinds"
	"github.com/reconcilekit/reconcilekit/internal/child"
)

// withFormer counts as ours what an earlier owner of this name had in this list, and is not wanted now.
// A restore from a backup leaves such children, and so does deleting with --cascade=orphan.
func withFormer(inv inventory, byID map[id]*wanted) inventory {
	known := maps.Clone(inv)
	for named, m := range inv {
		if m.former && byID[named] == nil {
			left := *m
			left.stamp = stampOf(m.object.GetAnnotations()) // which a moved binding has for another id
			left.tie, left.stamp.Elder, known[named] = ours, true, &left
		}
	}
	return known
}

// findMoved adds the siblings of the children that were restored from another namespace. Their label is of the owner there.
func (s *scope) findMoved(ctx context.Context, live reconcilekit.Reader, inv inventory, recorded places) error {
	candidates, label := places{}, ""
	var moved []*member
	for _, m := range inv {
		if m.moved {
			label = max(label, m.object.GetLabels()[OwnerLabel])
			candidates.add(m.kind.GroupVersionKind, m.id.key.Namespace)
			moved = append(moved, m)
		}
	}
	if label == "" {
		return nil
	}
	candidates.addAll(recorded)
	candidates.addAll(s.hintedPlaces(moved))
	for _, gk := range candidates.kinds() {
		kind := kinds.Named(gk.WithVersion(candidates[gk].version))
		list := kind.NewList()
		err := live.List(ctx, s.owner.Namespace, labels.SelectorFromValidatedSet(labels.Set{OwnerLabel: label}), list)
		if err == nil {
			err = meta.EachListItem(list, func(item runtime.Object) error {
				obj, ok := item.(reconcilekit.Object)
				if !ok {
					return fmt.Errorf("a %T has no metadata", item)
				}
				m, err := s.newMember(obj, kind)
				if err == nil && m.moved && inv[m.id] == nil {
					inv[m.id] = m
				}
				return err
			})
		}
		if err != nil && !apierrors.IsForbidden(err) && !isNotServed(err) {
			return fmt.Errorf("searching for restored %s children: %w", gk.Kind, err)
		}
	}
	return nil
}

// wasLetGo reports whether an earlier owner retained m. References to it wait, but nothing writes it.
func wasLetGo(m *member) bool { return m.former && m.retained() }

// inheritance makes a former child this owner's, so that it goes with the owner if it is not pruned first.
func (s *scope) inheritance(live *member) *write {
	st := live.stamp
	st.Self, st.Owner, st.List = hashOf(live.id.text()), s.owner.Ref.UID, s.opts.Name
	obj := editable(s.mark(live.content, &wanted{}, st))
	if s.canReference(live.id.key.Namespace) {
		child.Adopt(obj, s.owner.Ref)
	}
	step := patchStep(live.kind, live.content, obj.Object)
	step.Reason, step.Message = ReasonAdopt, "an earlier owner of this name left it, and it is no longer wanted"
	return &write{Step: step, id: live.id, live: live}
}

// leftSince is bornAt for a child that has left the list.
func leftSince(m *member) int64 {
	if m.stamp.Elder {
		return math.MinInt64
	}
	return bornAt(m)
}
