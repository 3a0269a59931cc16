package poolsync

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/internal/drift"
	"github.com/reconcilekit/reconcilekit/pool"
)

// update proposes the write that brings m to w, if it needs one. Others' edits to
// what we do not set call for none, unless the stamp could not tell them from ours.
func (s *spec) update(inv *inventory, t *target, m *member, w *wanted, now time.Time) []intent {
	inSpec, inMetadata := w.specChanges(m.obj), w.metadataChanges(m.obj)
	all := slices.Concat(inSpec, inMetadata)
	accepts := m.stamp.acceptor()
	pending := slices.DeleteFunc(slices.Clone(all), accepts)
	sameInputs := m.stamp.revision == w.revision && m.stamp.inputs == w.inputs && m.stamp.hasCount(t.Pool) && m.stamp.sizes == w.sizesFor(m)
	if sameInputs && len(pending) == 0 && !m.orphan && !m.stampIsAhead() && m.obj.GetAnnotations()[managedKey] == w.managed().String() && w.tellsApart(m) {
		return nil
	}
	changed := child.Copy(m.obj)
	w.writeMetadata(changed)
	s.putLabel(inv, changed)
	restarts := w.writeSpec(changed, m)

	// If nobody has written since we did, a webhook made these differences. We write
	// once more and record them as accepted, so as not to write for ever.
	unwritten := sameInputs && m.stamp.generation >= m.obj.GetGeneration() && m.obj.GetGeneration() > 0
	accepted := slices.DeleteFunc(all, func(d drift.Difference) bool { return !accepts(d) })
	if unwritten {
		accepted = append(accepted, inSpec...)
	}
	specChanged := !equality.Semantic.DeepEqual(specOf(changed).Interface(), specOf(m.obj).Interface())
	st := stamp{generation: nextGeneration(m.kind, m.obj, specChanged), accepted: digestsOf(accepted), without: inv.vacant, sizes: w.sizesFor(m)}
	st.replaces = m.stillReplaces()
	if restarts {
		st.deadline = newDeadline(changed, now)
	} else {
		st.deadline, st.podSpec = m.stamp.deadline, m.stamp.podSpec
	}
	// It may have passed its deadline while its pod had no node.
	if last := m.stamp.shortage; last.short && (!t.shortage.short || t.shortage.room > last.room) {
		st.deadline = cmp.Or(newDeadline(changed, now), st.deadline)
	}
	from, to := replicasOf(m.kind.Parts(m.obj)), replicasOf(m.kind.Parts(changed))
	st.outgrew, st.placed = s.placedAtUpdate(inv, m, ptr.Deref(to, 0), restarts, now)
	s.stampOn(changed, t.Pool, w, st)

	in := intent{Step: reconcilekit.Step{Disruptive: restarts || ptr.Deref(to, 0) < ptr.Deref(from, 0)}, leads: true, follows: true, want: w}
	in.Reason, in.Message = explainUpdate(m, w, sameInputs, pending)
	if in.Reason == pool.ReasonConfigure && m.stamp.inputs == w.inputs && m.stamp.shortage != t.shortage {
		in.Reason, in.Message = pool.ReasonRecord, "notes how many pods pool "+m.pool+" has room for"
	}
	in.finding = finding{state: pool.Progressing, reason: pool.ReasonUpdating, message: in.Message, updating: true}
	in = s.patch(m.obj, changed, in)
	changed.GetObjectKind().SetGroupVersionKind(m.kind.GroupVersionKind) // typed objects are read without it
	return []intent{in}
}

// tellsApart reports whether the next update of m would know what others have added to its pod spec.
func (w *wanted) tellsApart(m *member) bool {
	return m.stamp.podSpec != "" || pathsOf(w.pod.Spec).IsSuperset(pathsOf(m.kind.Parts(m.obj).Template.Spec))
}

// nextGeneration is what a write that changes the stamp leaves obj with. Only a
// Deployment counts its annotations.
func nextGeneration(kind *pool.Kind, obj reconcilekit.Object, specChanged bool) int64 {
	if specChanged || kind == Deployment {
		return obj.GetGeneration() + 1
	}
	return obj.GetGeneration()
}

// stampIsAhead reports whether the stamp names a generation that is yet to come,
// so that whichever edit produces that generation would be mistaken for ours.
func (m *member) stampIsAhead() bool {
	return m.obj.GetGeneration() > 0 && m.stamp.generation > nextGeneration(m.kind, m.obj, false)
}

func (w *wanted) writeMetadata(changed reconcilekit.Object) {
	before := parseManaged(changed.GetAnnotations()[managedKey])
	changed.SetLabels(overlay(changed.GetLabels(), before.labels, w.rest.GetLabels()))
	changed.SetAnnotations(overlay(changed.GetAnnotations(), before.annotations, w.rest.GetAnnotations()))
	dropped := sets.New(slices.Collect(before.finalizers.All)...).Delete(w.rest.GetFinalizers()...)
	changed.SetFinalizers(slices.DeleteFunc(changed.GetFinalizers(), dropped.Has))
	present := sets.New(changed.GetFinalizers()...)
	for _, finalizer := range w.rest.GetFinalizers() {
		if !present.Has(finalizer) {
			present.Insert(finalizer)
			changed.SetFinalizers(append(changed.GetFinalizers(), finalizer))
		}
	}
}

// overlay returns have without the keys that we set before, and with want.
func overlay(have map[string]string, before child.Keys, want map[string]string) map[string]string {
	out := before.Strip(have)
	maps.Copy(out, want)
	return out
}

// writeSpec edits changed, a copy of m, and reports whether its pods may restart.
// A field is replaced whole or not at all: mending a part could leave two
// members of a union set, such as a volume's old source and ours.
func (w *wanted) writeSpec(changed reconcilekit.Object, m *member) (restarts bool) {
	before := parseManaged(m.obj.GetAnnotations()[managedKey])
	accepts := m.stamp.acceptor()
	unaccepted := func(d drift.Difference) bool { return !accepts(d) }
	parts := w.kind.Parts(changed)
	pod, selector, replicas := *parts.Template, *parts.Selector, replicasOf(parts)

	reconfigured := m.stamp.inputs != w.inputs && m.stamp.settings != w.settings()
	for _, f := range w.fields(changed, false) {
		var replace bool
		if f.want.IsZero() {
			replace = before.fields.Has(f.name)
		} else {
			// What it has beyond ours may be what the last template set.
			replace = slices.ContainsFunc(f.changed(), unaccepted) || reconfigured && len(f.added()) > 0
		}
		if replace {
			f.have.Set(f.want)
		}
	}

	restarts = m.revision() != w.revision || slices.ContainsFunc(podChanges(w.pod, *m.kind.Parts(m.obj).Template), unaccepted)
	if restarts {
		pod = w.podOver(&pod, before, m)
	}
	parts = w.kind.Parts(changed)
	*parts.Template, *parts.Selector = pod, selector
	if parts.Replicas != nil && w.replicas() == nil {
		*parts.Replicas = replicas
	}
	return restarts
}

// podOver returns our pod template with what others have added to old, which is a copy
// of m's. If we did not render old, that cannot be told from a former
// template's, so only the restart annotation stays.
func (w *wanted) podOver(old *corev1.PodTemplateSpec, before managed, m *member) corev1.PodTemplateSpec {
	pod := *w.pod.DeepCopy()
	if m.rendered() {
		m.stamp.podSpec.keepOthers(&pod.Spec, &old.Spec)
		pod.Labels = overlay(old.Labels, before.podLabels, pod.Labels)
		pod.Annotations = overlay(old.Annotations, before.podAnnotations, pod.Annotations)
	}
	if restarted := old.Annotations[restartedAt]; restarted > pod.Annotations[restartedAt] {
		put(&pod.Annotations, restartedAt, restarted)
	}
	// The server's empty default may have fields that our types do not know.
	if context := old.Spec.SecurityContext; context != nil && equality.Semantic.DeepEqual(context, &corev1.PodSecurityContext{}) {
		pod.Spec.SecurityContext = cmp.Or(pod.Spec.SecurityContext, context)
	}
	return pod
}

func explainUpdate(m *member, w *wanted, sameInputs bool, pending []drift.Difference) (reason, message string) {
	pending = slices.DeleteFunc(pending, func(d drift.Difference) bool {
		return d.Have != "" && d.Want == `"`+w.label+`"` || strings.Contains(d.Path, ownPrefix)
	})
	from, to := replicasOf(m.kind.Parts(m.obj)), w.replicas()
	switch {
	case m.revision() != w.revision:
		reason, message = pool.ReasonUpdate, "pool "+m.pool+" takes revision "+w.revision
	case !m.rendered() && m.stamp.inputs != w.inputs:
		reason, message = pool.ReasonTakeOver, "it becomes the workload of pool "+m.pool+", and keeps its pods"
	case m.stamp.sizes != w.sizesFor(m):
		reason, message = pool.ReasonConfigure, "the PVCs of pool "+m.pool+" get another size, and its pods stay"
	case sameInputs && len(pending) > 0:
		reason, message = pool.ReasonRepair, "fields that we set were edited"
	case len(pending) == 1 && from != nil && to != nil && *from != *to:
		reason, message, pending = pool.ReasonScale, fmt.Sprintf("pool %s goes from %d to %d replicas", m.pool, *from, *to), nil
	default:
		reason, message = pool.ReasonConfigure, "the settings of pool "+m.pool+" changed, and its pods stay"
	}
	if m.orphan && m.adopted {
		reason, message = pool.ReasonAdopt, "it has no controller, and the spec names it; "+message
	} else if m.orphan {
		reason, message = pool.ReasonAdopt, "it has no controller and matches the selector; "+message
	}
	return reason, message + mention(pending)
}

// mention gives paths and no values, which may be secrets.
func mention(differences []drift.Difference) string {
	const named = 3
	var paths []string
	for _, d := range differences[:min(len(differences), named)] {
		paths = append(paths, fmt.Sprintf("%.200s", d.Path))
	}
	if rest := len(differences) - named; rest > 0 {
		paths = append(paths, fmt.Sprintf("and %d more", rest))
	}
	if len(paths) == 0 {
		return ""
	}
	return " (" + strings.Join(paths, ", ") + ")"
}
