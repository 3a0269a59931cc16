package children

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/reconcilekit/reconcilekit/children/internal/kinds"
	"github.com/reconcilekit/reconcilekit/children/internal/merge"
)

// These keep a stamp well within the 256 KiB that an object has for annotations.
const (
	maxWaiters    = 100
	maxCopiedSize = 64 << 10
)

// A waiter is what a Job or a workload remembers of a child that it holds back, so that the
// child can be made again if it is deleted meanwhile.
type waiter struct {
	// Want is that of the child's stamp.
	Want string `json:"want,omitempty"`
	// Copy is a workload as it was stored, and Memory is that of its stamp.
	Copy json.RawMessage `json:"copy,omitempty"`
	merge.Memory
}

func (w waiter) equal(other waiter) bool {
	return w.Want == other.Want && slices.Equal(w.Copy, other.Copy) && w.Equal(other.Memory)
}

// withWaiters has each child that holds others back remember them, and tells those that are lost what they were.
func withWaiters(list []*wanted, inv inventory) []*wanted {
	followers := map[id][]int{} // by place in list
	for i, w := range list {
		for _, earlier := range w.after {
			followers[earlier.id] = append(followers[earlier.id], i)
		}
	}
	list = slices.Clone(list)
	for i, holder := range list {
		if followers[holder.id] == nil || !holdsBack(holder, inv[holder.id]) {
			continue
		}
		var stored map[string]waiter
		if live := inv[holder.id]; live != nil && live.tie == ours {
			stored = live.stamp.Waiters
		}
		next, room := *holder, maxCopiedSize
		next.waiters, list[i] = map[string]waiter{}, &next
		for _, j := range reachable(holder.id, followers, list) {
			w, key := list[j], hashOf(list[j].id.text())
			one, live := stored[key], inv[w.id]
			if live != nil && live.tie >= unlisted && !live.terminating() {
				one = waiterOf(holder, w, live)
			}
			if len(one.Copy) > room || !mayCopy(holder, w) {
				one = waiter{Want: one.Want}
			}
			// A Job that runs again has to wait its turn like a new one.
			if one.Want == "" && one.Copy == nil || w.id.kind == kinds.Job || w.id.kind == kinds.Pod {
				continue
			}
			next.waiters[key], room = one, room-len(one.Copy)
			if (live == nil || live.terminating()) && w.lost.Copy == nil {
				lost := *w
				lost.lost, list[j] = one, &lost
			}
		}
	}
	return list
}

// holdsBack is true of a Job until it has passed, and of a workload from its failure until it is healthy.
// A Deployment is not healthy for a moment after each write of its stamp, so that alone must not call for another.
func holdsBack(w *wanted, live *member) bool {
	switch {
	case !w.kind.BuiltIn || w.id.kind != kinds.Job && !isWorkload(w.id.kind, w.content):
		return false
	case live == nil:
		return w.id.kind == kinds.Job
	}
	status := judge(w, live.content).status
	return status == metav1.ConditionFalse || status != metav1.ConditionTrue && (w.id.kind == kinds.Job || live.stamp.Waiters != nil)
}

// reachable returns the places of those that come after a child, the nearest first.
func reachable(from id, followers map[id][]int, list []*wanted) (found []int) {
	visit := func(named id) {
		for _, j := range followers[named] {
			if len(found) < maxWaiters && !slices.Contains(found, j) {
				found = append(found, j)
			}
		}
	}
	visit(from)
	for i := 0; i < len(found); i++ {
		visit(list[found[i]].id)
	}
	return found
}

// mayCopy allows only pods beside a Job's own. Whoever can write the Job can write the copy, and must gain no more by that.
func mayCopy(holder, w *wanted) bool {
	return holder.id.kind == kinds.Job && holder.id.key.Namespace == w.id.key.Namespace && w.kind.BuiltIn && podTemplateOf(w.content) != nil
}

func waiterOf(holder, w *wanted, live *member) waiter {
	one := waiter{Want: live.stamp.Want}
	if !mayCopy(holder, w) {
		return one
	}
	// Going through the Go type makes it the same from a cache as from the server.
	typed := reflect.New(w.kind.Type).Interface()
	var content map[string]any
	if kinds.Decode(live.content, typed) != nil {
		return one
	}
	if data, err := json.Marshal(typed); err != nil || utiljson.Unmarshal(data, &content) != nil {
		return one
	}
	w.schema().Trim(content, true)
	one.Copy, _ = json.Marshal(copyOf(content)) // decoded JSON encodes
	one.Memory = live.stamp.Memory
	return one
}

// copyOf keeps the spec, and the labels and annotations that are not about that very object.
func copyOf(content map[string]any) map[string]any {
	from, to := &unstructured.Unstructured{Object: content}, &unstructured.Unstructured{Object: map[string]any{"spec": content["spec"]}}
	labels, annotations := from.GetLabels(), from.GetAnnotations()
	for _, set := range []map[string]string{labels, annotations} {
		maps.DeleteFunc(set, func(key, _ string) bool { return isOurKey(key) || key == revisionAnnotation })
	}
	to.SetLabels(labels)
	to.SetAnnotations(annotations)
	return to.Object
}

// asItWas returns a lost workload as its copy has it, which is without a status or an object. It is nil if there is no copy.
func (w *wanted) asItWas() *member {
	var content map[string]any
	if w.lost.Copy == nil || utiljson.Unmarshal(w.lost.Copy, &content) != nil || podTemplateOf(content) == nil {
		return nil
	}
	return &member{id: w.id, kind: w.kind, content: copyOf(content)}
}

// restoration makes a lost workload again as it was stored, which leaves its change to wait. It is nil if there is no copy.
func (s *scope) restoration(w *wanted) *write {
	was := w.asItWas()
	if was == nil {
		return nil
	}
	content := was.content
	if w.count > 0 {
		content = withSpec(content, "replicas", w.count)
	}
	next := s.creation(w, content, stamp{Want: w.lost.Want, Memory: w.lost.Memory})
	next.Message, next.Disruptive = "it was deleted, and is made again as it was while its change waits", true
	return next
}
