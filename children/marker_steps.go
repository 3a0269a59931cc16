package children

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children/internal/kinds"
	"github.com/reconcilekit/reconcilekit/internal/child"
)

// notBackedUp keeps the marker out of Velero's backups, since a restored one tells nothing.
const notBackedUp = "velero.io/exclude-from-backup"

// markerFor reads the marker, if the decision may have to write it. A missing right is left for that write to report.
func (s *scope) markerFor(ctx context.Context, live reconcilekit.Reader, d decision) (*member, error) {
	if !s.tendsMarker(d) {
		return nil, nil
	}
	m, err := s.readMarker(ctx, live)
	if apierrors.IsForbidden(err) {
		return nil, nil
	}
	return m, err
}

// tendsMarker is false too of a pass that knows only part of the children, and so leaves a doubt.
func (s *scope) tendsMarker(d decision) bool {
	return d.marked && (s.terminating() || !s.hasMarker(d.final) || s.hasMadeMarker(d.final))
}

// withMarker adds the step, if one is needed, that makes or mends m before any child is written, or removes it after all.
func (s *scope) withMarker(ctx context.Context, live reconcilekit.Reader, d decision, stored record, m *member) (decision, error) {
	if !s.tendsMarker(d) {
		return d, nil
	}
	wanted := s.hasMarker(d.final) && !s.terminating()
	next := s.markerRemoval(m, stored)
	if wanted {
		next = s.markerRepair(m, s.exposedPlaces(stored.with(d.final)))
	}
	if next == nil {
		return d, nil
	}
	// If the owner has been deleted meanwhile, the marker is as the garbage collector left it.
	if _, err := s.readOwner(ctx, live, d); err != nil {
		return d, err
	}
	next.Reason, next.Message, next.Bookkeeping = ReasonRecord, "it tells whether the children are orphaned", true
	d = d.withStep(next, !wanted, func(w *write) bool { return wanted && s.reliesOnMarker(w) })
	if next.Verb == reconcilekit.Create { // a quota may have room for only some
		d = d.withFirst(func(w *write) bool {
			return w.Verb == reconcilekit.Create && w.wanted != nil && w.id.kind == kinds.ConfigMap && w.id.key.Namespace == s.owner.Namespace
		})
	}
	return d, nil
}

// reliesOnMarker reports whether w gains a child that cannot show an orphaning, or loses one that can.
func (s *scope) reliesOnMarker(w *write) bool {
	if s.canReference(w.id.key.Namespace) {
		return w.wanted == nil && w.Verb == reconcilekit.Delete
	}
	if w.wanted != nil && w.wanted.retain {
		return false
	}
	return w.live == nil || w.live.tie != ours || w.live.former || w.wanted != nil && w.live.retained()
}

// markerRepair takes over an earlier owner's marker too. One that is being deleted still serves, and is
// not replaced, since nothing would lead to the children between those two writes.
func (s *scope) markerRepair(m *member, exposed places) *write {
	next := &write{id: s.markerID()}
	switch {
	case m == nil:
		obj := &unstructured.Unstructured{}
		obj.SetGroupVersionKind(markerKind.GroupVersionKind)
		obj.SetNamespace(s.owner.Namespace)
		obj.SetName(s.markerID().key.Name)
		next.Step = reconcilekit.Step{Verb: reconcilekit.Create, Object: markerKind.Object(s.asMarker(obj.Object, exposed))}
	case s.isOurMarker(m) && s.owner.Controls(m.object) && isHeld(m.object) && MarkerSelector(s.ownerID.kind).Matches(labels.Set(m.object.GetLabels())) &&
		s.placesIn(textAt(m.content, "data", "places")).covers(exposed):
		return nil
	default:
		next.Step = patchStep(markerKind, m.content, s.asMarker(m.content, exposed))
	}
	return next
}

func (s *scope) asMarker(content map[string]any, exposed places) map[string]any {
	obj, ref := editable(content), s.owner.Ref
	ref.BlockOwnerDeletion = nil // which takes a right on the owner's finalizers
	child.Adopt(obj, ref)
	obj.SetLabels(labels.Merge(obj.GetLabels(), labels.Merge(markerLabels(s.ownerID.kind), labels.Set{notBackedUp: "true"})))
	if !isHeld(obj) {
		obj.SetFinalizers(append(obj.GetFinalizers(), markerFinalizer))
	}
	obj.Object["data"] = map[string]any{"owner": s.ownerID.text(), "uid": string(ref.UID), "list": s.opts.Name, "places": exposed.String()}
	return obj.Object
}

// markerRemoval leaves a deleted owner's marker to the garbage collector, since a later pass may have to ask it again.
// An orphaned one is deleted if the owner has noted it, since its absence then says the same. If not, it has to outlast the owner.
// An earlier owner's is left to [ReleaseMarkers] if this owner is deleted, since it may be all that leads to that one's children.
func (s *scope) markerRemoval(m *member, stored record) *write {
	if m == nil || s.terminating() && !s.isOurMarker(m) && m.tie == taken {
		return nil
	}
	switch orphaned := s.isOurMarker(m) && !s.owner.Cascades([]reconcilekit.Object{m.object}); {
	case orphaned && m.terminating() && s.terminating() && !s.hasMadeMarker(stored):
		return nil
	case orphaned && !m.terminating() && s.hasMadeMarker(stored):
	case m.terminating(), s.terminating() && s.isOurMarker(m), metav1.GetControllerOfNoCopy(m.object) != nil && !s.owner.Controls(m.object):
		if !isHeld(m.object) {
			return nil
		}
		return &write{id: m.id, Step: unholding(m.content)}
	}
	return deletion(m, "", "")
}

func isHeld(marker metav1.Object) bool {
	return slices.Contains(marker.GetFinalizers(), markerFinalizer)
}

func unholding(marker map[string]any) reconcilekit.Step {
	obj := editable(marker)
	obj.SetFinalizers(slices.DeleteFunc(obj.GetFinalizers(), func(name string) bool { return name == markerFinalizer }))
	return patchStep(markerKind, marker, obj.Object)
}

// unhold is the first half of deleting a marker. The second needs the resourceVersion that it leaves in obj.
func unhold(ctx context.Context, c reconcilekit.Writer, obj reconcilekit.Object) error {
	if !isHeld(obj) {
		return nil
	}
	content, err := kinds.Content(obj)
	if err != nil {
		return err
	}
	step := unholding(content)
	return c.Patch(ctx, obj, step.PatchType, step.Patch)
}
