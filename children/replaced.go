package children

import "maps"

// withReplaced knows a child again that kubectl replace has stripped of all our marks. Its UID tells
// it from a stranger's. A generated Secret or a PVC is also known if it was made again by hand, as we ask.
func withReplaced(inv inventory, list []*wanted) inventory {
	known := maps.Clone(inv)
	for _, w := range list {
		m := inv[w.id]
		if m != nil && m.tie == unowned && (w.note.UID == shortHash(m.object.GetUID()) || w.isIrreplaceable()) {
			mended := *m
			mended.tie, known[m.id] = returned, &mended
		}
	}
	return known
}
