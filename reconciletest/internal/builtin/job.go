package builtin

import (
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
)

func validateJobUpdate(job, old *batchv1.Job) field.ErrorList {
	now, was := &job.Spec.Template, &old.Spec.Template
	if ptr.Deref(old.Spec.Suspend, false) && old.Status.StartTime == nil {
		now, was = withoutScheduling(now), withoutScheduling(was)
	}
	return append(immutableIf(!equality.Semantic.DeepEqual(job.Spec.Selector, old.Spec.Selector), specPath.Child("selector")),
		immutableIf(!equivalent(now, was), specPath.Child("template"))...)
}

// withoutScheduling leaves out what a queue may change in a suspended Job that has never started.
func withoutScheduling(template *corev1.PodTemplateSpec) *corev1.PodTemplateSpec {
	template = template.DeepCopy()
	template.Labels, template.Annotations = nil, nil
	spec := &template.Spec
	spec.NodeSelector, spec.Tolerations, spec.SchedulingGates = nil, nil, nil
	fillPointer(&spec.Affinity, corev1.Affinity{})
	spec.Affinity.NodeAffinity = nil
	return template
}
