package instanceset

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/history"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/podupdate"
	"github.com/reconcilekit/reconcilekit/internal/child"
)

func (s *scope) newPod(m *member, b *history.Blueprint) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: s.childMeta(m.name), Spec: *b.Template.Spec.DeepCopy()}
	pod.Finalizers = slices.Clone(b.Template.Finalizers)
	pod.Spec.Hostname, pod.Spec.Subdomain = m.name, validServiceName(pod.Spec.Subdomain)
	// The gate and the resize policy are no part of the revision, so that adding them restarts nothing.
	if s.opts.PodStatus != nil && !podupdate.GateOf(pod).Present {
		pod.Spec.ReadinessGates = append(pod.Spec.ReadinessGates, corev1.PodReadinessGate{ConditionType: podupdate.ReadinessGate})
	}
	if s.opts.Resizer != nil {
		podupdate.RestartForMemory(&pod.Spec)
	}
	volumes := make([]corev1.Volume, len(b.Volumes))
	for i, v := range b.Volumes {
		volumes[i].Name = v.Name
		volumes[i].PersistentVolumeClaim = &corev1.PersistentVolumeClaimVolumeSource{ClaimName: v.PVCName(s.set.Name, m.name)}
	}
	pod.Spec.Volumes = upsert(pod.Spec.Volumes, volumes, func(v *corev1.Volume) string { return v.Name })
	if env := s.firstBoot(m); len(env) > 0 {
		for c := range podupdate.Containers(&pod.Spec) {
			c.Env = upsert(c.Env, (&corev1.Container{Env: env}).DeepCopy().Env, func(e *corev1.EnvVar) string { return e.Name })
		}
	}
	if role, ok := b.Template.Labels[s.keys.Role]; ok {
		pod.Labels[s.keys.Role] = role
	}
	if m.outside || m.doubted {
		pod.Labels[outsideKey] = m.outsideLabel()
	}
	s.restamp(pod, m, b, freshlyApplied(b))
	return pod
}

func (s *scope) firstBoot(m *member) []corev1.EnvVar {
	if s.opts.FirstBoot == nil {
		return nil
	}
	return s.opts.FirstBoot(Boot{Instance: m.name, Founder: m.founder})
}

func freshlyApplied(b *history.Blueprint) *applied {
	images := podupdate.Images(&b.Template.Spec)
	return &applied{Images: images, Unconfirmed: slices.Sorted(maps.Keys(images)), Generation: 1}
}

// appliedTo returns the pod's record for editing. A pod that has lost its
// annotations is taken as just created from its revision.
func appliedTo(m *member, b *history.Blueprint) *applied {
	if m.applied == nil {
		return freshlyApplied(b).confirmed(m.pod).likeNew(m.pod, b)
	}
	return m.applied.confirmed(m.pod).likeNew(m.pod, b)
}

// likeNew gives a pod that has the images of b the record of a new one, so that the
// record does not depend on how it came by them. A nil b is a revision that was lost.
func (a *applied) likeNew(pod *corev1.Pod, b *history.Blueprint) *applied {
	if a.Unconfirmed, a.Generation = nil, 0; b != nil && pod.Generation > 0 {
		if fresh := freshlyApplied(b); maps.Equal(a.Images, fresh.Images) {
			a.Unconfirmed, a.Generation = fresh.Unconfirmed, fresh.Generation
		}
	}
	return a
}

// editedPod is the pod with edited images restored and, unless to is nil, on that revision.
func (s *scope) editedPod(m *member, from, to *history.Blueprint, now time.Time) *corev1.Pod {
	pod, a := m.pod.DeepCopy(), appliedTo(m, from)
	for c := range podupdate.Containers(&pod.Spec) {
		c.Image = cmp.Or(a.Images[c.Name], c.Image)
	}
	if to != nil {
		podupdate.Edit(&pod.Spec, &from.Template.Spec, &to.Template.Spec)
		a.Images = overlay(a.Images, podupdate.ChangedImages(&from.Template.Spec, &to.Template.Spec))
	}
	if changed := podupdate.NoteRestarts(m.pod, pod, now); len(changed) > 0 {
		a.Unconfirmed, a.Generation = changed, pod.Generation+1
	}
	delete(pod.Annotations, inputsAnnotation)
	delete(pod.Annotations, refusedAnnotation)
	delete(pod.Annotations, podupdate.ResizingKey)
	s.restamp(pod, m, cmp.Or(to, from), a)
	return pod
}

// restamp gives a pod the labels and annotations of b in place of those that a
// lists, then its identity, and records that in a. If the revision was lost, b is
// nil: it mends the identity and takes the rest as it is.
func (s *scope) restamp(pod *corev1.Pod, m *member, b *history.Blueprint, a *applied) {
	identity, _ := s.keys.identity(s.set.Name, m.templateName)
	identity[s.keys.Instance], identity[revisionLabelKey] = m.name, m.current
	if b != nil {
		identity[revisionLabelKey] = b.Hash
		own := child.KeysOf(identity, labels.Set{s.keys.Role: ""}).Strip(b.Template.Labels)
		pod.Labels = overlay(a.Labels.Strip(pod.Labels), own)
		pod.Annotations = overlay(a.Annotations.Strip(pod.Annotations), b.Template.Annotations)
		a.Labels, a.Annotations = child.KeysOf(own), child.KeysOf(b.Template.Annotations)
	}
	s.recordOwner(pod)
	// These are a StatefulSet's, for Services and monitoring that select by them. A template may have its own.
	pod.Labels = labels.Merge(labels.Set{appsv1.StatefulSetPodNameLabel: m.name, appsv1.PodIndexLabel: strconv.Itoa(int(m.ordinal))}, pod.Labels)
	if pod.Labels = labels.Merge(pod.Labels, identity); a != nil {
		a.stamp(pod, identity[revisionLabelKey])
	}
}
