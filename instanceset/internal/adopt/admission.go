package adopt

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/podupdate"
	"github.com/reconcilekit/reconcilekit/internal/poddefaults"
)

// beforeAdmission returns the pod's spec without what the server, its admission plugins,
// the scheduler and well-known webhooks add to a pod made from want. asked is want, normalized.
func beforeAdmission(want *corev1.PodTemplateSpec, asked *corev1.PodSpec, pod *corev1.Pod, claimed sets.Set[string]) *corev1.PodSpec {
	have := pod.Spec.DeepCopy()
	normalize(have)
	removeInjected(asked, have, claimed)
	removeScheduling(asked, have)

	have.ImagePullSecrets = only(have.ImagePullSecrets, asked.ImagePullSecrets)
	have.ReadinessGates = only(have.ReadinessGates, asked.ReadinessGates) // load balancers add theirs
	if asked.Resources != nil && have.Resources != nil {
		// The pod's own requests default to its containers', or to its limits.
		maps.DeleteFunc(have.Resources.Requests, func(name corev1.ResourceName, _ resource.Quantity) bool { return !has(asked.Resources.Requests, name) })
	}
	constrained := has(pod.Annotations, "openshift.io/scc")
	if constrained {
		have.SecurityContext = onlySet(have.SecurityContext, asked.SecurityContext)
	}
	written, ranged := containersOf(&want.Spec), limitRanged(pod)
	for c := range podupdate.Containers(have) {
		w := written[c.Name]
		if w == nil {
			continue
		}
		if w.ImagePullPolicy == "" {
			// It may be AlwaysPullImages', or the default of an image that was replaced in place.
			c.ImagePullPolicy = poddefaults.PullPolicy(c.Image)
		}
		maps.DeleteFunc(c.Resources.Limits, func(name corev1.ResourceName, _ resource.Quantity) bool {
			return !has(w.Resources.Limits, name) && ranged.Has(rangedAmount{c.Name, "limit", name})
		})
		maps.DeleteFunc(c.Resources.Requests, func(name corev1.ResourceName, _ resource.Quantity) bool {
			return !has(w.Resources.Requests, name) && !has(w.Resources.Limits, name) && ranged.Has(rangedAmount{c.Name, "request", name})
		})
		if constrained {
			c.SecurityContext = onlySet(c.SecurityContext, w.SecurityContext)
		}
		// The server copies the annotation to the field.
		if c.SecurityContext != nil && orZero(w.SecurityContext).AppArmorProfile == nil &&
			has(want.Annotations, corev1.DeprecatedAppArmorBetaContainerAnnotationKeyPrefix+c.Name) {
			c.SecurityContext.AppArmorProfile = nil
		}
	}
	return have
}

func removeScheduling(asked, have *corev1.PodSpec) {
	have.SchedulingGates = asked.SchedulingGates // which go before the pod runs
	if asked.NodeName == "" {
		have.NodeName = ""
	}
	if asked.PriorityClassName == "" {
		have.PriorityClassName = "" // the cluster's default class
	}
	// These follow from the priority class and the runtime class, and may not say otherwise.
	have.Priority, have.PreemptionPolicy, have.Overhead = asked.Priority, asked.PreemptionPolicy, asked.Overhead
	if have.RuntimeClassName != nil {
		maps.DeleteFunc(have.NodeSelector, func(key, _ string) bool { return !has(asked.NodeSelector, key) })
	}

	requested, named := sets.New[string](), sets.New[key]()
	for c := range podupdate.Containers(have) {
		for name := range c.Resources.Requests {
			requested.Insert(string(name))
		}
	}
	for i := range asked.Tolerations {
		k, _ := keyOf(&asked.Tolerations[i])
		named.Insert(k)
	}
	have.Tolerations = slices.DeleteFunc(have.Tolerations, func(t corev1.Toleration) bool {
		brief := t.TolerationSeconds != nil && (t.Key == corev1.TaintNodeNotReady || t.Key == corev1.TaintNodeUnreachable)
		added := t.Operator == corev1.TolerationOpExists && (brief || t.Key == corev1.TaintNodeMemoryPressure || requested.Has(t.Key))
		k, _ := keyOf(&t)
		return !named.Has(k) && (added || have.RuntimeClassName != nil)
	})

	for _, c := range have.TopologySpreadConstraints {
		removeLabelKeys(c.LabelSelector, c.MatchLabelKeys)
	}
	affinity, anti := orZero(orZero(have.Affinity).PodAffinity), orZero(orZero(have.Affinity).PodAntiAffinity)
	terms := slices.Concat(affinity.RequiredDuringSchedulingIgnoredDuringExecution, anti.RequiredDuringSchedulingIgnoredDuringExecution)
	for _, weighted := range slices.Concat(affinity.PreferredDuringSchedulingIgnoredDuringExecution, anti.PreferredDuringSchedulingIgnoredDuringExecution) {
		terms = append(terms, weighted.PodAffinityTerm)
	}
	for _, term := range terms {
		removeLabelKeys(term.LabelSelector, slices.Concat(term.MatchLabelKeys, term.MismatchLabelKeys))
	}
}

// removeLabelKeys undoes matchLabelKeys, for each of which the server appends an expression.
func removeLabelKeys(selector *metav1.LabelSelector, keys []string) {
	for left := sets.New(keys...); selector != nil && len(selector.MatchExpressions) > 0; {
		last := len(selector.MatchExpressions) - 1
		key := selector.MatchExpressions[last].Key
		if !left.Has(key) {
			return
		}
		left.Delete(key)
		selector.MatchExpressions = selector.MatchExpressions[:last]
	}
}

type rangedAmount struct {
	container, kind string // which is request or limit
	name            corev1.ResourceName
}

// limitRanged reads what a LimitRange has filled in from the note that it leaves, such as
// "LimitRanger plugin set: cpu, memory request for container db; cpu limit for init container setup".
func limitRanged(pod *corev1.Pod) sets.Set[rangedAmount] {
	amounts := sets.New[rangedAmount]()
	for clause := range strings.SplitSeq(strings.TrimPrefix(pod.Annotations["kubernetes.io/limit-ranger"], "LimitRanger plugin set: "), "; ") {
		what, container, _ := strings.Cut(clause, " for ")
		words := strings.Split(what, " ")
		for _, name := range words[:len(words)-1] {
			amounts.Insert(rangedAmount{container[strings.LastIndex(container, " ")+1:], words[len(words)-1], corev1.ResourceName(strings.TrimSuffix(name, ","))})
		}
	}
	return amounts
}

// only returns the items of have that asked has too.
func only[T comparable](have, asked []T) []T {
	wanted := sets.New(asked...)
	return slices.DeleteFunc(have, func(item T) bool { return !wanted.Has(item) })
}

// onlySet returns have without the fields that asked leaves unset.
func onlySet[T any](have, asked *T) *T {
	kept, template := orZero(have), reflect.ValueOf(orZero(asked))
	for i := range template.NumField() {
		if template.Field(i).IsZero() {
			reflect.ValueOf(&kept).Elem().Field(i).SetZero()
		}
	}
	return &kept
}
