package children

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/reconcilekit/reconcilekit/children/internal/kinds"
)

// A backup that was made while a reference was kept has the only record of that reference, and a restore skips
// an object that exists. So for an owner that comes back from such a backup, what leads to pods is neither
// created nor changed until those pods serve, or the old ones are back and the usual rules keep it.

// restoredMark is among the Kept of such a child's note.
const restoredMark = "restored"

func keptAReference(n note) bool { return len(n.Kept) > 0 }
func wasHeldBack(n note) bool    { return n.Seal != "" }

// wasRestored reports whether the notes are those of an owner with another UID, and one of them is of such a change.
func (s *scope) wasRestored(list []*wanted, inv inventory, noted notes, midChange func(note) bool) bool {
	if !slices.ContainsFunc(slices.Collect(maps.Values(noted)), midChange) {
		return false
	}
	isNoted := func(named id) bool {
		_, has := noted[s.keyOf(named)]
		return has && !isNotedByName(named)
	}
	for named := range inv {
		if isNoted(named) {
			return false
		}
	}
	return !slices.ContainsFunc(list, func(w *wanted) bool { return isNoted(w.id) })
}

// withRestoredSources is for a backup that was made while a change waited, and so has the only copy of the old pods'
// configuration. Until that is back with a workload, it waits for its gates as if both were there.
func withRestoredSources(list []*wanted, inv inventory, restored bool) []*wanted {
	list = slices.Clone(list)
	for i, w := range list {
		if !restored && !slices.Contains(w.note.Kept, restoredMark) || w.key == "" || w.CreateOnce || len(w.restarts) == 0 {
			continue
		}
		if inv[w.id] == nil || !slices.ContainsFunc(w.restarts, func(workload *wanted) bool { return inv[workload.id] != nil }) {
			waits := *w
			waits.restored, waits.kept, list[i] = true, []string{restoredMark}, &waits
		}
	}
	return list
}

// withRestored tells each of those children which workload it waits for.
func withRestored(list []*wanted, seen view, restored bool) []*wanted {
	t, next := newTargets(list, seen), slices.Clone(list)
	for i, w := range list {
		if !restored && !slices.Contains(w.note.Kept, restoredMark) || w.key == "" || w.keeps != "" || !hasReferences(w) {
			continue
		}
		if live := seen.inventory[w.id]; live != nil && (w.CreateOnce || live.stamp.Want == wantHash(w)) {
			continue
		}
		if awaited := t.yetToServe(w, list); awaited != nil {
			waits := *w
			waits.unserved, waits.kept, next[i] = awaited, []string{restoredMark}, &waits
		}
	}
	return next
}

// yetToServe returns a workload that w is to lead to, if none of them is known to work for it.
func (t targets) yetToServe(w *wanted, list []*wanted) (awaited *wanted) {
	if isBinding(w.id.kind) {
		return t.yetToRun(w, list)
	}
	if familyOf(w.id.kind, w.content) == routeFamily {
		named := map[string]bool{}
		eachReference(w.content["spec"], "", true, func(_, name string) { named[name] = true })
		for _, backend := range list {
			if backend.id.kind == kinds.Service && backend.id.key.Namespace == w.id.key.Namespace && named[backend.id.key.Name] {
				awaited = cmp.Or(awaited, t.yetToServe(backend, nil))
			}
		}
		return awaited
	}
	selector := selectorOf(w.id.kind, w.content)
	for _, one := range t.workloads()[w.id.key.Namespace] {
		leadsTo := func(content map[string]any) bool {
			return selector != nil && selecting(selector)(content) || w.id.kind == kinds.Autoscaler && scaledBy(w.id, w.content) == one.wanted.id
		}
		if one.wanted == nil || !leadsTo(one.wanted.content) {
			continue
		}
		if one.live != nil && leadsTo(one.live.content) {
			lacksPort := slices.ContainsFunc(portsOf(w.content), func(port map[string]any) bool {
				return !slices.Contains(portsOfAllPods(one.live), targetOf(port))
			})
			if !lacksPort && (isEarly(w) || one.serves()) || !t.restarts(one) && (isEarly(w) || one.isHealthy()) {
				return nil
			}
		}
		awaited = cmp.Or(awaited, one.wanted)
	}
	return awaited
}

// yetToRun is yetToServe for a binding. Pods may need that to become ready, so it waits only while none can run as a subject.
func (t targets) yetToRun(binding *wanted, list []*wanted) (awaited *wanted) {
	subjects := subjectsOf(binding.id, binding.content)
	for _, w := range list {
		if w.id.kind != kinds.Pod && podTemplateOf(w.content) == nil || !subjects[accountOf(w.id, w.content)] {
			continue
		}
		live := t.stored(w.id)
		if !isWorkload(w.id.kind, w.content) || comesAfter(w, binding.id) || live != nil && subjects[accountOf(live.id, live.content)] {
			return nil
		}
		awaited = cmp.Or(awaited, w)
	}
	return awaited
}

// untilServed is the state of a child that waits so. Those after it go ahead if its workload is among them.
func (s *scope) untilServed(w *wanted) state {
	st := waiting(ReasonDependency, "the owner was restored in the middle of a change, and old pods may need it as the backup has it: "+
		"it waits until those are restored with it or %s has pods for it, or you %s", w.unserved.id, s.howToForget(w))
	st.open = comesAfter(w.unserved, w.id)
	return st
}

// restoreParts makes an earlier owner's stamp say what it still can of the data that a workload's pods read. A Secret's
// part is keyed with a UID that a restore does not keep, and sources that have moved are in the workload's new namespace.
func (s *scope) restoreParts(m *member, moved bool) {
	from, _ := OwnerOf(m.object, s.ownerID.kind)
	restore := func(stored digestParts) (parts digestParts) {
		if stored != nil {
			parts = make(digestParts, len(stored))
		}
		for _, name := range slices.Sorted(maps.Keys(stored)) {
			part := stored[name]
			if strings.HasPrefix(name, kinds.Secret.Kind+" ") {
				part = unknownPart
			}
			if moved {
				name = strings.Replace(name, " "+from.Namespace+"/", " "+m.id.key.Namespace+"/", 1)
			}
			parts[name] = part
		}
		return parts
	}
	if last := m.stamp.Applied; last != nil {
		last.Parts = restore(last.Parts)
	}
	if old := m.stamp.Outgoing; old != nil {
		old.Parts = restore(old.Parts)
	}
}
