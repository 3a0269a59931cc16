package ctrlkit

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/conditions"
)

// writeInterval is the least time between a status write and one that only shows progress.
const writeInterval = time.Second

// report concludes a pass and publishes its status. If the server refuses that, as when
// the CRD is older than the operator, it publishes the refusal with as much as the server
// takes: otherwise Ready would stay as it was.
func (r *reconciler) report(ctx context.Context, m *memory, d draft, found findings, recorder reconcilekit.EventRecorder) (verdict, time.Duration, error) {
	v := conclude(d, found, r.resource, r.now())
	writeAfter, err := r.publish(ctx, m, d, v, recorder)
	if !isRefusal(err) {
		return v, writeAfter, err
	}
	found.errs = append(slices.Clone(found.errs), errors.New(err.Error())) // not terminal, since a new CRD brings no pass
	for _, less := range []draft{d.undo(refusedFields(err)), d.undoAll()} {
		if _, again := r.publish(ctx, m, less, conclude(less, found, r.resource, r.now()), recorder); !isRefusal(again) {
			break
		}
	}
	return v, 0, err
}

// isRefusal is true if the server objects to what was sent.
func isRefusal(err error) bool {
	return apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsRequestEntityTooLargeError(err) ||
		apierrors.IsForbidden(err) && !lacksRight(err)
}

// refusedFields returns the fields of the status that the server names.
func refusedFields(err error) (keys []string) {
	var refusal apierrors.APIStatus
	if !errors.As(err, &refusal) || refusal.Status().Details == nil {
		return nil
	}
	for _, cause := range refusal.Status().Details.Causes {
		if path := strings.FieldsFunc(cause.Field, func(c rune) bool { return c == '.' || c == '[' }); len(path) > 1 && path[0] == "status" {
			keys = append(keys, path[1])
		}
	}
	return keys
}

// publish writes the status if it has changed. It returns how soon another pass must
// come, if the write was put off or lost a race.
func (r *reconciler) publish(ctx context.Context, m *memory, d draft, v verdict, recorder reconcilekit.EventRecorder) (time.Duration, error) {
	stored := statusOf(d.stored.Object)
	next, err := withConditions(d, v)
	if err != nil {
		return 0, err
	}
	if reflect.DeepEqual(stored, next) {
		return 0, nil
	}
	if wait := writeInterval - r.now().Sub(m.writtenAt); wait > 0 && wait <= writeInterval && reflect.DeepEqual(d.essence(stored), d.essence(next)) {
		return wait, nil
	}
	m.sent.Store(&next)
	answer, err := r.writeStatus(ctx, d, next)
	if answer == nil {
		m.sent.Store(nil)
		if apierrors.IsConflict(err) {
			return writeInterval, nil // the event of the other write will come sooner
		}
		return 0, err
	}
	m.written, m.writtenAt = answer, r.now()
	if statusOf(answer.Object)["conditions"] == nil {
		return 0, errors.New("the server dropped status.conditions: add them to the schema of the CRD")
	}
	reportTransitions(r.name(), recorder, d.stored, v)
	return 0, nil
}

// withConditions keeps each condition that has not changed as it is stored, since another
// controller's may have fields that a metav1.Condition lacks.
func withConditions(d draft, v verdict) (map[string]any, error) {
	next, stored := without(d.status), statusOf(d.stored.Object)
	next["observedGeneration"] = d.stored.GetGeneration()
	if equality.Semantic.DeepEqual(v.before, v.after) {
		next["conditions"] = stored["conditions"] // in whatever order they are
		return next, nil
	}
	encoded, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&conditions.Status{Conditions: v.after})
	entries, _ := encoded["conditions"].([]any)
	was := conditionsByType(stored)
	for i, c := range v.after[:len(entries)] {
		if slices.ContainsFunc(v.before, func(old metav1.Condition) bool { return equality.Semantic.DeepEqual(old, c) }) && was[c.Type] != nil {
			entries[i] = was[c.Type]
		}
	}
	next["conditions"] = entries
	return next, err
}
