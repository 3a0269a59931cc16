package rgdconditions

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/conditions"
)

// statusAttempts bounds the retries of a status write that loses a race.
const statusAttempts = 5

var ownConditions = slices.Concat(definitionConditions.Dependents, definitionConditions.Retired,
	[]string{Ready, conditions.Reconciling, conditions.Stalled})

func statusOf(definition *unstructured.Unstructured) (ResourceGraphDefinitionStatus, error) {
	typed, err := reconcilekit.Convert[ResourceGraphDefinition](object{"status": definition.Object["status"]})
	if err != nil {
		return ResourceGraphDefinitionStatus{}, err
	}
	return typed.Status, nil
}

// setGraphStatus copies the order and the dependencies of the graph being served.
func (p *pass) setGraphStatus(graph Graph) {
	p.updated.Status.TopologicalOrder, p.updated.Status.Resources = describe(graph)
}

func describe(graph Graph) (order []string, resources []ResourceInformation) {
	order = slices.Clone(graph.TopologicalOrder())
	for _, id := range order {
		node := ResourceInformation{ID: id}
		for _, dependency := range graph.Dependencies(id) {
			node.Dependencies = append(node.Dependencies, Dependency{ID: dependency})
		}
		if len(node.Dependencies) > 0 {
			resources = append(resources, node)
		}
	}
	return order, resources
}

func (p *pass) conclude(err error) {
	p.mark.marker.Conclude(err)
	status := p.updated.Status
	status.ObservedGeneration = p.updated.Generation
	status.State = StateActive
	for _, needed := range []string{GraphAccepted, KindReady, ControllerReady} {
		if !meta.IsStatusConditionTrue(status.Conditions, needed) {
			status.State = StateInactive
		}
	}
	p.result.Status = status
}

// writeStatus stores status on definition, or on a later version of it. If that
// calls for a pass of its own, it may have had one already, and is left alone.
func (r *ResourceGraphDefinitionReconciler) writeStatus(ctx context.Context, definition *unstructured.Unstructured, status ResourceGraphDefinitionStatus) error {
	ours, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&status)
	if err != nil {
		return err
	}
	name, seen := definition.GetName(), definition.DeepCopy()
	for attempt := 1; ; attempt++ {
		stored := nested(definition.Object, "status")
		merged := mergeStatus(stored, ours)
		if sameStatus(stored, merged) {
			return nil
		}
		definition.Object["status"] = merged
		if err = r.status.UpdateStatus(ctx, definition); apierrors.IsConflict(err) && attempt < statusAttempts {
			if definition, err = r.read(ctx, name); err == nil && !DefinitionChanged(seen, definition) {
				continue
			}
		}
		if err == nil || apierrors.IsNotFound(err) {
			return nil
		}
		return fmt.Errorf("writing the status of %s: %w", name, redactWrite(err))
	}
}

// mergeStatus keeps the fields and conditions that are not ours exactly as stored.
func mergeStatus(stored, ours object) object {
	merged := object{}
	maps.Copy(merged, stored)
	delete(merged, "topologicalOrder")
	delete(merged, "resources")
	maps.Copy(merged, ours)

	var list []any
	unplaced := objectsAt(ours, "conditions")
	for _, c := range objectsAt(stored, "conditions") {
		conditionType := stringAt(c, "type")
		if !slices.Contains(ownConditions, conditionType) {
			list = append(list, c)
		} else if i := slices.IndexFunc(unplaced, func(o object) bool { return o["type"] == conditionType }); i >= 0 {
			list = append(list, unplaced[i])
			unplaced = slices.Delete(unplaced, i, i+1)
		}
	}
	for _, c := range unplaced {
		if slices.Contains(ownConditions, stringAt(c, "type")) {
			list = append(list, c)
		}
	}
	merged["conditions"] = list
	return merged
}

// sameStatus allows for kro's CRD, which drops observedGeneration. Nothing is
// missed, since Ready changes with the generation too.
func sameStatus(stored, merged object) bool {
	if _, kept := stored["observedGeneration"]; !kept {
		merged = maps.Clone(merged)
		delete(merged, "observedGeneration")
	}
	return reflect.DeepEqual(stored, merged)
}
