package ctrlkit

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/conditions"
)

// writeInterval is the least time between a status write and one that only shows progress.
const writeInterval = time.Second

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

func withConditions(d draft, v verdict) (map[string]any, error) {
	next := without(d.status)
	next["observedGeneration"] = d.stored.GetGeneration()
	if equality.Semantic.DeepEqual(v.before, v.after) {
		next["conditions"] = statusOf(d.stored.Object)["conditions"] // in whatever order they are
		return next, nil
	}
	encoded, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&conditions.Status{Conditions: v.after})
	next["conditions"] = encoded["conditions"]
	return next, err
}

// writeStatus returns nil and no error if the owner is gone. It overrides no one's
// status: after a Conflict it tries once more, and only if something else had changed.
func (r *reconciler) writeStatus(ctx context.Context, d draft, status map[string]any) (*unstructured.Unstructured, error) {
	write := func(over *unstructured.Unstructured, version string) (*unstructured.Unstructured, error) {
		owner := over.DeepCopy()
		owner.SetResourceVersion(version)
		owner.Object["status"] = runtime.DeepCopyJSON(status)
		if err := r.client.Status().Update(ctx, owner); err != nil {
			return nil, fmt.Errorf("writing the status: %w", err)
		}
		return owner, nil
	}
	answer, err := write(d.stored, d.version)
	if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
		return answer, err
	}
	current := r.undecoded()
	switch readErr := r.live.Get(ctx, client.ObjectKeyFromObject(d.stored), current); {
	case readErr != nil || current.GetUID() != d.stored.GetUID():
		return nil, client.IgnoreNotFound(readErr)
	case apierrors.IsNotFound(err):
		return nil, fmt.Errorf("%w: the CRD needs the status subresource", err)
	case !reflect.DeepEqual(statusOf(current.Object), statusOf(d.stored.Object)):
		return nil, err
	}
	answer, err = write(current, current.GetResourceVersion())
	return answer, client.IgnoreNotFound(err)
}

// counts are the fields of planners' statuses that no pass needs to be current.
var counts = []string{
	"replicas", "observedReplicas", "readyReplicas", "availableReplicas", "updatedReplicas", "instanceStatus",
	"totalWorkloads", "readyWorkloads", "updatedWorkloads", "workloadSummary", "poolReplicas", "clusters",
}

// essence returns what of a status cannot wait. That includes every field of the user's,
// which a later pass may depend on.
func (d draft) essence(status map[string]any) map[string]any {
	status = withoutWording(status)
	for _, p := range d.planners {
		status = editAt(status, p.path, func(planner map[string]any) map[string]any { return withoutWording(without(planner, counts...)) })
	}
	return status
}

// withoutWording drops reasons and messages, which in a rollout change with every pod.
func withoutWording(status map[string]any) map[string]any {
	entries, _ := status["conditions"].([]any)
	bare := make([]any, len(entries))
	for i, entry := range entries {
		fields, _ := entry.(map[string]any)
		if bare[i] = fields; fields["type"] != conditionTracked { // whose message the next pass reads
			bare[i] = without(fields, "reason", "message")
		}
	}
	status = without(status)
	status["conditions"] = bare
	return status
}

func editAt(fields map[string]any, path []string, edit func(map[string]any) map[string]any) map[string]any {
	if len(path) == 0 {
		return edit(fields)
	}
	inner, _ := fields[path[0]].(map[string]any)
	fields = without(fields)
	fields[path[0]] = editAt(inner, path[1:], edit)
	return fields
}
