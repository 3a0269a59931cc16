package placement

import (
	"cmp"
	"fmt"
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
		Workload struct {
			Manifests []manifest `json:"manifests"`
		} `json:"workload"`
		ManifestConfigs []manifestConfig `json:"manifestConfigs"`
	} `json:"spec"`
	Status struct {
		Conditions     []metav1.Condition `json:"conditions"`
		ResourceStatus struct {
			Manifests []manifestStatus `json:"manifests"`
		} `json:"resourceStatus"`
	} `json:"status"`
}

type manifest struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        struct {
		Namespace string `json:"namespace"`
		Name      string `json:"name"`
	} `json:"metadata"`
}

type manifestConfig struct {
	ResourceIdentifier resourceIdentifier `json:"resourceIdentifier"`
	ConditionRules     []conditionRule    `json:"conditionRules"`
}

type conditionRule struct {
	Condition string `json:"condition"`
}

type manifestStatus struct {
	ResourceMeta struct {
		resourceIdentifier
		Kind string `json:"kind"`
	} `json:"resourceMeta"`
	Conditions []metav1.Condition `json:"conditions"`
}

// ManifestWorkHealth is a [children.Child.Health] for a ManifestWork of any Go type.
// It applies the first of these:
//
//   - Progressing, until Applied is True, each condition is about the present generation,
//     and those that the work's conditionRules name have been reported.
//   - Progressing, if a workload or a custom resource in it has no rule for Progressing.
//     Its cluster then says only that it exists. [Sync] adds such rules.
//   - Failed, if the work or one of its manifests is Degraded, and Progressing is not False there.
//   - Progressing, if Progressing is there and is not False, in the work or a manifest.
//   - Progressing, if the work has no Progressing, and Available is there and is not True.
//   - Healthy.
func ManifestWorkHealth(live reconcilekit.Object) (children.Health, string) {
	work, err := reconcilekit.Convert[manifestWork](live)
	if err != nil {
		return children.Progressing, "it cannot be read: " + err.Error()
	}
	find := func(name string) *metav1.Condition { return meta.FindStatusCondition(work.Status.Conditions, name) }
	applied, available, progressing, degraded := find("Applied"), find("Available"), find("Progressing"), find("Degraded")
	isStale := func(c *metav1.Condition) bool { return c != nil && c.ObservedGeneration != live.GetGeneration() }
	switch unjudged := work.unjudged(); {
	case applied == nil, slices.ContainsFunc([]*metav1.Condition{applied, available, progressing, degraded}, isStale):
		return children.Progressing, "its cluster has yet to apply it"
	case applied.Status != metav1.ConditionTrue:
		return children.Progressing, explain(applied)
	case unjudged != "":
		return children.Progressing, "its conditionRules have no Progressing for " + unjudged + ": add one, or set the child's Health"
	case progressing == nil && work.hasRule("Progressing"), progressing == nil && degraded == nil && work.hasRule("Degraded"):
		return children.Progressing, "its cluster has yet to report on its conditionRules"
	}
	// One condition cannot speak for several manifests, so each is heard too.
	health, why := reported(work.Status.Conditions)
	for _, m := range work.Status.ResourceStatus.Manifests {
		if own, message := reported(m.Conditions); own != children.Healthy && health != children.Failed {
			health, why = own, fmt.Sprintf("%s %s: %s", m.ResourceMeta.Kind, m.ResourceMeta.Name, message)
		}
	}
	if health == children.Healthy && progressing == nil && available != nil && available.Status != metav1.ConditionTrue {
		return children.Progressing, explain(available)
	}
	return health, why
}

// isUntried reports whether obj is a ManifestWork that its cluster has not tried to apply as it now is.
func isUntried(obj reconcilekit.Object) bool {
	if idOf(obj).kind != manifestWorkKind {
		return false
	}
	work, err := reconcilekit.Convert[manifestWork](obj)
	if err != nil {
		return true
	}
	applied := meta.FindStatusCondition(work.Status.Conditions, "Applied")
	return applied == nil || applied.ObservedGeneration != obj.GetGeneration()
}

func reported(conditions []metav1.Condition) (children.Health, string) {
	progressing, degraded := meta.FindStatusCondition(conditions, "Progressing"), meta.FindStatusCondition(conditions, "Degraded")
	switch {
	case progressing != nil && progressing.Status == metav1.ConditionFalse:
	case degraded != nil && degraded.Status == metav1.ConditionTrue:
		return children.Failed, explain(degraded)
	case progressing != nil:
		return children.Progressing, explain(progressing)
	}
	return children.Healthy, ""
}

// judged returns the manifests that have more to do than to exist.
func (w *manifestWork) judged() (found []manifest) {
	for _, m := range w.Spec.Workload.Manifests {
		if _, has := rulesFor(m.GroupVersionKind().GroupKind()); has {
			found = append(found, m)
		}
	}
	return found
}

// unjudged names one of those that no rule covers, or returns "".
func (w *manifestWork) unjudged() string {
	for _, m := range w.judged() {
		id := m.identifier()
		for _, status := range w.Status.ResourceStatus.Manifests {
			if seen := status.ResourceMeta; seen.Group == id.Group && seen.Kind == m.Kind && seen.Resource != "" {
				id.Resource = seen.Resource // The cluster knows what we guessed.
			}
		}
		if !w.hasRuleFor(id, "Progressing") {
			return fmt.Sprintf("%s %s", schema.GroupResource{Group: id.Group, Resource: id.Resource}, id.Name)
		}
	}
	return ""
}

func (w *manifestWork) hasRule(condition string) bool {
	return slices.ContainsFunc(w.Spec.ManifestConfigs, func(c manifestConfig) bool {
		return slices.Contains(c.ConditionRules, conditionRule{condition})
	})
}

func (w *manifestWork) hasRuleFor(id resourceIdentifier, condition string) bool {
	return slices.ContainsFunc(w.Spec.ManifestConfigs, func(c manifestConfig) bool {
		return c.ResourceIdentifier.covers(id) && slices.Contains(c.ConditionRules, conditionRule{condition})
	})
}

func explain(c *metav1.Condition) string {
	return cmp.Or(c.Message, c.Type+" is "+string(c.Status))
}
