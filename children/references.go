package children

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilekit/reconcilekit/children/internal/health"
	"github.com/reconcilekit/reconcilekit/children/internal/kinds"
)

// withReferences leaves a child each stored reference that moves to another child, until that
// one works. The rest of it is written, so what is only added or removed never waits. Those
// after it go ahead, since the new target may be among them.
func withReferences(list []*wanted, seen view) []*wanted {
	seen.inventory = withoutEdits(list, seen.inventory)
	t, next := newTargets(list, seen), slices.Clone(list)
	for i, w := range list {
		live := seen.inventory[w.id]
		if w.CreateOnce || !hasReferences(w) {
			continue
		}
		if live == nil {
			live = w.lastSeen()
		}
		if live == nil || live.stamp.Want == wantHash(w) {
			continue
		}
		noted := *live
		noted.stamp.Kept, live = slices.Concat(live.stamp.Kept, w.note.Kept), &noted
		t.served = served{stored: live.stamp.Kept, marks: map[string]bool{}}
		moving := *w
		moving.moves, next[i] = true, &moving
		for _, keep := range t.rulesFor(w) {
			next[i] = keep(next[i], live)
		}
		next[i] = t.served.notedOn(next[i])
	}
	return next
}

// withoutEdits shows each child whose references may move as a repair would leave it. Otherwise
// someone's edit would be kept as the old reference, or would end the wait for the new one.
func withoutEdits(list []*wanted, inv inventory) inventory {
	repaired := maps.Clone(inv)
	for _, w := range list {
		live := inv[w.id]
		if live == nil || live.tie <= unowned || !hasReferences(w) || live.stamp.Want == wantHash(w) {
			continue
		}
		if was := w.asItWas(live); was != nil {
			m := *live
			m.content, repaired[w.id] = merged(was, live).Object, &m
		}
	}
	return repaired
}

// targets is what references can lead to.
type targets struct {
	seen      view
	wanted    map[id]*wanted
	workloads func() map[string][]workload
	uses      func() map[id][]use
	served    served // of the child in hand
}

func newTargets(list []*wanted, seen view) *targets {
	t := &targets{seen: seen, wanted: index(list)}
	t.workloads = sync.OnceValue(func() map[string][]workload { return t.workloadsOf(list) })
	t.uses = sync.OnceValue(func() map[id][]use { return t.usesOf(list) })
	return t
}

// A keepRule returns w, with what it has to keep of live.
type keepRule func(w *wanted, live *member) *wanted

func hasReferences(w *wanted) bool { return targets{}.rulesFor(w) != nil }

func (t targets) rulesFor(w *wanted) []keepRule {
	switch {
	case w.id.kind == kinds.Service:
		return []keepRule{t.keepPorts, t.keepOldPorts, t.keepSelector}
	case w.id.kind == kinds.Budget:
		return []keepRule{t.keepSelector}
	case w.id.kind == kinds.Autoscaler:
		return []keepRule{t.keepScaleTarget}
	case isBinding(w.id.kind):
		return []keepRule{t.keepSubjects, t.keepRole}
	case familyOf(w.id.kind, w.content) == routeFamily:
		return []keepRule{t.keepBackends}
	}
	return nil
}

func (w *wanted) keeping(content map[string]any, format string, awaited id) *wanted {
	held := *w
	held.content, held.fields, held.keeps = content, w.schema().Fields(content), fmt.Sprintf(format, awaited)
	return &held
}

// stored returns nil for an object that is someone else's, and for one that is missing
// or on its way out, unless it is about to be made again from a copy.
func (t targets) stored(named id) *member {
	switch m, w := t.seen.inventory[named], t.wanted[named]; {
	case m != nil && m.tie == taken:
	case m != nil && !m.terminating():
		return m
	case w != nil:
		return w.lastSeen()
	}
	return nil
}

// isLeaving reports whether a child is still stored, and no longer wanted.
func (t targets) isLeaving(named id) bool {
	m := t.stored(named)
	return m != nil && m.tie == ours && t.wanted[named] == nil
}

// isUnread reports whether a reference leaves what is not wanted for a child that may not be read.
func (t targets) isUnread(from, to id) bool { return t.seen.denied[to] && t.wanted[from] == nil }

// isHealthy goes by what is stored, which may not be up to date.
func (one workload) isHealthy() bool {
	switch {
	case one.live == nil:
		return false
	case one.wanted == nil:
		return health.Of(one.live.id.kind, one.live.kind.BuiltIn, one.live.content).Status == metav1.ConditionTrue
	}
	return judge(one.wanted, one.live.content).status == metav1.ConditionTrue
}

func (one workload) serves() bool {
	if one.live == nil {
		return false
	}
	_, available := health.Pods(one.live.id.kind, one.live.content)
	return available > 0 || one.isHealthy()
}

// keepScaleTarget lets go of a workload that stays in the list, whose count is then ours to set.
func (t targets) keepScaleTarget(w *wanted, live *member) *wanted {
	from, to := scaledBy(w.id, live.content), scaledBy(w.id, w.content)
	old, next := workload{live: t.stored(from)}, workload{wanted: t.wanted[to], live: t.stored(to)}
	if worthKeeping := t.isLeaving(from) && old.serves() || t.isUnread(from, to); !worthKeeping || next.wanted == nil || next.isHealthy() {
		return w
	}
	stored, _, _ := unstructured.NestedFieldNoCopy(live.content, "spec", "scaleTargetRef")
	return w.keeping(withSpec(w.content, "scaleTargetRef", stored), "its target until %s is healthy", to)
}

// mapsAt returns the objects in a list, uncopied.
func mapsAt(content map[string]any, path ...string) (all []map[string]any) {
	value, _, _ := unstructured.NestedFieldNoCopy(content, path...)
	list, _ := value.([]any)
	for _, element := range list {
		if m, ok := element.(map[string]any); ok {
			all = append(all, m)
		}
	}
	return all
}
