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
		merged[i] = t.merge(&itsExt.InstanceSet.Spec).clone()
	}
	return merged
}

// merge shares with its inputs whatever it does not change, since a set may have
// thousands of templates.
func (t template) merge(spec *InstanceSetSpec) *InstanceTemplateExt {
	out := &InstanceTemplateExt{Name: t.Name, Replicas: t.replicas, PodTemplateSpec: spec.Template}
	out.Labels, out.Annotations = overlaid(out.Labels, t.Labels), overlaid(out.Annotations, t.Annotations)

	pod := &out.Spec
	pod.InitContainers, pod.Containers = slices.Clone(pod.InitContainers), slices.Clone(pod.Containers)
	if len(pod.Containers) > 0 {
		t.mergeFirstContainer(&pod.Containers[0])
	}
	for c := range podupdate.Containers(pod) {
		if image, ok := t.Images[c.Name]; ok {
			c.Image = image
		}
	}
	if p := t.SchedulingPolicy; p != nil {
		pod.SchedulerName, pod.NodeSelector, pod.NodeName = p.SchedulerName, p.NodeSelector, p.NodeName
		pod.Affinity, pod.Tolerations, pod.TopologySpreadConstraints = p.Affinity, p.Tolerations, p.TopologySpreadConstraints
	}
	out.VolumeClaimTemplates = upsert(slices.Clone(spec.VolumeClaimTemplates), t.VolumeClaimTemplates,
		func(c *corev1.PersistentVolumeClaim) string { return c.Name })
	return out
}

func (t template) mergeFirstContainer(c *corev1.Container) {
	if len(t.Env) > 0 {
		c.Env = upsert(append(make([]corev1.EnvVar, 0, len(c.Env)+len(t.Env)), c.Env...), t.Env, func(e *corev1.EnvVar) string { return e.Name })
	}
	if t.Resources != nil {
		c.Resources.Limits, c.Resources.Requests = overlaid(c.Resources.Limits, t.Resources.Limits), overlaid(c.Resources.Requests, t.Resources.Requests)
	}
}

func (t *InstanceTemplateExt) clone() *InstanceTemplateExt {
	out := &InstanceTemplateExt{Name: t.Name, Replicas: t.Replicas, PodTemplateSpec: *t.DeepCopy(), VolumeClaimTemplates: slices.Clone(t.VolumeClaimTemplates)}
	for i := range out.VolumeClaimTemplates {
		out.VolumeClaimTemplates[i] = *t.VolumeClaimTemplates[i].DeepCopy()
	}
	return out
}

// overlaid is overlay on a copy of base, or base itself if there is nothing to write.
func overlaid[M ~map[K]V, K comparable, V any](base, over M) M {
	if len(over) == 0 {
		return base
	}
	return overlay(maps.Clone(base), over)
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
