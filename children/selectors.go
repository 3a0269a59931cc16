package children

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilekit/reconcilekit/children/internal/health"
	"github.com/reconcilekit/reconcilekit/children/internal/kinds"
)

// A podTest says whether a reference leads to the pods of a workload.
type podTest func(workload map[string]any) bool

func selecting(selector labels.Selector) podTest {
	return func(workload map[string]any) bool { return selector.Matches(podLabels(workload)) }
}

// keepSelector is for a Service or a disruption budget.
func (t targets) keepSelector(w *wanted, live *member) *wanted {
	from, to := selectorOf(w.id.kind, live.content), selectorOf(w.id.kind, w.content)
	if from == nil || to == nil || from.String() == to.String() {
		return w
	}
	workloads, mark := t.workloads()[w.id.key.Namespace], hashOf("selector", from.String())
	unseen := isInherited(live, mark) &&
		!slices.ContainsFunc(workloads, func(one workload) bool { return one.live != nil && selecting(from)(one.live.content) })
	awaited := t.awaitedBy(selecting(from), selecting(to), isEarly(w), workloads)
	if unseen {
		awaited = firstToServe(selecting(to), isEarly(w), workloads)
	}
	if awaited == nil {
		return w
	}
	stored, _, _ := unstructured.NestedFieldNoCopy(live.content, "spec", "selector")
	w = w.keeping(withSpec(w.content, "selector", stored), "its selector until %s has pods for the new one", awaited.id)
	if unseen {
		w.kept = append(slices.Clone(w.kept), mark)
	}
	return w
}

// firstToServe is awaitedBy for an old selector whose pods cannot be counted.
func firstToServe(to podTest, early bool, workloads []workload) (awaited *wanted) {
	for _, one := range workloads {
		if one.wanted == nil || !to(one.wanted.content) {
			continue
		}
		if one.live != nil && to(one.live.content) && (early || one.isHealthy()) {
			return nil
		}
		awaited = cmp.Or(awaited, one.wanted)
	}
	return awaited
}

// isEarly reports whether w is a Service without which its pods may not become ready, as they find their peers through it.
func isEarly(w *wanted) bool {
	early, _, _ := unstructured.NestedBool(w.content, "spec", "publishNotReadyAddresses")
	return early
}

// selectorOf returns nil for an object that selects no pods.
func selectorOf(kind schema.GroupKind, content map[string]any) labels.Selector {
	if kind != kinds.Service && kind != kinds.Budget {
		return nil
	}
	var terms metav1.LabelSelector
	var into any = &terms
	if kind == kinds.Service {
		into = &terms.MatchLabels
	}
	given, _, _ := unstructured.NestedFieldNoCopy(content, "spec", "selector")
	if kinds.Decode(given, into) != nil {
		return nil
	}
	selector, err := metav1.LabelSelectorAsSelector(&terms)
	if err != nil || selector.Empty() {
		return nil
	}
	return selector
}

// A workload is a child that keeps pods running. It is wanted, or stored, or both.
// One that is about to be made again as it was counts as stored.
type workload struct {
	wanted *wanted
	live   *member
	denied bool
}

func isWorkload(kind schema.GroupKind, content map[string]any) bool {
	return kind == kinds.Pod || kind.Group != kinds.Job.Group && podTemplateOf(content) != nil
}

func podLabels(content map[string]any) labels.Set {
	set, _, _ := unstructured.NestedStringMap(content, append(podTemplateOf(content), "metadata", "labels")...)
	return set
}

// workloadsOf sorts them by namespace.
func (t targets) workloadsOf(list []*wanted) map[string][]workload {
	all, seen := map[string][]workload{}, t.seen
	add := func(named id, one workload) {
		one.live = t.stored(named)
		all[named.key.Namespace] = append(all[named.key.Namespace], one)
	}
	for _, w := range list {
		if isWorkload(w.id.kind, w.content) {
			add(w.id, workload{wanted: w, denied: seen.denied[w.id]})
		}
	}
	for _, m := range unwanted(seen.inventory, t.wanted) {
		if isWorkload(m.id.kind, m.content) {
			add(m.id, workload{})
		}
	}
	return all
}

// awaitedBy returns the workload that a selector waits for: until that is healthy, or has as
// many pods available as the old selector finds. One that selects none of ours does not wait.
func (t targets) awaitedBy(from, to podTest, early bool, workloads []workload) (awaited *wanted) {
	var inUse, written bool
	var before, after int64 // available pods
	for _, one := range workloads {
		isTarget := one.wanted != nil && to(one.wanted.content)
		if isTarget {
			awaited = cmp.Or(awaited, one.wanted)
		}
		if inUse = inUse || one.denied; one.live == nil {
			continue
		}
		old, available := health.Pods(one.live.id.kind, one.live.content)
		selected, updated := from(one.live.content), int64(0)
		if isTarget && to(one.live.content) {
			if early || judge(one.wanted, one.live.content).status == metav1.ConditionTrue {
				return nil
			}
			written, updated = true, max(0, available-old)
		}
		inUse, after = inUse || selected, after+updated
		if !selected {
			available -= updated
		}
		if (selected || isTarget) && t.served.by(one.live, available > 0) {
			if selected || keepsOldPods(one.live) {
				available = max(1, available)
			}
			before += available
		}
	}
	if written && before > after || !written && inUse {
		return awaited
	}
	return nil
}
