package children

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
)

// scaledBy returns the target of an autoscaler.
func scaledBy(autoscaler id, content map[string]any) id {
	ref := func(name string) string { return textAt(content, "spec", "scaleTargetRef", name) }
	kind := schema.FromAPIVersionAndKind(ref("apiVersion"), ref("kind")).GroupKind()
	return id{kind, types.NamespacedName{Namespace: autoscaler.key.Namespace, Name: ref("name")}}
}

// othersCount returns the replicas of live, if they are not ours to set.
func othersCount(w *wanted, live map[string]any) (int64, bool) {
	spec, _ := w.content["spec"].(map[string]any)
	replicas, scalable, _ := unstructured.NestedInt64(live, "spec", "replicas")
	return replicas, scalable && spec != nil && (w.autoscaler != nil || w.kind.BuiltIn && spec["replicas"] == nil)
}

// isStopped reports whether a workload is at zero replicas, which no autoscaler in the list would raise.
func isStopped(w *wanted, live map[string]any) bool {
	return isZero(live, "replicas") && (w.autoscaler == nil || !isZero(w.autoscaler.content, "minReplicas"))
}

func isZero(content map[string]any, name string) bool {
	count, set, _ := unstructured.NestedInt64(content, "spec", name)
	return set && count == 0
}

// createAt is create for a workload that takes over a count. The stamp says what was wanted all the same.
func (s *scope) createAt(w *wanted, replicas int64) *write {
	next := s.create(w)
	next.sent = withSpec(next.sent, "replicas", replicas)
	next.Object = w.kind.Object(next.sent)
	return next
}

// createCounted is create for any child that is missing.
func (s *scope) createCounted(w *wanted) *write {
	if w.count > 0 {
		return s.createAt(w, w.count)
	}
	return s.create(w)
}

// successor returns the create that has to follow a deletion at once, since only the
// deleted object knew its count, or the subjects or ports to keep. It is nil for any other write.
func (s *scope) successor(w *write) *write {
	if w.Verb != reconcilekit.Delete || len(w.live.object.GetFinalizers()) > 0 {
		return nil
	}
	switch replicas, scaled := othersCount(w.wanted, merged(w.wanted, w.live).Object); {
	case scaled:
		return s.createAt(w.wanted, replicas)
	case w.wanted.kept != nil:
		return s.create(w.wanted)
	}
	return nil
}

// scalingMeanwhile lets a Deployment's count through while its change waits behind a child that is not healthy,
// which may never end. Its own controller too scales the old pods when the count changes with the template.
func (w *wanted) scalingMeanwhile(live *member, states []state) *wanted {
	if live == nil || w.autoscaler != nil || w.whyCountWaits(live, states) != "" {
		return w
	}
	scaling := *w
	scaling.scalesTo = replicasOf(w.content)
	return &scaling
}

// whyCountWaits is empty if the replicas can be written ahead of the rest of a change.
func (w *wanted) whyCountWaits(live *member, states []state) string {
	// A source that waits says nothing: it may be waiting because this very change is refused.
	mayLast := func(earlier *wanted) bool {
		status := states[earlier.index].status
		return status == metav1.ConditionFalse || !isSource(earlier.id.kind) && status != metav1.ConditionTrue
	}
	parts := w.partsInForce(states)
	for _, src := range w.sources {
		if src.child != nil && src.child.CreateOnce {
			delete(parts, src.id.String()) // an edit to it is a rotation, and no part of the change that waits
		}
	}
	switch {
	case w.holds != nil:
		return "a new pod could not start"
	case !isDeployment(w.id):
		return "only a Deployment is scaled ahead of its change"
	case replicasOf(w.content) == 0 || isZero(w.last.content(), "replicas"):
		return "a start or a stop may need what it waits for"
	case !isPaused(live.id, live.content) && !comesAfterAny(w, mayLast, map[id]bool{}):
		return "it is scaled ahead of its change only behind a child that is not healthy"
	case len(w.sources) > 0 && w.readsOtherData(live, parts):
		return "a new pod would run the old template on the new configuration"
	}
	return ""
}

// changesCount reports whether w sets other replicas than live has.
func (w *wanted) changesCount(live *member) bool {
	count, set, _ := unstructured.NestedInt64(w.content, "spec", "replicas")
	return set && live != nil && w.autoscaler == nil && count != replicasOf(live.content)
}

func replicasOf(content map[string]any) int64 {
	count, _, _ := unstructured.NestedInt64(content, "spec", "replicas")
	return count
}
