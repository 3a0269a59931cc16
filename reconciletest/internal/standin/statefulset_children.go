package standin

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/reconcilekit/reconcilekit/reconciletest/internal/apiserver"
)

// revisionData is the content of a StatefulSet's ControllerRevision.
type revisionData struct {
	Spec struct {
		Template struct {
			Patch string `json:"$patch"`
			corev1.PodTemplateSpec
		} `json:"template"`
	} `json:"spec"`
}

func (s *statefulSync) revision(name string) *appsv1.ControllerRevision {
	revision, _ := s.lookup(revisionKind, s.set.Namespace, name).(*appsv1.ControllerRevision)
	return revision
}

func (s *statefulSync) recordRevisions() {
	set := s.set
	s.current, s.update = set.Status.CurrentRevision, set.Name+"-"+templateHash(&set.Spec.Template)
	if s.revision(s.update) == nil {
		var data revisionData
		data.Spec.Template.Patch, data.Spec.Template.PodTemplateSpec = "replace", set.Spec.Template
		raw, _ := json.Marshal(data) // it came from JSON or protobuf
		// If a webhook refuses, pods are made from the set's own template.
		_, _ = s.create(&appsv1.ControllerRevision{
			ObjectMeta: metav1.ObjectMeta{Namespace: set.Namespace, Name: s.update, Labels: set.Spec.Template.Labels, OwnerReferences: controlledBy(set, statefulSetKind)},
			Data:       runtime.RawExtension{Raw: raw},
			Revision:   set.Generation,
		})
	}
	if s.revision(s.current) == nil {
		s.current = s.update
	}
}

// templateFor returns the revision on which the pod of an ordinal is created.
func (s *statefulSync) templateFor(ordinal int) (string, *corev1.PodTemplateSpec) {
	strategy, heldBack := s.set.Spec.UpdateStrategy, s.partition()
	if strategy.Type == appsv1.RollingUpdateStatefulSetStrategyType && strategy.RollingUpdate == nil {
		heldBack = int(s.set.Status.CurrentReplicas)
	}
	if s.current != s.update && ordinal < s.first+heldBack {
		var data revisionData
		if revision := s.revision(s.current); revision != nil && json.Unmarshal(revision.Data.Raw, &data) == nil {
			return s.current, &data.Spec.Template.PodTemplateSpec
		}
	}
	return s.update, &s.set.Spec.Template
}

func (s *statefulSync) podName(ordinal int) string {
	return s.set.Name + "-" + strconv.Itoa(ordinal)
}

func (s *statefulSync) createPod(ordinal int) {
	name := s.podName(ordinal)
	if s.lookup(podKind, s.set.Namespace, name) != nil {
		return
	}
	revision, template := s.templateFor(ordinal)
	pod := newPod(template, s.set, statefulSetKind)
	pod.Name, pod.Spec.Hostname, pod.Spec.Subdomain = name, name, s.set.Spec.ServiceName
	pod.Labels = labels.Merge(pod.Labels, labels.Set{
		appsv1.StatefulSetRevisionLabel: revision, appsv1.StatefulSetPodNameLabel: name, appsv1.PodIndexLabel: strconv.Itoa(ordinal),
	})
	for i := range s.set.Spec.VolumeClaimTemplates {
		claim := &s.set.Spec.VolumeClaimTemplates[i]
		if !s.ensureClaim(claim, claim.Name+"-"+name) {
			return
		}
		pod.Spec.Volumes = append(slices.DeleteFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == claim.Name }), corev1.Volume{
			Name:         claim.Name,
			VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name + "-" + name}},
		})
	}
	// A refusal shows nowhere, as with the real controller, which only sends an event.
	if created, err := s.create(pod); err == nil {
		s.pods[ordinal] = created.(*corev1.Pod)
	}
}

// adopt takes every ownerless pod that has one of the set's names and matches its selector.
func (s *statefulSync) adopt(orphans []*corev1.Pod) {
	selector, err := metav1.LabelSelectorAsSelector(s.set.Spec.Selector)
	for _, pod := range orphans {
		ordinal, _ := strconv.Atoi(strings.TrimPrefix(pod.Name, s.set.Name+"-"))
		if err == nil && ordinal >= 0 && pod.Name == s.podName(ordinal) && pod.Namespace == s.set.Namespace && selector.Matches(labels.Set(pod.Labels)) {
			s.pods[ordinal] = edit(s.step, apiserver.Patch, pod, func(pod *corev1.Pod) {
				pod.OwnerReferences = append(pod.OwnerReferences, controlledBy(s.set, statefulSetKind)...)
			})
		}
	}
}

func (s *statefulSync) ensureClaim(template *corev1.PersistentVolumeClaim, name string) (usable bool) {
	if existing := s.lookup(claimKind, s.set.Namespace, name); existing != nil {
		return !terminating(existing)
	}
	claim := *template
	claim.Namespace, claim.Name = s.set.Namespace, name
	if selector := s.set.Spec.Selector; selector != nil {
		claim.Labels = labels.Merge(claim.Labels, selector.MatchLabels)
	}
	if s.set.Spec.PersistentVolumeClaimRetentionPolicy.WhenDeleted == appsv1.DeletePersistentVolumeClaimRetentionPolicyType {
		claim.OwnerReferences = controlledBy(s.set, statefulSetKind)
	}
	_, err := s.create(&claim)
	return err == nil
}

func (s *statefulSync) releaseClaims(ordinal int) {
	if s.set.Spec.PersistentVolumeClaimRetentionPolicy.WhenScaled != appsv1.DeletePersistentVolumeClaimRetentionPolicyType {
		return
	}
	for _, template := range s.set.Spec.VolumeClaimTemplates {
		if claim := s.lookup(claimKind, s.set.Namespace, template.Name+"-"+s.podName(ordinal)); claim != nil {
			s.delete(claim, apiserver.DeleteOptions{})
		}
	}
}
