package poolsync

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/patching"
)

// customise applies the pool's patch or tweaks to a rendered workload.
func (s *Set) customise(workload reconcilekit.Object, p *Pool, revision string) *field.Error {
	before := metav1.ObjectMeta{
		Name: workload.GetName(), OwnerReferences: appendCopies(nil, workload.GetOwnerReferences()),
		Labels: maps.Clone(workload.GetLabels()), Annotations: maps.Clone(workload.GetAnnotations()),
	}

	var path *field.Path
	var fault *field.Error
	if p.Patch != nil {
		path = p.path().Child("patch")
		fault = patching.Strategic(workload, p.Patch.Raw, path)
	} else {
		path = tweaksPath.Key(p.Name)
		fault = s.tweak(workload, p, path)
	}
	if fault != nil {
		return fault
	}

	parts := s.Template.Kind.Parts(workload)
	if parts.Template != nil {
		s.restoreLabels(workload, parts.Template, p, before.Labels)
	}
	if changed := s.identityChange(workload, &before, p.Name); changed != "" {
		return field.Forbidden(path, "may not change "+changed)
	}
	if ptr.Deref(replicasOf(parts), 0) < 0 {
		return field.Invalid(path.Child("spec", "replicas"), field.OmitValueType{}, "must not be negative")
	}
	if s.checkPodLabels(parts.Template.Labels, p.Name, revision) != nil {
		return field.Forbidden(path, "leaves the pod's labels outside the selector")
	}

	ours, annotations := parseManaged(before.Annotations[managedKey]), workload.GetAnnotations()
	ours.labels = withChanges(ours.labels, before.Labels, workload.GetLabels())
	ours.annotations = withChanges(ours.annotations, before.Annotations, annotations)
	put(&annotations, managedKey, ours.String())
	if p.Patch != nil {
		annotations[s.Keys.PatchAnnotation] = string(p.Patch.Raw)
	} else {
		annotations[s.Keys.PoolAnnotation] = p.Name
	}
	workload.SetAnnotations(annotations)
	return nil
}

// restoreLabels puts back those of ours that a patch dropped by replacing all the
// labels. ours are the workload's from before. A patch that aims at the pool or
// revision label itself is left to be refused.
func (s *Set) restoreLabels(workload reconcilekit.Object, pod *corev1.PodTemplateSpec, p *Pool, ours map[string]string) {
	restore := func(labels *map[string]string, key, value string) {
		if _, found := (*labels)[key]; !found {
			put(labels, key, value)
		}
	}
	labels := workload.GetLabels()
	for key := range s.Selector.MatchLabels {
		if key != s.Keys.PoolLabel {
			restore(&labels, key, ours[key])
		}
	}
	if _, kept := pod.Labels[s.Keys.PoolLabel]; !kept {
		for key, value := range s.PodSelector.MatchLabels {
			if key != s.Keys.PoolLabel {
				restore(&pod.Labels, key, value)
			}
		}
	}
	for _, key := range []string{s.Keys.PoolLabel, s.Keys.RevisionLabel} {
		if value, had := ours[key]; had && (labels[key] != value || pod.Labels[key] != value) && !p.aimsAt(key) {
			restore(&labels, key, value)
			restore(&pod.Labels, key, value)
		}
	}
	workload.SetLabels(labels)
}

// aimsAt reports whether the pool's patch or tweaks remove a label by its name.
func (p *Pool) aimsAt(key string) bool {
	if p.Patch != nil {
		return patching.Nulls(p.Patch.Raw, key)
	}
	suffix := "/labels/" + strings.ReplaceAll(key, "/", "~1")
	return slices.ContainsFunc(p.Tweaks, func(t *Tweak) bool {
		return slices.ContainsFunc(t.Operations, func(op patching.Operation) bool { return strings.HasSuffix(op.Path, suffix) })
	})
}

// identityChange names what a patch changed of the things that tie a workload
// to its owner, its pool and its pods, or returns "".
func (s *Set) identityChange(workload reconcilekit.Object, before *metav1.ObjectMeta, poolName string) string {
	parts := s.Template.Kind.Parts(workload)
	both := func(key string) bool {
		return workload.GetLabels()[key] == before.Labels[key] && parts.Template.Labels[key] == before.Labels[key]
	}
	switch {
	case workload.GetName() != before.Name:
		return "metadata.name"
	case workload.GetNamespace() != s.Namespace:
		return "metadata.namespace"
	case !reflect.DeepEqual(workload.GetOwnerReferences(), before.OwnerReferences):
		return "metadata.ownerReferences"
	case !equality.Semantic.DeepEqual(*parts.Selector, s.selectorOf(poolName)):
		return "spec.selector"
	case parts.Template == nil:
		return "the pod template to nothing"
	case !both(s.Keys.PoolLabel):
		return "the label " + s.Keys.PoolLabel
	case !both(s.Keys.RevisionLabel):
		return "the label " + s.Keys.RevisionLabel
	}
	return ""
}
