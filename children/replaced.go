package children

import (
	"maps"
	"slices"
)

// uidsOf returns what a workload remembers of the children that it restarts on, all of which
// are up to date. A UID is hashed since it is the key of the digest.
func uidsOf(sources []source, states []state) (hashes []string) {
	for _, src := range sources {
		if src.child != nil {
			hashes = append(hashes, uidHash(states[src.child.index].current))
		}
	}
	return hashes
}

func uidHash(content map[string]any) string { return hashOf(textAt(content, "metadata", "uid")) }

// withReplaced knows a ConfigMap or a Secret again that kubectl replace has stripped of all
// our marks. Its UID, which a workload remembers, tells it from a stranger's.
func withReplaced(inv inventory, list []*wanted) inventory {
	known := maps.Clone(inv)
	for _, w := range list {
		for _, src := range w.sources {
			if src.child == nil {
				continue
			}
			user, m := inv[w.id], inv[src.child.id]
			if user != nil && user.tie == ours && m != nil && m.tie == unowned && slices.Contains(user.stamp.Sources, uidHash(m.content)) {
				mended := *m
				mended.tie, known[m.id] = returned, &mended
			}
		}
	}
	return known
}
