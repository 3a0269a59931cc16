package poolsync

import (
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	owner "github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/internal/patching"
)

// restartedAt is the pod annotation that kubectl rollout restart sets. A template
// that was copied from a cluster may have one too, and then the later time wins.
const restartedAt = "kubectl.kubernetes.io/restartedAt"

// Render makes workload, which is of the template's kind, that of pool p at the
// given revision. After an error the workload is as it was.
func (s *Set) Render(workload reconcilekit.Object, p *Pool, revision string) error {
	if fault := s.check(p, revision); fault != nil {
		return Invalid(fault)
	}
	name := workload.GetName()
	if name == "" {
		if name = s.workloadName(s.Template.Kind, p.Name, 0); name == "" {
			return Invalid(s.badName())
		}
	}
	refs, err := owner.WithOwner(workload.GetOwnerReferences(), s.Owner)
	if err != nil {
		return err
	}
	// Only a patch can still fail, so only a patch pays for a copy.
	target, patched := workload, p.Patch != nil || len(p.Tweaks) > 0
	if patched {
		target = clone(workload)
	}
	target.SetName(name)
	target.SetNamespace(s.Namespace)
	target.SetOwnerReferences(refs)
	s.renderMetadata(target, p, revision)
	s.renderSpec(target, p, revision)
	if patched {
		if fault := s.customise(target, p, revision); fault != nil {
			return Invalid(fault)
		}
		reflect.ValueOf(workload).Elem().Set(reflect.ValueOf(target).Elem())
	}
	return nil
}

// renderMetadata makes new maps, since the old ones may be shared with a cache.
func (s *Set) renderMetadata(workload reconcilekit.Object, p *Pool, revision string) {
	before, template := parseManaged(workload.GetAnnotations()[managedKey]), s.Template.meta

	labels := before.labels.strip(workload.GetLabels())
	maps.Copy(labels, template.Labels)
	maps.Copy(labels, s.Selector.MatchLabels)
	labels[s.Keys.RevisionLabel] = revision
	labels[s.Keys.PoolLabel] = p.Name
	workload.SetLabels(labels)

	annotations := before.annotations.strip(workload.GetAnnotations())
	maps.Copy(annotations, template.Annotations)
	if p.NodeLabel != "" {
		annotations[s.Keys.PoolAnnotation] = p.Name
	} else {
		annotations[s.Keys.PatchAnnotation] = ""
	}
	annotations[managedKey] = managed{labels: keysOf(template.Labels, s.Selector.MatchLabels), annotations: keysOf(template.Annotations)}.String()
	workload.SetAnnotations(annotations)
}

func (s *Set) renderSpec(workload reconcilekit.Object, p *Pool, revision string) {
	parts := s.Template.Kind.Parts(workload)
	restarted := parts.Template.Annotations[restartedAt]
	liveReplicas := replicasOf(parts)

	s.Template.copySpecTo(workload)
	parts = s.Template.Kind.Parts(workload)
	selector := s.PodSelector.DeepCopy()
	put(&selector.MatchLabels, s.Keys.PoolLabel, p.Name)
	*parts.Selector = selector
	if parts.Replicas != nil {
		if *parts.Replicas = liveReplicas; p.Replicas != nil {
			*parts.Replicas = ptr.To(*p.Replicas)
		}
	}
	if parts.RevisionHistoryLimit != nil && s.RevisionHistoryLimit != nil {
		*parts.RevisionHistoryLimit = ptr.To(*s.RevisionHistoryLimit)
	}

	pod := parts.Template
	put(&pod.Labels, s.Keys.PoolLabel, p.Name)
	put(&pod.Labels, s.Keys.RevisionLabel, revision)
	if restarted > pod.Annotations[restartedAt] {
		put(&pod.Annotations, restartedAt, restarted)
	}
	if p.NodeLabel != "" {
		put(&pod.Spec.NodeSelector, p.NodeLabel, p.Name)
	}
	confine(&pod.Spec, p.Term)
	pod.Spec.Tolerations = distinct(appendCopies(pod.Spec.Tolerations, p.Tolerations))
}

func put(m *map[string]string, key, value string) {
	if *m == nil {
		*m = map[string]string{}
	}
	(*m)[key] = value
}

func appendCopies[T any, P interface {
	*T
	DeepCopyInto(*T)
}](list, items []T) []T {
	list = append(list, items...)
	added := list[len(list)-len(items):]
	for i := range items {
		P(&items[i]).DeepCopyInto(&added[i])
	}
	return list
}

// confine keeps a pod to the nodes that match term. A node need match only
// one of a pod's terms, so term joins each of them.
func confine(pod *corev1.PodSpec, term *corev1.NodeSelectorTerm) {
	if term == nil || len(term.MatchExpressions)+len(term.MatchFields) == 0 {
		return
	}
	required := orNew(&orNew(&orNew(&pod.Affinity).NodeAffinity).RequiredDuringSchedulingIgnoredDuringExecution)
	if len(required.NodeSelectorTerms) == 0 {
		required.NodeSelectorTerms = make([]corev1.NodeSelectorTerm, 1)
	}
	for i := range required.NodeSelectorTerms {
		t := &required.NodeSelectorTerms[i]
		t.MatchExpressions = appendCopies(t.MatchExpressions, term.MatchExpressions)
		t.MatchFields = appendCopies(t.MatchFields, term.MatchFields)
	}
}

func orNew[T any](pointer **T) *T {
	if *pointer == nil {
		*pointer = new(T)
	}
	return *pointer
}

// distinct drops repeated tolerations, in place.
func distinct(tolerations []corev1.Toleration) []corev1.Toleration {
	type identity struct {
		corev1.Toleration
		seconds int64
		timed   bool
	}
	seen := map[identity]bool{}
	return slices.DeleteFunc(tolerations, func(t corev1.Toleration) bool {
		id := identity{t, ptr.Deref(t.TolerationSeconds, 0), t.TolerationSeconds != nil}
		id.TolerationSeconds = nil
		repeated := seen[id]
		seen[id] = true
		return repeated
	})
}

// customise applies the pool's patch or tweaks to a rendered workload.
func (s *Set) customise(workload reconcilekit.Object, p *Pool, revision string) *field.Error {
	before := metav1.ObjectMeta{
		Name: workload.GetName(), OwnerReferences: appendCopies(nil, workload.GetOwnerReferences()),
		Labels: maps.Clone(workload.GetLabels()), Annotations: maps.Clone(workload.GetAnnotations()),
	}
	selector := (*s.Template.Kind.Parts(workload).Selector).DeepCopy()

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
	if changed := s.identityChange(workload, &before, selector, p.Name, revision); changed != "" {
		return field.Forbidden(path, "may not change "+changed)
	}
	if n := ptr.Deref(replicasOf(parts), 0); n < 0 {
		return field.Invalid(path.Child("spec", "replicas"), n, "must not be negative")
	}
	if !selects(selector, parts.Template.Labels) {
		return field.Forbidden(path, "leaves the pod's labels outside the selector")
	}

	ours, annotations := parseManaged(before.Annotations[managedKey]), workload.GetAnnotations()
	ours.labels = ours.labels.withChanges(before.Labels, workload.GetLabels())
	ours.annotations = ours.annotations.withChanges(before.Annotations, annotations)
	put(&annotations, managedKey, ours.String())
	if p.Patch != nil {
		annotations[s.Keys.PatchAnnotation] = string(p.Patch.Raw)
	} else {
		annotations[s.Keys.PoolAnnotation] = p.Name
	}
	workload.SetAnnotations(annotations)
	return nil
}

// identityChange names what a patch changed of the things that tie a workload
// to its owner, its pool and its pods, or returns "".
func (s *Set) identityChange(workload reconcilekit.Object, before *metav1.ObjectMeta, selector *metav1.LabelSelector, poolName, revision string) string {
	parts := s.Template.Kind.Parts(workload)
	both := func(key, value string) bool {
		return workload.GetLabels()[key] == value && parts.Template.Labels[key] == value
	}
	switch {
	case workload.GetName() != before.Name:
		return "metadata.name"
	case workload.GetNamespace() != s.Namespace:
		return "metadata.namespace"
	case !reflect.DeepEqual(workload.GetOwnerReferences(), before.OwnerReferences):
		return "metadata.ownerReferences"
	case !equality.Semantic.DeepEqual(*parts.Selector, selector):
		return "spec.selector"
	case parts.Template == nil:
		return "the pod template to nothing"
	case !both(s.Keys.PoolLabel, poolName):
		return "the label " + s.Keys.PoolLabel
	case !both(s.Keys.RevisionLabel, revision):
		return "the label " + s.Keys.RevisionLabel
	}
	return ""
}
