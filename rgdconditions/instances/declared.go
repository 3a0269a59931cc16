package instances

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/conditions"
)

var (
	builtInTypes = []string{InstanceManaged, GraphResolved, ResourcesReady}
	// markedTypes are written by the Pass.
	markedTypes = append([]string{conditions.Ready, conditions.Reconciling, conditions.Stalled, children.ConditionChildrenReady, DeclaredReady}, builtInTypes...)
)

// declared returns the conditions that the definition declares. Their expressions can read Ready too.
func (o outcome) declared(builtIn []metav1.Condition) ([]metav1.Condition, error) {
	if o.evaluation == nil {
		return nil, nil
	}
	ready := condition(conditions.Ready, metav1.ConditionTrue, conditions.ReasonReady, "")
	for _, c := range slices.Backward(builtIn) {
		if c.Status != metav1.ConditionTrue {
			ready = condition(conditions.Ready, c.Status, c.Reason, c.Message)
		}
	}
	return o.evaluation.Conditions(append(slices.Clone(builtIn), ready))
}

// declaredMarks returns those that count towards Ready: a declared Ready, and any that
// replaces a built-in one.
func (o outcome) declaredMarks(declared []metav1.Condition, err error) (marks []metav1.Condition) {
	for _, c := range declared {
		if slices.Contains(builtInTypes, c.Type) {
			marks = append(marks, c)
		}
	}
	switch ready := meta.FindStatusCondition(declared, conditions.Ready); {
	case ready != nil:
		marks = append(marks, condition(DeclaredReady, ready.Status, ready.Reason, ready.Message))
	case err != nil && !o.excludes: // what is missing may be Ready, unless it reads an excluded resource and never comes
		marks = append(marks, condition(DeclaredReady, metav1.ConditionUnknown, ReasonNotReady, err.Error()))
	}
	return marks
}

// withDeclared returns the stored conditions with those that the Pass does not write brought
// up to date. If declared is complete, the rest of them go, except for a type with a domain,
// which is someone else's.
func withDeclared(stored map[string]any, declared []metav1.Condition, complete bool, generation int64, now time.Time) []any {
	entries, _ := stored["conditions"].([]any)
	list, places := []any{}, map[string]int{}
	for _, entry := range entries {
		fields, _ := entry.(map[string]any)
		conditionType, _ := fields["type"].(string)
		if !complete || slices.Contains(markedTypes, conditionType) || strings.Contains(conditionType, "/") || meta.FindStatusCondition(declared, conditionType) != nil {
			places[conditionType], list = len(list), append(list, fields)
		}
	}
	for _, c := range declared {
		if slices.Contains(markedTypes, c.Type) {
			continue
		}
		next := map[string]any{
			"type": c.Type, "status": string(c.Status), "reason": c.Reason, "message": c.Message,
			"observedGeneration": generation, "lastTransitionTime": now.UTC().Format(time.RFC3339),
		}
		at, has := places[c.Type]
		if !has {
			list = append(list, next)
			continue
		}
		if last, _ := list[at].(map[string]any); last["status"] == next["status"] && last["lastTransitionTime"] != nil {
			next["lastTransitionTime"] = last["lastTransitionTime"]
		}
		list[at] = next
	}
	return list
}
