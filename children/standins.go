package children

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit/children/internal/kinds"
	"github.com/reconcilekit/reconcilekit/internal/child"
)

// While a change waits, the children that have left the list stand in for it. The owner notes them, and
// others keep copies, as for a child that is held back. One that is deleted comes back, or is reported.

// A leftNote says which child a note is of, when the list no longer does.
type leftNote struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
	Wave       int    `json:"wave,omitempty"`
}

// standInsOf returns the children that may have to stand in, each as it was last wanted if that is known.
// The inventory that it returns has those that are about to come back.
func (s *scope) standInsOf(list []*wanted, inv inventory, gone []*member, noted notes) (all []*wanted, _ inventory) {
	if s.opts.Partial {
		return nil, inv
	}
	add := func(kind kinds.Kind, key types.NamespacedName, wave int) *wanted {
		w := &wanted{id: id{kind.GroupKind(), key}, kind: kind, wave: wave, referenced: s.canReference(key.Namespace)}
		w.key = s.keyOf(w.id)
		w.note, all = noted[w.key], append(all, w)
		return w
	}
	var previews map[id]bool // which no old pod reads, and which are pruned whatever waits
	if len(gone) > 0 {
		previews = previewsOf(list)
	}
	for _, m := range gone {
		if !m.retained() && !runsOnce(m.id) && !previews[m.id] && !mayStandAlone(m) && (!m.terminating() || noted[s.keyOf(m.id)].Left != nil) {
			w := add(m.kind, m.id.key, m.stamp.Wave)
			w.content, w.last = m.content, m.stamp.Applied
		}
	}
	var copies map[copyID]*applied
	for _, key := range slices.Sorted(maps.Keys(noted)) {
		left := noted[key].Left
		if left == nil {
			continue
		}
		kind := kinds.Named(schema.FromAPIVersionAndKind(left.APIVersion, left.Kind))
		named := id{kind.GroupKind(), types.NamespacedName{Namespace: left.Namespace, Name: left.Name}}
		if key == s.keyOf(named) && inv[named] == nil && !previewsOf(list)[named] && !slices.ContainsFunc(list, func(w *wanted) bool { return w.id == named }) {
			if copies == nil {
				copies = copiesIn(inv)
			}
			w := add(kind, named.key, left.Wave)
			w.last = copies[copyID{s.homeOf(w), key, w.note.Seal}]
			w.content = w.last.content()
		}
	}
	if len(all) == 0 {
		return nil, inv
	}
	all, inv = all[:min(len(all), max(0, maxNotes-len(list)))], maps.Clone(inv)
	for _, w := range all {
		if !mayComeBack(w, list) {
			w.last = nil
		}
		w.unproven = isBinding(w.id.kind) && !grantsOnlyWanted(w, list, inv)
		if live := inv[w.id]; w.last.content() != nil && !w.unproven && (live == nil || live.terminating()) {
			inv[w.id] = w.lastSeen()
		}
	}
	return all, inv
}

// mayComeBack allows only a kind that is wanted in that namespace, so that a forged note and copy create nothing new in kind.
func mayComeBack(w *wanted, list []*wanted) bool {
	isSafe := w.id.kind == kinds.ConfigMap || w.id.kind == kinds.Service || isAccount(w.id) || isBinding(w.id.kind) ||
		w.kind.BuiltIn && familyOf(w.id.kind, w.content) == workloadFamily
	return isSafe && slices.ContainsFunc(list, func(next *wanted) bool {
		return next.id.kind == w.id.kind && next.id.key.Namespace == w.id.key.Namespace
	})
}

// stillNeeded returns those that a waiting change leaves in use, with the seals of their copies. A workload
// is not needed once its successor exists: it may have been deleted to free a volume, a port or quota for that.
func (s *scope) stillNeeded(standIns, list []*wanted, inv inventory, states []state) (needed []*wanted) {
	if len(standIns) == 0 {
		return nil
	}
	var waits, lacksWorkload bool
	for _, w := range list {
		held := states[w.index].held && w.id.kind != kinds.PVC // whose edit keeps nothing from being pruned
		waits = waits || held || w.keeps != ""
		lacksWorkload = lacksWorkload || held && inv[w.id] == nil && isWorkload(w.id.kind, w.content)
	}
	for _, w := range standIns {
		if !waits || isWorkload(w.id.kind, w.content) && !lacksWorkload {
			continue
		}
		sealed := *w
		if w.last != nil {
			sealed.seal = sealOf(s.homeOf(w), w.key, *w.last)
		}
		needed = append(needed, &sealed)
	}
	return needed
}

// noteStandIns adds their notes to n.
func noteStandIns(n notes, needed []*wanted, inv inventory) {
	for _, w := range needed {
		left := &leftNote{w.kind.GroupVersion().String(), w.kind.Kind, w.id.key.Namespace, w.id.key.Name, w.wave}
		n[w.key] = note{Left: left, Seal: w.seal, Count: countToRestore(w, inv[w.id])}
	}
}

// restoreStandIns adds to p those that are missing, which it returns, and the writes that bring them back.
func (s *scope) restoreStandIns(p *pruning, needed []*wanted, seen view, take func(int) bool) (missing []*wanted) {
	for _, w := range needed {
		if seen.inventory[w.id] != nil || seen.unread != nil {
			continue
		}
		st := failing(ReasonLost, "it was deleted while it was kept for a change that waits: restore it, or undo the change")
		if was := w.asItWas(nil); was != nil && !w.unproven {
			if st = waiting(ReasonPending, "it was deleted, and is made again while a change waits"); take(1) {
				was.elder = true
				next := s.createCounted(was)
				next.wanted, next.complete, next.Disruptive = nil, false, true
				next.Message = "it was deleted, and is made again as it was while a change waits"
				p.writes = append(p.writes, *next)
			}
		}
		// There is nothing for a finalizer to delete.
		p.keep(&member{object: &unstructured.Unstructured{}, id: w.id, kind: w.kind, stamp: stamp{Standing: child.Standing{Retain: true}}}, st)
		missing = append(missing, w)
	}
	return missing
}
