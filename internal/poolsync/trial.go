package poolsync

import (
	"bytes"
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit/internal/revision"
)

// trial is what a rollout changes, and has yet to succeed with on the pools that exist.
type trial struct {
	// none says that it changes neither the template nor any of those pools.
	none bool
	// parts are images and patches. A new pool's own patch has no earlier version,
	// and may repeat what has just failed a canary.
	parts sets.Set[string]
}

func (s *spec) findTrial(inv *inventory, targets []target) *trial {
	tried, proven, moving := sets.New[string](), sets.New[string](), false
	for i := range targets {
		t := &targets[i]
		m, good := t.serving(), t.lastGood()
		if m == nil {
			continue
		}
		has := partsOf(m.kind.Parts(m.obj).Template, m.obj.GetAnnotations()[s.Keys.PatchAnnotation])
		wants := has
		if t.rendered {
			wants = t.wantParts
		}
		want := version{s.Template.Kind.GroupVersionKind.Kind, t.revision}
		if good = cmp.Or(good, m.version()); good == m.version() {
			proven.Insert(has...)
		}
		if good != want {
			moving = true
			tried.Insert(wants...)
		}
	}
	earlier := inv.earlier()
	if complete := cmp.Or(earlier, s); earlier != nil || inv.isComplete(s.templateName()) {
		proven.Insert(partsOf(complete.Template.Parts.Template, "")...)
	}
	return &trial{none: !moving && (earlier == nil || bytes.Equal(earlier.template, s.template)), parts: tried.Difference(proven)}
}

func (h *history) isComplete(name string) bool {
	return slices.ContainsFunc(h.templates, func(r *appsv1.ControllerRevision) bool { return revision.Name(r) == name && !isPartial(r) })
}

func (s *spec) partsOf(w *wanted) []string {
	return partsOf(&w.pod, w.rest.GetAnnotations()[s.Keys.PatchAnnotation])
}

func partsOf(pod *corev1.PodTemplateSpec, patch string) (parts []string) {
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		parts = append(parts, c.Image)
	}
	if patch != "" {
		parts = append(parts, patch)
	}
	return parts
}

// turnOfNew decides what a pool with neither a workload nor a record starts on.
func (s *spec) turnOfNew(h *history, underWay *trial, t *target) (first turn) {
	if underWay.none {
		return first
	}
	parts := t.wantParts
	if earlier := h.renderEarlier(t.Pool, ""); earlier != nil {
		first.earlier, parts = version{earlier.kind.GroupVersionKind.Kind, earlier.revision}, s.partsOf(earlier)
	}
	if first.unproven = underWay.parts.HasAny(parts...); !first.unproven {
		first.lastGood = first.earlier
	}
	return first
}
