package instanceset

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
)

// sharedLabels returns the labels of spec.adopt if the set's new pods have them too, and else nil.
func (s *scope) sharedLabels() labels.Set {
	spec := &s.set.Spec
	if spec.Adopt == nil || len(spec.Adopt.MatchLabels) == 0 || len(spec.Adopt.MatchExpressions) > 0 {
		return nil
	}
	for _, t := range append([]InstanceTemplate{{}}, spec.Instances...) {
		identity, _ := s.keys.identity(s.set.Name, t.Name)
		if !labels.SelectorFromValidatedSet(spec.Adopt.MatchLabels).Matches(labels.Merge(labels.Merge(spec.Template.Labels, t.Labels), identity)) {
			return nil
		}
	}
	return maps.Clone(spec.Adopt.MatchLabels)
}

// podSelector returns labels that all of the set's pods have, by its last status.
func (s *scope) podSelector() labels.Set {
	if shared := s.sharedLabels(); shared != nil && !s.hasPublished(s.keys.ofSet(s.set.Name).String()) {
		return shared
	}
	return s.keys.ofSet(s.set.Name)
}

// hasPublished looks in the owner's status if the set was given none, as when it is built anew in each pass.
func (s *scope) hasPublished(selector string) bool {
	if s.set.Status.Selector != "" || s.opts.Owner == nil {
		return s.set.Status.Selector == selector
	}
	owner, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(s.opts.Owner) // what does not convert has published nothing
	return hasText(owner["status"], selector)
}

func hasText(value any, text string) bool {
	switch value := value.(type) {
	case map[string]any:
		return hasText(slices.Collect(maps.Values(value)), text)
	case []any:
		return slices.ContainsFunc(value, func(inner any) bool { return hasText(inner, text) })
	}
	return value == text
}

// podSelection is what the pods that were seen make of spec.adopt as a selector.
type podSelection struct {
	// labels are for the next status.
	labels labels.Set
	// lookalike is another's pod that a Service made from the last status selects, while the set has no pod.
	// That is the lot of a set that was copied from another along with its spec.adopt, until it has a
	// status. A pod that started then would take the other's members for its peers.
	lookalike *corev1.Pod
	// unlabelled are the pods for whose sake the labels are those of spec.adopt.
	unlabelled sets.Set[*corev1.Pod]
}

// selectPods keeps to spec.adopt while a pod that has an instance's name lacks the set's own labels.
// It goes by names and labels alone, so that it can answer for a spec that is invalid.
func (s *scope) selectPods(pods []corev1.Pod) podSelection {
	own, shared := s.keys.ofSet(s.set.Name), s.sharedLabels()
	if shared == nil {
		return podSelection{labels: own}
	}
	ours, theirs := labels.SelectorFromValidatedSet(own), labels.SelectorFromValidatedSet(shared)
	var other *corev1.Pod
	hasPods, unlabelled := false, sets.New[*corev1.Pod]()
	for i := range pods {
		switch pod := &pods[i]; {
		case pod.Namespace != s.set.Namespace:
		case ours.Matches(labels.Set(pod.Labels)):
			hasPods = true
		case !theirs.Matches(labels.Set(pod.Labels)):
		case s.namesInstance(pod.Name):
			unlabelled.Insert(pod)
		case other == nil || pod.Name < other.Name:
			other = pod
		}
	}
	switch {
	case len(unlabelled) > 0:
		return podSelection{labels: shared, unlabelled: unlabelled}
	case hasPods || s.hasPublished(own.String()):
		return podSelection{labels: own}
	case other != nil:
		return podSelection{labels: own, lookalike: other}
	}
	return podSelection{labels: shared} // a cache may hide the pods that lack our labels
}

// namesInstance reports whether one of the spec's templates could have given a name.
func (s *scope) namesInstance(name string) bool {
	stem, _, ok := splitExactName(name)
	return ok && (stem == s.set.Name || !s.set.Spec.FlatInstanceOrdinal &&
		slices.ContainsFunc(s.set.Spec.Instances, func(t InstanceTemplate) bool { return stem == s.set.Name+"-"+t.Name }))
}
