package poolsync

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/internal/drift"
	"github.com/reconcilekit/reconcilekit/internal/jsonfield"
	"github.com/reconcilekit/reconcilekit/internal/revision"
	"github.com/reconcilekit/reconcilekit/pool"
)

// wanted is all that we set on one workload. The pod template and the selector
// follow rules of their own, so they are kept apart from the rest.
type wanted struct {
	kind     *pool.Kind
	rest     reconcilekit.Object
	pod      corev1.PodTemplateSpec
	selector *metav1.LabelSelector

	// These are as in a [stamp].
	revision, label string
	inputs          digest
	// copied says that it is a [snapshot], and no rendering.
	copied bool
}

// newWanted keeps workload and edits it, so the caller must not use it again.
func newWanted(kind *pool.Kind, workload reconcilekit.Object, revision, label string, inputs digest) *wanted {
	parts := kind.Parts(workload)
	w := &wanted{kind, workload, *parts.Template, *parts.Selector, revision, label, inputs, false}
	*parts.Template, *parts.Selector = corev1.PodTemplateSpec{}, nil
	return w
}

// object puts a copy of the labels, annotations, finalizers and spec together.
func (w *wanted) object() reconcilekit.Object {
	source, workload := child.Copy(w.rest), w.kind.New()
	workload.SetLabels(source.GetLabels())
	workload.SetAnnotations(source.GetAnnotations())
	workload.SetFinalizers(source.GetFinalizers())
	specOf(workload).Set(specOf(source))
	parts := w.kind.Parts(workload)
	*parts.Template, *parts.Selector = *w.pod.DeepCopy(), w.selector.DeepCopy()
	return workload
}

func (w *wanted) replicas() *int32 { return replicasOf(w.kind.Parts(w.rest)) }

// withReplicas returns a copy of w that has another count, or none.
func (w wanted) withReplicas(n *int32) *wanted {
	w.rest = child.Copy(w.rest)
	if at := w.kind.Parts(w.rest).Replicas; at != nil {
		*at = n
	}
	return &w
}

// specField is one field of the spec, as we want it and as a workload has it.
type specField struct {
	name       string
	want, have reflect.Value
}

func (f specField) changed() []drift.Difference {
	return drift.Changed("spec."+f.name, f.want.Interface(), f.have.Interface())
}

func (f specField) added() []drift.Difference {
	return drift.Added("spec."+f.name, f.want.Interface(), f.have.Interface())
}

// fields pairs the immutable fields of the spec, or the others, with workload's.
func (w *wanted) fields(workload reconcilekit.Object, immutable bool) (fields []specField) {
	want, have := specOf(w.rest), specOf(workload)
	for i := range want.NumField() {
		f := want.Type().Field(i)
		if name := cmp.Or(jsonfield.Name(f), f.Name); name != "-" && slices.Contains(w.kind.ImmutableFields, name) == immutable {
			fields = append(fields, specField{name, want.Field(i), have.Field(i)})
		}
	}
	return fields
}

func (w *wanted) managed() managed {
	var fields []string
	for _, f := range w.fields(w.rest, false) {
		if !f.want.IsZero() {
			fields = append(fields, f.name)
		}
	}
	return managed{
		labels: child.KeysOf(w.rest.GetLabels()), annotations: child.KeysOf(w.rest.GetAnnotations()),
		podLabels: child.KeysOf(w.pod.Labels), podAnnotations: child.KeysOf(w.pod.Annotations), fields: child.KeyList(fields),
		finalizers: child.KeyList(slices.Clone(w.rest.GetFinalizers())),
	}
}

// fixed hashes the immutable fields.
func (w *wanted) fixed() digest { return digestOf(w.fields(w.rest, true), w.selector) }

// settings hashes the mutable fields, except the pod template and the replica count.
func (w *wanted) settings() digest {
	uncounted := w.withReplicas(nil)
	return digestOf(uncounted.fields(uncounted.rest, false))
}

func digestOf(fields []specField, values ...any) digest {
	for _, f := range fields {
		values = append(values, f.want.Interface())
	}
	data, _ := revision.Canonical(&values) // cannot fail: the whole template was encoded before
	return newDigest.bytes(data)
}

// podChanges lists what want sets and have lacks.
func podChanges(want, have corev1.PodTemplateSpec) []drift.Difference {
	// OpenYurt lists a toleration twice if both the template and the pool have it.
	have.Spec.Tolerations = distinct(slices.Clone(have.Spec.Tolerations))
	want.Spec.Tolerations = distinct(slices.Clone(want.Spec.Tolerations))
	return slices.DeleteFunc(drift.Changed("spec.template", &want, &have), func(d drift.Difference) bool {
		return strings.HasSuffix(d.Path, "["+restartedAt+"]") && d.Have > d.Want
	})
}

func (w *wanted) metadataChanges(workload reconcilekit.Object) []drift.Difference {
	return append(drift.Changed("metadata.labels", w.rest.GetLabels(), workload.GetLabels()),
		drift.Changed("metadata.annotations", w.rest.GetAnnotations(), workload.GetAnnotations())...)
}

// specChanges lists what we set in the mutable part of the spec and the workload lacks.
func (w *wanted) specChanges(workload reconcilekit.Object) []drift.Difference {
	changes := podChanges(w.pod, *w.kind.Parts(workload).Template)
	for _, f := range w.fields(workload, false) {
		changes = append(changes, f.changed()...)
	}
	return changes
}
