package children

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilekit/reconcilekit/children/internal/kinds"
)

// A workload under an autoscaler has the load of the one that it replaces to carry. So it is created with that one's
// count, and its stamp names that one. Until it is healthy and takes the traffic, it is raised whenever that one is.

func replacesMark(old *member) string { return hashOf("replaces", old.id.text()) }

// withCounts gives each such workload its count.
func withCounts(list []*wanted, inv inventory, gone []*member) []*wanted {
	type group struct {
		kind      schema.GroupKind
		namespace string
	}
	unwanted, scaled := map[id]bool{}, map[id]bool{}
	for _, m := range gone {
		if unwanted[m.id] = true; m.id.kind == kinds.Autoscaler {
			scaled[scaledBy(m.id, m.content)] = true
		}
	}
	leaving, withAutoscalers := map[group][]*member{}, map[group][]*member{}
	for _, m := range gone {
		at := group{m.id.kind, m.id.key.Namespace}
		if leaving[at] = append(leaving[at], m); scaled[m.id] {
			withAutoscalers[at] = append(withAutoscalers[at], m)
		}
	}
	list = slices.Clone(list)
	for i, w := range list {
		if w.autoscaler == nil {
			continue
		}
		at := group{w.id.kind, w.id.key.Namespace}
		if live := inv[w.id]; live != nil {
			list[i] = w.keepingUp(live, leaving[at])
			continue
		}
		counted := *w
		count, replaced := lastCount(inv[w.autoscaler.id], inv, unwanted)
		if count == 0 {
			count, replaced = highestCount(withAutoscalers[at]), withAutoscalers[at]
		}
		if count == 0 {
			if replaced = leaving[at]; highestCount(replaced) > replicasOf(w.content) {
				count = highestCount(replaced)
			}
		}
		for _, old := range replaced {
			counted.kept = append(counted.kept, replacesMark(old))
		}
		counted.count, list[i] = w.withinRange(count), &counted
	}
	return list
}

// keepingUp returns w with the count that it lacks, and its marks for as long as it needs them.
func (w *wanted) keepingUp(live *member, leaving []*member) *wanted {
	if len(live.stamp.Kept) == 0 {
		return w
	}
	next := *w
	replaced := slices.DeleteFunc(slices.Clone(leaving), func(old *member) bool { return !slices.Contains(live.stamp.Kept, replacesMark(old)) })
	count, scalable := othersCount(w, live.content)
	if least := w.withinRange(highestCount(replaced)); scalable && count < least && !isStopped(w, live.content) {
		next.raisedTo = least
	}
	if judge(&next, live.content).status != metav1.ConditionTrue {
		for _, old := range replaced {
			next.kept = append(next.kept, replacesMark(old))
		}
	}
	return &next
}

// highestCount errs on the side of too many pods where several may be the one that serves: the autoscaler takes those away.
func highestCount(workloads []*member) (count int64) {
	for _, m := range workloads {
		count = max(count, replicasOf(m.content))
	}
	return count
}

func (w *wanted) withinRange(count int64) int64 {
	most, _, _ := unstructured.NestedInt64(w.autoscaler.content, "spec", "maxReplicas")
	return min(count, most)
}

// lastCount returns 0 if it is not known, and the target if that has left the list. An autoscaler's status outlasts its target.
func lastCount(autoscaler *member, inv inventory, unwanted map[id]bool) (int64, []*member) {
	if autoscaler == nil || autoscaler.tie < returned {
		return 0, nil
	}
	if target := scaledBy(autoscaler.id, autoscaler.content); unwanted[target] {
		return replicasOf(inv[target].content), []*member{inv[target]}
	}
	desired, _, _ := unstructured.NestedInt64(autoscaler.content, "status", "desiredReplicas")
	current, _, _ := unstructured.NestedInt64(autoscaler.content, "status", "currentReplicas")
	return cmp.Or(desired, current), nil
}
