package poolsync

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/drift"
	"github.com/reconcilekit/reconcilekit/internal/edit"
	"github.com/reconcilekit/reconcilekit/pool"
)

// update plans the write that brings c to w, if it needs one. Others' edits to
// what we do not set call for none, not even to renew the stamp.
func (p *planner) update(s *slot, c *child, w *wanted) {
	inSpec, inMetadata := w.specChanges(c.obj), w.metadataChanges(c.obj)
	all := slices.Concat(inSpec, inMetadata)
	pending := slices.DeleteFunc(slices.Clone(all), c.stamp.accepts)
	sameOrders := c.stamp.revision == w.revision && c.stamp.inputs == w.inputs && c.stamp.hasCount(s.Replicas)
	if sameOrders && len(pending) == 0 && !c.orphan && !c.stampIsAhead() && c.obj.GetAnnotations()[managedKey] == w.managed().String() {
		return
	}

	target := clone(c.obj)
	if c.orphan {
		if err := p.adopt(target); err != nil {
			p.fail(s, pool.ReasonFailed, err)
			return
		}
	}
	w.writeMetadata(target)
	restarts := w.writeSpec(target, c)

	// If nobody has written since we did, these are a webhook's. We try once more,
	// and must not then try for ever.
	unwritten := sameOrders && c.stamp.generation >= c.obj.GetGeneration() && c.obj.GetGeneration() > 0
	accepted := slices.DeleteFunc(all, func(d drift.Difference) bool {
		return !c.stamp.accepts(d) && (!unwritten || !slices.Contains(inSpec, d))
	})
	specChanged := !equality.Semantic.DeepEqual(specOf(target).Interface(), specOf(c.obj).Interface())
	p.stampOn(target, s, w, stamp{fixed: w.fixed(), generation: nextGeneration(c.kind, c.obj, specChanged), accepted: marksOf(accepted)})

	from, to := replicasOf(c.kind.Parts(c.obj)), replicasOf(c.kind.Parts(target))
	step := reconcilekit.Step{Disruptive: restarts || ptr.Deref(to, 0) < ptr.Deref(from, 0), Needs: s.after}
	step.Reason, step.Message = explainUpdate(c, w, sameOrders, pending)
	if at, ok := p.patch(s, c.obj, target, step); ok {
		target.GetObjectKind().SetGroupVersionKind(c.kind.GroupVersionKind) // typed objects are read without it
		p.writes[at], s.after = write{s, w}, []int{at}
		s.mark(pool.Progressing, pool.ReasonUpdating, step.Message)
	}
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
// and would vouch for whatever edit brings it.
func (c *child) stampIsAhead() bool {
	return c.obj.GetGeneration() > 0 && c.stamp.generation > nextGeneration(c.kind, c.obj, false)
}

func (w *wanted) writeMetadata(target reconcilekit.Object) {
	before := parseManaged(target.GetAnnotations()[managedKey])
	target.SetLabels(overlay(target.GetLabels(), before.labels, w.rest.GetLabels()))
	target.SetAnnotations(overlay(target.GetAnnotations(), before.annotations, w.rest.GetAnnotations()))
	for _, finalizer := range w.rest.GetFinalizers() {
		if !slices.Contains(target.GetFinalizers(), finalizer) {
			target.SetFinalizers(append(target.GetFinalizers(), finalizer))
		}
	}
}

// overlay returns have without the keys that we set before, and with want.
func overlay(have map[string]string, before keyList, want map[string]string) map[string]string {
	out := before.strip(have)
	maps.Copy(out, want)
	return out
}

// writeSpec edits target, a copy of c, and reports whether its pods may restart.
// A field is replaced whole or not at all: mending a part could leave two
// members of a union set, such as a volume's old source and ours.
func (w *wanted) writeSpec(target reconcilekit.Object, c *child) (restarts bool) {
	before := parseManaged(c.obj.GetAnnotations()[managedKey])
	unaccepted := func(d drift.Difference) bool { return !c.stamp.accepts(d) }
	parts := w.kind.Parts(target)
	pod, selector, replicas := *parts.Template, *parts.Selector, replicasOf(parts)

	reconfigured := c.stamp.inputs != w.inputs && c.stamp.settings != w.settings()
	for _, f := range w.fields(target, false) {
		var replace bool
		if f.want.IsZero() {
			replace = before.fields.has(f.name)
		} else {
			// What it has beyond ours may be what the last template set.
			replace = slices.ContainsFunc(f.changed(), unaccepted) || reconfigured && len(f.added()) > 0
		}
		if replace {
			f.have.Set(f.want)
		}
	}

	restarts = c.revision() != w.revision || slices.ContainsFunc(w.podChanges(c.obj), unaccepted)
	if restarts {
		pod = w.podOver(&pod, before, c.rendered())
	}
	parts = w.kind.Parts(target)
	*parts.Template, *parts.Selector = pod, selector
	if parts.Replicas != nil && w.replicas() == nil {
		*parts.Replicas = replicas
	}
	return restarts
}

// podOver returns our pod template with the labels and annotations that others
// gave old. If we did not render old there is no telling those from a former
// template's, and only the restart annotation stays.
func (w *wanted) podOver(old *corev1.PodTemplateSpec, before managed, rendered bool) corev1.PodTemplateSpec {
	pod := *w.pod.DeepCopy()
	if rendered {
		pod.Labels = overlay(old.Labels, before.podLabels, pod.Labels)
		pod.Annotations = overlay(old.Annotations, before.podAnnotations, pod.Annotations)
	}
	if restarted := old.Annotations[restartedAt]; restarted > pod.Annotations[restartedAt] {
		put(&pod.Annotations, restartedAt, restarted)
	}
	// The server's empty default may hold fields that our types do not know.
	if context := old.Spec.SecurityContext; context != nil && equality.Semantic.DeepEqual(context, &corev1.PodSecurityContext{}) {
		pod.Spec.SecurityContext = cmp.Or(pod.Spec.SecurityContext, context)
	}
	return pod
}

func explainUpdate(c *child, w *wanted, sameOrders bool, pending []drift.Difference) (reason, message string) {
	pending = slices.DeleteFunc(pending, func(d drift.Difference) bool {
		return d.Have != "" && d.Want == `"`+w.label+`"` || strings.Contains(d.Path, ownPrefix)
	})
	from, to := replicasOf(c.kind.Parts(c.obj)), w.replicas()
	switch {
	case c.revision() != w.revision:
		reason, message = pool.ReasonUpdate, "pool "+c.pool+" takes revision "+w.revision
	case !c.rendered() && c.stamp.inputs != w.inputs:
		reason, message = pool.ReasonTakeOver, "it becomes the workload of pool "+c.pool+", and keeps its pods"
	case sameOrders && len(pending) > 0:
		reason, message = pool.ReasonRepair, "fields that we set were edited"
	case len(pending) == 1 && from != nil && to != nil && *from != *to:
		reason, message, pending = pool.ReasonScale, fmt.Sprintf("pool %s goes from %d to %d replicas", c.pool, *from, *to), nil
	default:
		reason, message = pool.ReasonConfigure, "the settings of pool "+c.pool+" changed, and its pods stay"
	}
	if c.orphan {
		reason, message = pool.ReasonAdopt, "it has no controller and matches the selector; "+message
	}
	return reason, message + mention(pending)
}

// mention gives paths and no values, which may be secrets.
func mention(differences []drift.Difference) string {
	const named = 3
	var paths []string
	for _, d := range differences[:min(len(differences), named)] {
		paths = append(paths, d.Path)
	}
	if rest := len(differences) - named; rest > 0 {
		paths = append(paths, fmt.Sprintf("and %d more", rest))
	}
	if len(paths) == 0 {
		return ""
	}
	return " (" + strings.Join(paths, ", ") + ")"
}

// patch plans the edit from seen to target, with the reason and needs of step.
func (p *planner) patch(s *slot, seen, target reconcilekit.Object, step reconcilekit.Step) (at int, ok bool) {
	made, err := diff(seen, target)
	if err != nil {
		p.fail(s, pool.ReasonFailed, err)
		return 0, false
	}
	step.Verb, step.Object, step.PatchType, step.Patch = made.Verb, made.Object, made.PatchType, made.Patch
	return p.add(s, step), true
}

// diff prefers a strategic patch, which spares unknown fields inside lists. But
// custom resources take none, and one cannot tell apart two elements with the
// same key, such as a port for TCP and for UDP. So it is tried out first.
func diff(seen, target reconcilekit.Object) (reconcilekit.Step, error) {
	switch seen.(type) {
	case *appsv1.Deployment, *appsv1.StatefulSet, *appsv1.DaemonSet, *appsv1.ReplicaSet:
		if step, err := edit.Strategic(seen, target); err == nil && yields(seen, step.Patch, target) {
			return step, nil
		}
	}
	return edit.Merge(seen, target)
}

func yields(seen reconcilekit.Object, patch []byte, target reconcilekit.Object) bool {
	data, err := json.Marshal(seen)
	if err == nil {
		data, err = strategicpatch.StrategicMergePatch(data, patch, seen)
	}
	result := reflect.New(reflect.TypeOf(seen).Elem()).Interface()
	return err == nil && json.Unmarshal(data, result) == nil && equality.Semantic.DeepEqual(result, target)
}
