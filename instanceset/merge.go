package instanceset

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/podupdate"
)

// InstanceTemplateExt is a template merged with the set's pod and PVCs: all
// that is needed to make its instances.
type InstanceTemplateExt struct {
	// Name is the template's name. It hides the pod template's.
	Name string
	// Replicas is the number of instances made from it.
	Replicas int32
	corev1.PodTemplateSpec
	// VolumeClaimTemplates are the set's, with the template's laid over them.
	VolumeClaimTemplates []corev1.PersistentVolumeClaim
}

// BuildInstanceTemplateExt merges each template over the set's pod and PVCs,
// by the rules on the fields of [InstanceTemplate]. The results are sorted by
// name and share no memory with the input. It returns nil for an itsExt that
// [NewPodNameBuilder] would refuse, such as nil.
func BuildInstanceTemplateExt(itsExt *InstanceSetExt) []*InstanceTemplateExt {
	list, err := itsExt.templates()
	if err != nil {
		return nil
	}
	merged := make([]*InstanceTemplateExt, len(list))
	for i, t := range list {
		merged[i] = t.merge(&itsExt.InstanceSet.Spec)
	}
	return merged
}

func (t template) merge(spec *InstanceSetSpec) *InstanceTemplateExt {
	out := &InstanceTemplateExt{Name: t.Name, Replicas: t.replicas}
	spec.Template.DeepCopyInto(&out.PodTemplateSpec)
	out.Labels = overlay(out.Labels, t.Labels)
	out.Annotations = overlay(out.Annotations, t.Annotations)

	pod := &out.Spec
	if len(pod.Containers) > 0 {
		t.mergeFirstContainer(&pod.Containers[0])
	}
	for c := range podupdate.Containers(pod) {
		if image, ok := t.Images[c.Name]; ok {
			c.Image = image
		}
	}
	if p := t.SchedulingPolicy.DeepCopy(); p != nil {
		pod.SchedulerName, pod.NodeSelector, pod.NodeName = p.SchedulerName, p.NodeSelector, p.NodeName
		pod.Affinity, pod.Tolerations, pod.TopologySpreadConstraints = p.Affinity, p.Tolerations, p.TopologySpreadConstraints
	}

	pvcs := upsert(slices.Clone(spec.VolumeClaimTemplates), t.VolumeClaimTemplates,
		func(c *corev1.PersistentVolumeClaim) string { return c.Name })
	for i := range pvcs {
		pvcs[i] = *pvcs[i].DeepCopy()
	}
	out.VolumeClaimTemplates = pvcs
	return out
}

func (t template) mergeFirstContainer(c *corev1.Container) {
	env := make([]corev1.EnvVar, len(t.Env))
	for i := range env {
		t.Env[i].DeepCopyInto(&env[i])
	}
	c.Env = upsert(c.Env, env, func(e *corev1.EnvVar) string { return e.Name })
	if t.Resources != nil {
		c.Resources.Limits = overlay(c.Resources.Limits, t.Resources.Limits.DeepCopy())
		c.Resources.Requests = overlay(c.Resources.Requests, t.Resources.Requests.DeepCopy())
	}
}

// overlay writes over into base, which it makes if need be.
func overlay[M ~map[K]V, K comparable, V any](base, over M) M {
	if base == nil && len(over) > 0 {
		base = make(M, len(over))
	}
	maps.Copy(base, over)
	return base
}

// upsert puts each entry in the place of the first of its name in list, or at the end.
func upsert[T any](list, entries []T, name func(*T) string) []T {
	if len(entries) == 0 {
		return list
	}
	first := make(map[string]int, len(list))
	for i := len(list) - 1; i >= 0; i-- {
		first[name(&list[i])] = i
	}
	for i := range entries {
		key := name(&entries[i])
		if at, ok := first[key]; ok {
			list[at] = entries[i]
		} else {
			first[key] = len(list)
			list = append(list, entries[i])
		}
	}
	return list
}
