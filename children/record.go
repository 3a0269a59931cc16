package children

import (
	"encoding/json"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children/internal/kinds"
	"github.com/reconcilekit/reconcilekit/internal/child"
)

// A record is what the owner remembers of a list: where to look for its children, and a note
// of each. The places grow before a child is created, and shrink after one is deleted.
type record struct {
	places    places
	finalizer bool
	notes     notes
}

// noPlaces is the annotation of a list that is known to have no children.
const noPlaces = "{}"

// recordAnnotation is the key of a list's places, and by default also its finalizer.
func recordAnnotation(opts Options) string {
	if opts.Name == "" {
		return recordKey
	}
	return recordKey + "-" + opts.Name
}

func (s *scope) recordOf(owner metav1.Object) record {
	var noted notes
	_ = json.Unmarshal([]byte(owner.GetAnnotations()[notesAnnotation(s.opts)]), &noted) // what cannot be read is lost
	return record{s.placesIn(owner.GetAnnotations()[recordAnnotation(s.opts)]), slices.Contains(owner.GetFinalizers(), Finalizer(s.opts)), noted}
}

// recordFor returns the record that these children need.
func (s *scope) recordFor(list []*wanted, remaining []leftover) record {
	r := record{places: places{}, finalizer: s.opts.Finalizer != ""}
	for _, w := range list {
		r.places.add(w.kind.GroupVersionKind, w.id.key.Namespace)
		r.finalizer = r.finalizer || !w.retain && (!w.referenced || w.wave > 0)
	}
	for _, m := range remaining {
		r.places.add(m.kind.GroupVersionKind, m.id.key.Namespace)
		r.finalizer = r.finalizer || s.terminating() || !m.retained() && (!s.owner.Controls(m.object) || m.stamp.Wave > 0)
	}
	return r
}

// with prefers the notes of r.
func (r record) with(other record) record {
	all := places{}
	all.addAll(r.places)
	all.addAll(other.places)
	return record{all, r.finalizer || other.finalizer, r.notes.with(other.notes)}
}

func (r record) equal(other record) bool {
	return r.finalizer == other.finalizer && maps.EqualFunc(r.notes, other.notes, note.equal) && maps.EqualFunc(r.places, other.places, func(a, b place) bool {
		return a.version == b.version && slices.Equal(a.namespaces, b.namespaces)
	})
}

// put writes r into an owner's metadata, and shares no memory with what was there.
func (s *scope) put(r record, owner metav1.Object) {
	key, finalizer := recordAnnotation(s.opts), Finalizer(s.opts)
	text, before := r.places.String(), owner.GetAnnotations()[key]
	if text == "" && (before != "" || r.finalizer && !s.terminating()) {
		text = noPlaces // which, unlike no record, is known not to be out of date
	}
	var noted string
	if len(r.places) > 0 {
		noted = r.notes.String()
	}
	for key, text := range map[string]string{key: text, notesAnnotation(s.opts): noted} {
		if text != owner.GetAnnotations()[key] {
			owner.SetAnnotations(maps.Clone(owner.GetAnnotations()))
			child.Annotate(owner, key, text)
		}
	}
	if finalizers := slices.Clone(owner.GetFinalizers()); r.finalizer && !slices.Contains(finalizers, finalizer) {
		owner.SetFinalizers(append(finalizers, finalizer))
	} else if !r.finalizer && slices.Contains(finalizers, finalizer) {
		owner.SetFinalizers(slices.DeleteFunc(finalizers, func(name string) bool { return name == finalizer }))
	}
}

// recordStep patches the owner's metadata alone, so that no Go type can drop a field.
func (s *scope) recordStep(owner metav1.Object, r record) reconcilekit.Step {
	from := &unstructured.Unstructured{}
	from.SetAPIVersion(s.owner.Ref.APIVersion)
	from.SetKind(s.owner.Ref.Kind)
	from.SetNamespace(owner.GetNamespace())
	from.SetName(owner.GetName())
	from.SetResourceVersion(owner.GetResourceVersion())
	from.SetFinalizers(owner.GetFinalizers())
	from.SetAnnotations(child.KeyList([]string{recordAnnotation(s.opts), notesAnnotation(s.opts)}).Only(owner.GetAnnotations()))
	to := from.DeepCopy()
	s.put(r, to)
	step := patchStep(kinds.Kind{GroupVersionKind: from.GroupVersionKind()}, from.Object, to.Object)
	step.Reason, step.Message, step.Bookkeeping = ReasonRecord, "notes where its children are", true
	if !r.finalizer && s.terminating() {
		step.Message = "its children no longer hold up its deletion"
	}
	return step
}
