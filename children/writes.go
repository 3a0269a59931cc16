package children

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children/internal/kinds"
	"github.com/reconcilekit/reconcilekit/children/internal/merge"
	"github.com/reconcilekit/reconcilekit/internal/child"
)

// A write is a step for one child, and what the later stages must know about it.
type write struct {
	reconcilekit.Step
	id     id
	wanted *wanted // nil for a child that has left the list
	live   *member // nil for a create
	needs  []int   // indexes among the writes

	complete  bool   // after it, the child is up to date
	interim   bool   // after it, the child is as it was last wanted
	cosmetic  bool   // it changes nothing but our own marks, as far as is known
	repairs   bool   // what is wanted is what was wanted before
	replaces  bool   // it takes the object down, for another of its name
	immutable string // a field that is known not to change in place

	sent  map[string]any
	stamp stamp
	data  *dataNote // what the owner has to note first
}

// newStamp returns last with what the list says of w's policy.
func (s *scope) newStamp(w *wanted, last stamp) stamp {
	last.Self, last.Owner, last.List = hashOf(w.id.text()), s.owner.Ref.UID, s.opts.Name
	last.Wave, last.Index, last.Retain = w.wave, w.index, w.retain
	last.Places, last.Copies, last.Notes = s.hint, w.copies, w.spare
	last.Spent, last.Elder = w.spent, w.elder
	return last
}

func wantHash(w *wanted) string {
	if w.id.kind == kinds.Secret {
		return ""
	}
	return hashOf(w.whole())
}

func (s *scope) create(w *wanted) *write {
	st := s.newStamp(w, stamp{Want: wantHash(w), Applied: appliedOf(w), Kept: w.kept, StoppedFor: w.stoppedFor, Memory: merge.Memory{Fields: w.fields}})
	content := w.content
	if w.previewed != nil {
		content = onPreviews(w.id, content, func(src id) bool { return slices.Contains(w.previewed, src) })
	}
	obj := editable(s.mark(content, w, st))
	obj.SetGroupVersionKind(w.kind.GroupVersionKind)
	obj.SetNamespace(w.id.key.Namespace)
	obj.SetName(w.id.key.Name)
	step := reconcilekit.Step{Verb: reconcilekit.Create, Object: w.kind.Object(obj.Object), Reason: ReasonCreate, Message: "it does not exist"}
	return &write{Step: step, id: w.id, wanted: w, sent: obj.Object, stamp: st, complete: true}
}

// remark returns the write, if one is needed, that changes nothing but our marks.
func (s *scope) remark(w *wanted, live *member) *write {
	if live == nil {
		return nil
	}
	st := s.newStamp(w, live.stamp)
	st.Edited = isSource(w.id.kind) && !w.CreateOnce && showsEdit(w, live) // after this write, managedFields would not tell
	return s.patch(w, live, merge.Output{Object: live.content}, st)
}

func (s *scope) patch(w *wanted, live *member, merged merge.Output, st stamp) *write {
	merged, st = withoutExpiry(live, merged, st)
	obj := live.object
	marked := live.tie == ours && obj.GetAnnotations()[ownerAnnotation] == s.ownerID.text() &&
		w.referenced == s.owner.Controls(obj) && (w.referenced || !slices.ContainsFunc(obj.GetOwnerReferences(), s.isOwner))
	if len(merged.Changed) == 0 && marked && st.matches(live.stamp) && (!w.firstOfKind || !s.lacksKinds(live.stamp)) {
		return nil
	}
	var noted *dataNote
	st.Data, noted = s.markData(w, live, merged.Object)
	sent := s.mark(merged.Object, w, st)
	next := &write{Step: patchStep(w.kind, live.content, sent), id: w.id, wanted: w, live: live, sent: sent, stamp: st, data: noted}
	next.cosmetic = len(merged.Changed) == 0
	switch next.Reason, next.Message = ReasonUpdate, "changes "+listed(merged.Changed); {
	case live.tie < unlisted && next.cosmetic:
		next.Reason, next.Message = ReasonAdopt, "it has no owner"
	case live.tie < unlisted:
		next.Reason, next.Message = ReasonAdopt, "it has no owner; "+next.Message
	case next.cosmetic:
		next.Reason, next.Message = ReasonRecord, "notes its owner, its policy and the fields that are set"
		next.Bookkeeping = true
	}
	next.Disruptive = slices.ContainsFunc(merged.Changed, func(path string) bool {
		return strings.HasPrefix(path, "spec.template") || strings.HasPrefix(path, "spec.selector") || w.id.kind == kinds.Pod && strings.HasPrefix(path, "spec")
	})
	return next
}

func (s *scope) isOwner(ref metav1.OwnerReference) bool { return s.owner.Is(&ref) }

// patchStep turns from into to, if the object is still as it was seen.
func patchStep(kind kinds.Kind, from, to map[string]any) reconcilekit.Step {
	patch := editable(merge.Patch(from, to))
	patch.SetResourceVersion(textAt(from, "metadata", "resourceVersion"))
	data, _ := json.Marshal(patch.Object) // decoded JSON encodes
	return reconcilekit.Step{Verb: reconcilekit.Patch, Object: kind.Object(to), PatchType: types.MergePatchType, Patch: data}
}

func listed(paths []string) string {
	const most = 10
	if len(paths) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(paths[:most], ", "), len(paths)-most)
	}
	return strings.Join(paths, ", ")
}

// recreation returns the next write, if any, towards replacing live.
func (s *scope) recreation(w *wanted, live *member, fields string) (*write, state) {
	stopping := waiting(ReasonTerminating, "it is recreated once its pods have stopped")
	switch {
	case live.tie < unlisted: // only a child is deleted
		return s.remark(w, live), waiting(ReasonPending, "it is adopted, and then has to be recreated")
	case hasPods(live) && isStoppedFor(w, live):
		return nil, stopping
	case hasPods(live):
		return s.suspension(w, live), stopping
	}
	next := deletion(live, ReasonRecreate, fields+" cannot change in place")
	next.wanted, next.replaces = w, true
	return next, waiting(ReasonPending, "it has to be recreated")
}

func cannotChange(fields string) string {
	return fields + " cannot change in place: undo the change, delete the object, or let it be recreated"
}

// deletion names the object by its UID and resourceVersion, which are preconditions.
func deletion(live *member, reason, message string) *write {
	step := reconcilekit.Step{Verb: reconcilekit.Delete, Object: live.kind.Object(live.content), Reason: reason, Message: message, Disruptive: true}
	return &write{Step: step, id: live.id, live: live}
}

// release leaves the annotation that names the owner, by which the object can come back.
func (s *scope) release(live *member) *write {
	obj := editable(live.content)
	labels := obj.GetLabels()
	delete(labels, OwnerLabel)
	obj.SetLabels(labels)
	child.Annotate(obj, ownerAnnotation, s.ownerID.text())
	s.dropReference(obj)
	step := patchStep(live.kind, live.content, obj.Object)
	step.Reason, step.Message = ReasonRelease, "it is no longer wanted, and is retained"
	return &write{Step: step, id: live.id, live: live}
}
