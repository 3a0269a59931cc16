package instances

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/rgdconditions"
)

// report marks the conditions and leaves the status in the instance. It returns the pass's error.
func (r run) report(o outcome, result children.Result, syncErr error, inheriting bool) error {
	builtIn := r.builtIn(o, result, syncErr)
	declared, declaredErr := o.declared(builtIn)
	failed := failure(field.NewPath("status", "conditions"), declaredErr)
	r.mark(builtIn...)
	r.mark(o.declaredMarks(declared, declaredErr)...)
	if failed != nil && o.err == nil {
		r.mark(condition(ResourcesReady, metav1.ConditionFalse, ReasonFailed, failed.Error()))
	}

	stored := statusOf(r.instance)
	status := map[string]any{}
	if errors.As(o.err, &readError{}) || errors.Is(o.err, errNoGraph) {
		status = r.lastValues()
	}
	maps.Copy(status, o.fields)
	if inheriting && stored[inventoryField] != nil {
		status[inventoryField] = stored[inventoryField]
	}
	if generation, has := stored["observedGeneration"]; has {
		status["observedGeneration"] = generation
	}
	status["conditions"] = withDeclared(stored, declared, declaredErr == nil && o.evaluation != nil, r.instance.GetGeneration(), r.now)
	r.instance.Object["status"] = status

	evaluationErr := errors.Join(o.err, failed)
	switch {
	case evaluationErr != nil || result.Condition.Status == metav1.ConditionFalse:
		setState(r.instance, StateError)
	case syncErr == nil && allTrue(builtIn):
		setState(r.instance, StateActive)
	default:
		setState(r.instance, stateAfter(syncErr))
	}
	return errors.Join(evaluationErr, syncErr)
}

func (r run) builtIn(o outcome, result children.Result, syncErr error) []metav1.Condition {
	resolved := condition(GraphResolved, metav1.ConditionTrue, ReasonResolved, fmt.Sprintf("follows revision %d", r.with.Serving.Revision))
	if o.evaluation == nil {
		resolved = condition(GraphResolved, metav1.ConditionFalse, ReasonResolutionFailed, o.err.Error())
	}
	ready := condition(ResourcesReady, metav1.ConditionFalse, ReasonNotReady, "")
	switch {
	case o.err != nil:
		ready.Reason, ready.Message = ReasonFailed, o.err.Error()
	case result.Condition.Status == metav1.ConditionFalse:
		ready.Reason, ready.Message = result.Condition.Reason, result.Condition.Message
	case stateAfter(syncErr) == StateError:
		ready.Reason, ready.Message = ReasonFailed, syncErr.Error()
	case len(o.waits) > 0:
		ready.Message = firstOf(o.waits)
	case result.Condition.Status == metav1.ConditionUnknown:
		ready.Message = result.Condition.Message
	default:
		ready.Status, ready.Reason, ready.Message = metav1.ConditionTrue, ReasonAllResourcesReady, "every resource is up to date and ready"
	}
	ready.Message += unpruned(result.Leftovers)
	return []metav1.Condition{r.managed(), resolved, ready}
}

// unpruned is the end of a message, or empty.
func unpruned(leftovers []children.Status) string {
	if len(leftovers) == 0 {
		return ""
	}
	texts := make([]string, len(leftovers))
	for i, left := range leftovers {
		texts[i] = fmt.Sprintf("%s %s: %s", left.Kind.Kind, path.Join(left.Key.Namespace, left.Key.Name), left.Message)
	}
	return ". Not pruned yet: " + firstOf(texts)
}

// lastValues returns the stored fields, for a pass that could not look for new ones. It has
// none if they are those of another generation.
func (r run) lastValues() map[string]any {
	values, stored := map[string]any{}, statusOf(r.instance)
	if stored["observedGeneration"] == r.instance.GetGeneration() {
		maps.Copy(values, stored)
	}
	return values
}

func (r run) managed() metav1.Condition {
	if !slices.Contains(r.instance.GetFinalizers(), rgdconditions.Finalizer) {
		return condition(InstanceManaged, metav1.ConditionUnknown, ReasonNotManaged, "the instance has no finalizer yet")
	}
	return condition(InstanceManaged, metav1.ConditionTrue, ReasonManaged, "the instance has its labels and its finalizer")
}

func (r run) mark(all ...metav1.Condition) {
	for _, c := range all {
		r.pass.Mark(c.Type, c.Status, c.Reason, c.Message)
	}
}

func condition(conditionType string, status metav1.ConditionStatus, reason, message string) metav1.Condition {
	return metav1.Condition{Type: conditionType, Status: status, Reason: reason, Message: message}
}

func allTrue(list []metav1.Condition) bool {
	return !slices.ContainsFunc(list, func(c metav1.Condition) bool { return c.Status != metav1.ConditionTrue })
}

// stateAfter is that of an instance which is not ready. A Conflict only lost a race.
func stateAfter(err error) State {
	if err != nil && !apierrors.IsConflict(err) {
		return StateError
	}
	return StateInProgress
}

func statusOf(instance *unstructured.Unstructured) map[string]any {
	status, _ := instance.Object["status"].(map[string]any)
	return status
}

func setState(instance *unstructured.Unstructured, state State) {
	if statusOf(instance) == nil {
		instance.Object["status"] = map[string]any{}
	}
	statusOf(instance)["state"] = string(state)
}
