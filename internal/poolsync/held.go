package poolsync

import (
	"cmp"
	"slices"

	"github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/internal/decode"
)

// heldOn returns the workload that a held pool keeps, with the replica count and the sizes that the spec gives it now.
func (s *spec) heldOn(inv *inventory, t *target, turn turn) *wanted {
	m := t.serving()
	r := t.recordOf(m)
	if r == nil && m != nil {
		r = t.recordWith(m.version())
	}
	w, isNew := s.decode(cmp.Or(r, t.spare)), turn.earlier != version{}
	if isNew {
		w = inv.renderEarlier(t.Pool, "")
	}
	// No record was made after a crash, or when a strategy arrives together with
	// the edit that it is to hold back.
	if w == nil {
		if w = inv.renderEarlier(t.Pool, m.stamp.label); w == nil || w.inputs != m.stamp.inputs || w.revision != m.revision() {
			w = snapshot(m)
			setAnnotation(w.rest, setKey, s.Name)
		}
	}
	if m != nil || isNew {
		w = s.withSelector(inv, t, m, w)
	}
	return w.withReplicas(t.wantReplicas).withSizes(t.wantSizes)
}

// decode returns the workload in r, or nil if it cannot be read.
func (s *spec) decode(r *record) *wanted {
	if r == nil || s.kindNamed(r.kind) == nil {
		return nil
	}
	kind := s.kindNamed(r.kind)
	workload := kind.New()
	if err := decode.Unmarshal(r.obj.Data.Raw, workload); err != nil || *kind.Parts(workload).Selector == nil {
		return nil
	}
	w := newWanted(kind, workload, r.revision, r.label, r.inputs)
	w.copied = r.copied
	return w
}

// snapshot reads what we set from the workload itself, for a pool that has no
// record. Edits that others made to those fields are therefore kept.
func snapshot(m *member) *wanted {
	w := newWanted(m.kind, child.Copy(m.obj), m.revision(), cmp.Or(m.stamp.label, m.revision()), m.stamp.inputs)
	w.copied = true
	ours := parseManaged(m.obj.GetAnnotations()[managedKey])
	w.rest.SetFinalizers(slices.DeleteFunc(w.rest.GetFinalizers(), func(name string) bool { return !ours.finalizers.Has(name) }))
	w.rest.SetAnnotations(ours.annotations.Only(m.obj.GetAnnotations()))
	if !m.rendered() {
		delete(w.pod.Annotations, restartedAt)
		return w
	}
	w.rest.SetLabels(ours.labels.Only(m.obj.GetLabels()))
	w.pod.Labels, w.pod.Annotations = ours.podLabels.Only(w.pod.Labels), ours.podAnnotations.Only(w.pod.Annotations)
	m.stamp.podSpec.dropOthers(&w.pod.Spec)
	for _, f := range w.fields(w.rest, false) {
		if !ours.fields.Has(f.name) {
			f.want.SetZero()
		}
	}
	return w
}
