package instanceset

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/internal/child"
)

func (s *scope) newPVC(p *policy, m *member, t *pvcTemplate) *corev1.PersistentVolumeClaim {
	pvc := &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: t.PVCName(s.set.Name, m.name), Namespace: s.set.Namespace, Finalizers: slices.Clone(t.finalizers)},
		Spec:       *t.spec.DeepCopy(),
	}
	pvc.Annotations = child.Keys(corev1.BetaStorageClassAnnotation).Only(t.annotations)
	s.labelPVC(pvc, m, t)
	s.setRetention(pvc, wantedRetention(p, m, retention{}, true))
	if m.outside {
		child.Annotate(pvc, outsideKey, "true") // the service may be silent by the next pass
	}
	return pvc
}

func (s *scope) templateOfPVC(m *member, pvc *corev1.PersistentVolumeClaim) *pvcTemplate {
	for i, v := range m.rendered.Volumes {
		if v.Names(pvc.Name, s.set.Name, m.name) {
			return &m.rendered.pvcs[i]
		}
	}
	return nil
}

// labelPVC gives a PVC the metadata of t, which may be nil, and its identity.
func (s *scope) labelPVC(pvc *corev1.PersistentVolumeClaim, m *member, t *pvcTemplate) {
	if t != nil && pvc.Annotations[appliedAnnotation] != t.applied {
		before := ptr.Deref(parseApplied(pvc.Annotations[appliedAnnotation]), applied{})
		pvc.Labels = overlay(before.Labels.Strip(pvc.Labels), t.labels)
		// The server lets nobody add, change or remove this one.
		const fixed child.Keys = corev1.BetaStorageClassAnnotation
		pvc.Annotations = overlay(fixed.Strip(overlay(before.Annotations.Strip(pvc.Annotations), t.annotations)), fixed.Only(pvc.Annotations))
		child.Annotate(pvc, appliedAnnotation, t.applied)
	}
	// The target of an outdated instance may be refused, and says nothing of where its data is.
	if t != nil && (m.current == m.target || m.current == "" && pvc.Annotations[mountedAtKey] == "") {
		child.Annotate(pvc, mountedAtKey, strings.Join(pathsOf(m.rendered.Blueprint, t.Volume), "\n"))
	}
	if s.keys.Template == TemplateNameLabelKey {
		delete(pvc.Labels, instanceTemplateLabelKey)
	}
	pvc.Labels = labels.Merge(pvc.Labels, m.template.pvcLabels)
	pvc.Labels[s.keys.Instance] = m.name
	s.recordOwner(pvc)
}

func (s *scope) pvcLabelled(pvc *corev1.PersistentVolumeClaim, m *member, t *pvcTemplate) bool {
	template, _ := s.keys.templateOf(pvc.Labels)
	return (t == nil || pvc.Annotations[appliedAnnotation] == t.applied) && pvc.Annotations[ownerAnnotation] == s.ownerText &&
		template == m.template.name && pvc.Labels[s.keys.Instance] == m.name && m.template.hasPVCLabels.Matches(labels.Set(pvc.Labels))
}
