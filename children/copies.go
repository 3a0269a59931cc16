package children

import (
	"cmp"
	"slices"

	"github.com/reconcilekit/reconcilekit/children/internal/kinds"
)

// What a child was last wanted as goes with its stamp when it is deleted. So while it waits, or keeps a
// reference, a few children beside it keep a copy, and the owner's note has the seal of that. Someone who
// can patch only the owner, or only those children, cannot have anything created by it.
const maxKeepers = 3

// mayKeep leaves out the kinds that many may write who may not run pods.
func mayKeep(named id, kind kinds.Kind) bool {
	return kind.BuiltIn && named.key.Namespace != "" && !isSource(named.kind)
}

// mayCopy allows what anyone who runs pods in a namespace may read and write there, and what withKnownRights
// checks. A custom kind may hold a Secret's values.
func mayCopy(w *wanted) bool {
	switch w.id.kind.String() {
	case "ConfigMap", "ServiceAccount", "NetworkPolicy.networking.k8s.io", "Role.rbac.authorization.k8s.io":
		return true
	}
	return hasReferences(w) || w.kind.BuiltIn && podTemplateOf(w.content) != nil
}

func (w *wanted) canBeCopied() bool { return w.last != nil && w.key != "" && mayCopy(w) }

// homeOf returns the namespace in which a child's copies are kept.
func (s *scope) homeOf(w *wanted) string { return cmp.Or(w.id.key.Namespace, s.owner.Namespace) }

func sealOf(namespace, key string, copied applied) string { return hashOf(namespace, key, copied) }

type copyID struct{ namespace, key, seal string }

func copiesIn(inv inventory) map[copyID]*applied {
	copies := map[copyID]*applied{}
	for _, m := range inv {
		for key, copied := range m.stamp.Copies {
			if namespace := m.id.key.Namespace; m.tie == ours && mayKeep(m.id, m.kind) {
				copies[copyID{namespace, key, sealOf(namespace, key, copied)}] = &copied
			}
		}
	}
	return copies
}

// withLast tells each child what it was last wanted as, from its own stamp or else from a sealed copy.
func (s *scope) withLast(list []*wanted, inv inventory) []*wanted {
	copies := copiesIn(inv)
	list = slices.Clone(list)
	for i, w := range list {
		var last *applied
		switch live := inv[w.id]; {
		case !w.isKeptAsItWas():
		case live != nil && live.tie > unowned && live.stamp.Want != "":
			last = live.stamp.Applied
		case mayCopy(w):
			last = copies[copyID{s.homeOf(w), w.key, w.note.Seal}]
		}
		if last != nil {
			known := *w
			known.last, list[i] = last, &known
		}
	}
	return list
}

// withCopies hands out the copies, and reports whether there are any. One stays until its child is up
// to date, since to write a Deployment's stamp is to hold back those after it for a moment.
func (s *scope) withCopies(list, standIns []*wanted, inv inventory, states []state) (_ []*wanted, shared bool) {
	list = slices.Clone(list)
	held := map[string][]*wanted{}
	for i, w := range list {
		st := states[w.index]
		if w.canBeCopied() && (st.held || w.keeps != "" || w.note.Seal != "" && st.current == nil) {
			sealed, home := *w, s.homeOf(w)
			sealed.seal, list[i] = sealOf(home, w.key, *w.last), &sealed
			held[home] = append(held[home], &sealed)
		}
	}
	for _, w := range standIns {
		if w.seal != "" {
			held[s.homeOf(w)] = append(held[s.homeOf(w)], w)
		}
	}
	keepers := map[string]int{}
	for i, w := range list {
		live, namespace := inv[w.id], w.id.key.Namespace
		if held[namespace] == nil || keepers[namespace] == maxKeepers || !mayKeep(w.id, w.kind) {
			continue
		}
		if live != nil && live.tie == ours && !live.terminating() {
			keepers[namespace]++
		} else if w.id.kind != kinds.Job { // which is missing for a moment in each release
			continue
		}
		keeper, room := *w, maxCopiedSize
		keeper.copies, list[i] = map[string]applied{}, &keeper
		for _, other := range held[namespace] {
			if size := len(other.last.Content); other.id != w.id && size <= room {
				keeper.copies[other.key], room = *other.last, room-size
			}
		}
	}
	return list, len(held) > 0
}

// countToRestore returns the replicas that others gave a workload of which there are copies.
func countToRestore(w *wanted, live *member) int64 {
	switch {
	case w.seal == "":
		return 0
	case live == nil:
		return w.note.Count
	}
	if was := w.asItWas(live); was != nil {
		if count, theirs := othersCount(was, live.content); theirs {
			return count
		}
	}
	return 0
}
