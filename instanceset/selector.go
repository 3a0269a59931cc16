package instanceset

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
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
	if shared := s.sharedLabels(); shared != nil && s.set.Status.Selector != s.keys.ofSet(s.set.Name).String() {
		return shared
	}
	return s.keys.ofSet(s.set.Name)
}

// podSelection is what the pods that were seen make of spec.adopt as a selector.
type podSelection struct {
	// labels are for the next status.
	labels labels.Set
	// lookalike is another's pod that a Service made from the last status selects, while the set has no pod.
	// That is the lot of a set that was copied from another along with its spec.adopt, until it has a
	// status. A pod that started then would take the other's members for its peers.
	lookalike *corev1.Pod
}

// selectPods keeps to spec.adopt while a pod that is to be adopted lacks the set's own labels.
func (inv *inventory) selectPods(foreign []*corev1.Pod) podSelection {
	own, shared := inv.scope.keys.ofSet(inv.scope.set.Name), inv.scope.sharedLabels()
	if shared == nil {
		return podSelection{labels: own}
	}
	ours, theirs := labels.SelectorFromValidatedSet(own), labels.SelectorFromValidatedSet(shared)
	missed := func(pod *corev1.Pod) bool {
		return pod != nil && theirs.Matches(labels.Set(pod.Labels)) && !ours.Matches(labels.Set(pod.Labels))
	}
	switch {
	case missed(inv.rival), slices.ContainsFunc(inv.surplus, missed), slices.ContainsFunc(inv.wanted, func(m *member) bool { return missed(m.pod) || missed(m.foreignPod) }):
		return podSelection{labels: shared}
	case slices.ContainsFunc(inv.members, func(m *member) bool { return m.pod != nil }), maps.Equal(inv.scope.podSelector(), own):
		return podSelection{labels: own}
	}
	if others := filter(foreign, missed); len(others) > 0 {
		return podSelection{own, slices.MinFunc(others, func(a, b *corev1.Pod) int { return strings.Compare(a.Name, b.Name) })}
	}
	return podSelection{labels: shared} // a cache may hide the pods that lack our labels
}
