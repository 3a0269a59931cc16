package poolsync

import (
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/child"
)

// restartedAt is the pod annotation that kubectl rollout restart sets. A template
// that was copied from a cluster may have one too, and then the later time wins.
const restartedAt = "kubectl.kubernetes.io/restartedAt"

// Render makes workload, which is of the template's kind, that of pool p at the
// given revision. After an error the workload is as it was.
func (s *Set) Render(workload reconcilekit.Object, p *Pool, revision string) error {
	if revision != "" && !isLabelValue(revision) {
		return Invalid(field.Invalid(field.NewPath("revision"), revision, labelValueRule))
	}
	return s.renderOnto(workload, p, revision)
}

// noLabel, which is not a valid label value, means that there is no revision label.
// A workload that was taken over may have none on its pods: adding one would restart them.
const noLabel = "-"

func (s *Set) renderOnto(workload reconcilekit.Object, p *Pool, revision string) error {
	if fault := s.check(p, revision); fault != nil {
		return Invalid(fault)
	}
	name := workload.GetName()
	if name == "" {
		if name = s.workloadName(s.Template.Kind, p.Name, 0); name == "" {
			return Invalid(s.badName())
		}
	}
	refs, err := child.WithOwner(workload.GetOwnerReferences(), s.Owner)
	if err != nil {
		return err
	}
	// Only a patch can still fail, so only a patch pays for a copy.
	target, patched := workload, p.Patch != nil || len(p.Tweaks) > 0
	if patched {
		target = child.Copy(workload)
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

	labels := before.labels.Strip(workload.GetLabels())
	maps.Copy(labels, template.Labels)
	maps.Copy(labels, s.Selector.MatchLabels)
	s.putOwnLabels(&labels, p.Name, revision)
	workload.SetLabels(labels)

	annotations := before.annotations.Strip(workload.GetAnnotations())
	maps.Copy(annotations, template.Annotations)
	if p.NodeLabel != "" {
		annotations[s.Keys.PoolAnnotation] = p.Name
	} else {
		annotations[s.Keys.PatchAnnotation] = ""
	}
	annotations[managedKey] = managed{labels: child.KeysOf(template.Labels, s.Selector.MatchLabels), annotations: child.KeysOf(template.Annotations)}.String()
	workload.SetAnnotations(annotations)
}

func (s *Set) renderSpec(workload reconcilekit.Object, p *Pool, revision string) {
	parts := s.Template.Kind.Parts(workload)
	restarted := parts.Template.Annotations[restartedAt]
	liveReplicas := replicasOf(parts)

	s.Template.copySpecTo(workload)
	parts = s.Template.Kind.Parts(workload)
	*parts.Selector = s.selectorOf(p.Name)
	if parts.Replicas != nil {
		if *parts.Replicas = liveReplicas; p.Replicas != nil {
			*parts.Replicas = ptr.To(*p.Replicas)
		}
	}
	if parts.RevisionHistoryLimit != nil && s.RevisionHistoryLimit != nil {
		*parts.RevisionHistoryLimit = ptr.To(*s.RevisionHistoryLimit)
	}

	pod := parts.Template
	s.putOwnLabels(&pod.Labels, p.Name, revision)
	if restarted > pod.Annotations[restartedAt] {
		put(&pod.Annotations, restartedAt, restarted)
	}
	if p.NodeLabel != "" {
		put(&pod.Spec.NodeSelector, p.NodeLabel, p.Name)
	}
	confine(&pod.Spec, p.Term)
	pod.Spec.Tolerations = distinct(appendCopies(pod.Spec.Tolerations, p.Tolerations))
}

// selectorOf returns the selector of a pool's workload.
func (s *Set) selectorOf(poolName string) *metav1.LabelSelector {
	selector := s.PodSelector.DeepCopy()
	put(&selector.MatchLabels, s.Keys.PoolLabel, poolName)
	return selector
}

func (s *Set) putOwnLabels(labels *map[string]string, poolName, revision string) {
	put(labels, s.Keys.PoolLabel, poolName)
	if (*labels)[s.Keys.RevisionLabel] = revision; revision == noLabel {
		delete(*labels, s.Keys.RevisionLabel)
	}
}

func put[M ~map[K]V, K comparable, V any](m *M, key K, value V) {
	if *m == nil {
		*m = M{}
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
