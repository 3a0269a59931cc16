package children

import (
	"slices"
	"strings"

	"github.com/reconcilekit/reconcilekit/children/internal/kinds"
)

// A PVC that is being deleted lasts as long as a pod mounts it, and the values of a generated Secret that is
// lost may be left only in the pods that have read them. So nothing is written that could stop those pods.

// atRisk returns the irreplaceable children of which only pods may still have the data.
func atRisk(list []*wanted, seen view) (risked []*wanted) {
	for _, w := range list {
		switch live := seen.inventory[w.id]; {
		case seen.denied[w.id] || live != nil && live.tie <= unowned:
		case w.isVolume() && live != nil && live.terminating() && w.note.of(w, live).Bound,
			w.isGenerated() && w.isIrreplaceable() && (live == nil || live.terminating()),
			live != nil && lostKeys(w, live) != nil:
			risked = append(risked, w)
		}
	}
	return risked
}

// withHolders tells each child which of those its stored pods hold, or the pods of a Job that it would stop.
func withHolders(list, risked []*wanted, inv inventory) []*wanted {
	list = slices.Clone(list)
	for i, w := range list {
		for _, m := range append(slices.Clone(w.follows), inv[w.id]) {
			if data := heldBy(m, risked); data != nil {
				holder := *w
				holder.holds, list[i] = data, &holder
			}
		}
	}
	return list
}

// heldBy returns the first PVC that the pods of m mount, or else a Secret that they read. It takes a nil m.
func heldBy(m *member, risked []*wanted) (held *wanted) {
	if m == nil {
		return nil
	}
	for _, data := range risked {
		switch {
		case data.id.key.Namespace != m.id.key.Namespace:
		case data.isVolume() && slices.Contains(claimsOf(m), data.id.key.Name):
			return data
		case data.isGenerated() && isWorkload(m.id.kind, m.content):
			eachReference(m.content["spec"], "", false, func(key, name string) {
				if name == data.id.key.Name && strings.Contains(key, "secret") && key != "imagepullsecrets" {
					held = data
				}
			})
		}
	}
	return held
}

// claimsOf returns the names of the PVCs that the pods of m mount. It takes a nil m.
func claimsOf(m *member) (names []string) {
	if m == nil || m.id.kind != kinds.Pod && podTemplateOf(m.content) == nil {
		return nil
	}
	for _, volume := range mapsAt(m.content, append(podTemplateOf(m.content), "spec", "volumes")...) {
		if name := textAt(volume, "persistentVolumeClaim", "claimName"); name != "" {
			names = append(names, name)
		}
	}
	return names
}

// isFrozen reports whether even a repair has to wait: no pod could start in place of one that it stopped.
func (w *wanted) isFrozen() bool { return w.holds != nil && w.holds.isVolume() }
