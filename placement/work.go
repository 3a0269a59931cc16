package placement

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
)

var manifestWorkKind = schema.GroupKind{Group: "work.open-cluster-management.io", Kind: "ManifestWork"}

// manifestWork has the fields that tell a ManifestWork's health.
type manifestWork struct {
	Spec struct {
		ManifestConfigs []struct {
			ConditionRules []struct {
				Condition string `json:"condition"`
			} `json:"conditionRules"`
		} `json:"manifestConfigs"`
	} `json:"spec"`
	Status struct {
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

// ManifestWorkHealth is a [children.Child.Health] for a ManifestWork of any Go type.
// It applies the first of these:
//
//   - Progressing, until Applied is True, each condition is about the present generation,
//     and those that the work's conditionRules name have been reported.
//   - Healthy, if Progressing is False.
//   - Failed, if Degraded is True.
//   - Progressing, if Progressing is there, or Available is and is not True.
//   - Healthy.
//
// Only conditionRules make a cluster report Progressing and Degraded. A work without
// them is healthy once its objects exist, whatever they do.
func ManifestWorkHealth(live reconcilekit.Object) (children.Health, string) {
	work, err := reconcilekit.Convert[manifestWork](live)
	if err != nil {
		return children.Progressing, "it cannot be read: " + err.Error()
	}
	find := func(name string) *metav1.Condition { return meta.FindStatusCondition(work.Status.Conditions, name) }
	applied, available, progressing, degraded := find("Applied"), find("Available"), find("Progressing"), find("Degraded")
	isStale := func(c *metav1.Condition) bool { return c != nil && c.ObservedGeneration != live.GetGeneration() }
	switch {
	case applied == nil, slices.ContainsFunc([]*metav1.Condition{applied, available, progressing, degraded}, isStale):
		return children.Progressing, "its cluster has yet to apply it"
	case applied.Status != metav1.ConditionTrue:
		return children.Progressing, explain(applied)
	case progressing == nil && work.hasRule("Progressing"), progressing == nil && degraded == nil && work.hasRule("Degraded"):
		return children.Progressing, "its cluster has yet to report on its conditionRules"
	case progressing != nil && progressing.Status == metav1.ConditionFalse:
		return children.Healthy, ""
	case degraded != nil && degraded.Status == metav1.ConditionTrue:
		return children.Failed, explain(degraded)
	case progressing != nil:
		return children.Progressing, explain(progressing)
	case available != nil && available.Status != metav1.ConditionTrue:
		return children.Progressing, explain(available)
	}
	return children.Healthy, ""
}

func (w *manifestWork) hasRule(condition string) bool {
	for _, config := range w.Spec.ManifestConfigs {
		for _, rule := range config.ConditionRules {
			if rule.Condition == condition {
				return true
			}
		}
	}
	return false
}

func explain(c *metav1.Condition) string {
	return cmp.Or(c.Message, c.Type+" is "+string(c.Status))
}
