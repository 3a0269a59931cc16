package poolsync

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// selectorOfAll returns the narrowest selector that has the pods of every pool, for an
// autoscaler. The pods of a workload that we did not make may lack some of our labels.
func (s *spec) selectorOfAll(inv *inventory) string {
	selector, _ := metav1.LabelSelectorAsSelector(s.PodSelector) // it was validated
	if selector.Empty() {
		selector = labels.SelectorFromValidatedSet(s.Template.Parts.Template.Labels)
	}
	selector = narrowed(selector, s.Keys.PoolLabel, selection.Exists)
	if inv.usesSetID || len(s.PodSelector.MatchLabels)+len(s.PodSelector.MatchExpressions) == 0 {
		selector = narrowed(selector, setIDKey, selection.Equals, s.id)
	}
	all, _ := selector.Requirements()
	for m := range inv.members {
		pod := labels.Set(m.kind.Parts(m.obj).Template.Labels)
		for i := len(all) - 1; i >= 0; i-- { // a copy of a requirement would be allocated
			if !all[i].Matches(pod) {
				all = slices.Delete(all, i, i+1)
			}
		}
	}
	has := func(key string) bool {
		return slices.ContainsFunc(all, func(r labels.Requirement) bool { return r.Key() == key })
	}
	switch {
	case has(setIDKey):
		all = slices.DeleteFunc(all, func(r labels.Requirement) bool { return r.Key() == s.Keys.PoolLabel })
	case len(all) == 1 && has(s.Keys.PoolLabel): // it would select the pods of every set
		return ""
	}
	return labels.NewSelector().Add(all...).String()
}
