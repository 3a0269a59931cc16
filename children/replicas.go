package children

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children/internal/kinds"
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

// withCounts gives each missing workload under an autoscaler the count of the one that it
// replaces: the one that was being scaled, or else the only one of its kind to leave the list.
func withCounts(list []*wanted, inv inventory, gone []*member) []*wanted {
	type group struct {
		kind      schema.GroupKind
		namespace string
	}
	unwanted := map[id]bool{}
	for _, m := range gone {
		unwanted[m.id] = true
	}
	former := map[group][]*member{} // autoscalers that have left the list with their targets
	for _, m := range gone {
		if target := scaledBy(m.id, m.content); m.id.kind == kinds.Autoscaler && unwanted[target] {
			at := group{target.kind, target.key.Namespace}
			former[at] = append(former[at], m)
		}
	}
	leaving := map[group][]*member{}
	for _, m := range gone {
		at := group{m.id.kind, m.id.key.Namespace}
		leaving[at] = append(leaving[at], m)
	}
	list = slices.Clone(list)
	for i, w := range list {
		if w.autoscaler == nil || inv[w.id] != nil {
			continue
		}
		count := lastCount(inv[w.autoscaler.id], inv, unwanted)
		if renamed := former[group{w.id.kind, w.id.key.Namespace}]; count == 0 && len(renamed) == 1 {
			count = lastCount(renamed[0], inv, unwanted)
		}
		if renamed := leaving[group{w.id.kind, w.id.key.Namespace}]; count == 0 && len(renamed) == 1 {
			first, _, _ := unstructured.NestedInt64(w.content, "spec", "replicas")
			last, _, _ := unstructured.NestedInt64(renamed[0].content, "spec", "replicas")
			if last > first {
				count = last
			}
		}
		if most, _, _ := unstructured.NestedInt64(w.autoscaler.content, "spec", "maxReplicas"); min(count, most) > 0 {
			counted := *w
			counted.count, list[i] = min(count, most), &counted
		}
	}
	return list
}

// lastCount returns 0 if it is not known. An autoscaler's status outlasts its target.
func lastCount(autoscaler *member, inv inventory, unwanted map[id]bool) int64 {
	if autoscaler == nil || autoscaler.tie < returned {
		return 0
	}
	if target := scaledBy(autoscaler.id, autoscaler.content); unwanted[target] {
		replicas, _, _ := unstructured.NestedInt64(inv[target].content, "spec", "replicas")
		return replicas
	}
	desired, _, _ := unstructured.NestedInt64(autoscaler.content, "status", "desiredReplicas")
	current, _, _ := unstructured.NestedInt64(autoscaler.content, "status", "currentReplicas")
	return cmp.Or(desired, current)
}

// scalingMeanwhile lets a Deployment's count through while its change waits behind a Job that has failed, which lasts
// until someone acts. To start or stop it, or to scale members that have an identity, may be what the Job prepares.
func (w *wanted) scalingMeanwhile(live *member, states []state) *wanted {
	count, _, _ := unstructured.NestedInt64(w.content, "spec", "replicas")
	if w.id.kind.String() != "Deployment.apps" || live == nil || count == 0 || w.holds != nil || w.autoscaler != nil || isZero(w.last.content(), "replicas") {
		return w
	}
	hasFailed := func(job *wanted) bool { return job.id.kind == kinds.Job && states[job.index].reason == string(Failed) }
	if parts, _ := w.currentParts(states); !comesAfterAny(w, hasFailed, map[id]bool{}) || len(w.sources) > 0 && w.readsOtherData(live, parts) {
		return w
	}
	scaling := *w
	scaling.scalesTo = count
	return &scaling
}
