package children

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/reconcilekit/reconcilekit/children/internal/kinds"
)

// A pod that starts while other data is stored has a digest that does not say what it read. So a digest is spent
// once that could happen, and if its data comes back, the workload gets the digest with a number after it.
// It stays spent after a rollout, so that the number does not depend on when a pass reads the workload's status.
const maxSpent = 16

func numbered(digest string, n int) string {
	if n == 1 {
		return digest
	}
	return digest + "-" + strconv.Itoa(n)
}

func unnumbered(digest string) string {
	digest, _, _ = strings.Cut(digest, "-")
	return digest
}

// lastDigest prefers what we wrote to what someone may have made of it.
func (w *wanted) lastDigest(live *member) string {
	digest := textAt(w.last.content(), digestPath(w.content)...)
	if digest == "" && live != nil {
		return textAt(live.content, digestPath(w.content)...)
	}
	return digest
}

// withSpent tells each workload the digests that it must not return to.
func withSpent(list []*wanted, inv inventory) []*wanted {
	next, byID := slices.Clone(list), map[id]*wanted(nil)
	for i, w := range list {
		live := inv[w.id]
		if len(w.sources) == 0 || live == nil || live.tie <= unowned || w.CreateOnce || !isWorkload(w.id.kind, w.content) || runsOnce(w.id) {
			continue
		}
		if byID == nil {
			byID = index(list)
		}
		known := *w
		known.spent, next[i] = slices.Clone(live.stamp.Spent), &known
		for _, digest := range w.note.Spent {
			if !slices.Contains(known.spent, digest) {
				known.spent = append(known.spent, digest)
			}
		}
		if last := w.lastDigest(live); !slices.Contains(known.spent, last) && hasOtherData(w, byID, inv) {
			known.spent = append(known.spent, last)
		}
		known.spent = known.spent[max(0, len(known.spent)-maxSpent):]
	}
	return next
}

// hasOtherData reports whether we have stored other data than w's last digest is of. Someone's edit, which is put back, does not count.
func hasOtherData(w *wanted, byID map[id]*wanted, inv inventory) bool {
	differs := func(contentOf func(src *wanted, live *member) map[string]any) bool {
		parts, _ := w.partsFrom(func(src *wanted) map[string]any {
			if live := inv[src.id]; live != nil && live.tie > unowned {
				return contentOf(byID[src.id], live)
			}
			return nil
		})
		return w.readsOtherData(inv[w.id], parts)
	}
	return differs(func(_ *wanted, live *member) map[string]any { return live.content }) && differs(asWritten)
}

// asWritten returns a source without others' edits, or nil if they cannot be told from our writes.
func asWritten(src *wanted, live *member) map[string]any {
	if src.CreateOnce {
		return live.content
	}
	repaired := merged(cmp.Or(src.asItWas(live), src), live).Object
	isKnown := src.id.kind != kinds.Secret && (src.last != nil || live.stamp.Want == wantHash(src))
	if isKnown || partOf(src.kind, repaired) == partOf(src.kind, live.content) {
		return repaired
	}
	return nil
}

// unspent returns what goes on the pod template for data of this digest. Live may be nil.
func (w *wanted) unspent(digest string, live *member) string {
	if last := w.lastDigest(live); unnumbered(last) == digest && !slices.Contains(w.spent, last) {
		return last
	}
	for n := 1; live == nil && w.note.Want != "" && n <= maxSpent+1; n++ {
		if w.withDigest(numbered(digest, n)).isUnchanged() {
			return numbered(digest, n)
		}
	}
	n := 1
	for slices.Contains(w.spent, numbered(digest, n)) {
		n++
	}
	return numbered(digest, n)
}

// spentToNote returns the digests that the owner has to remember, since the workload's stamp may not get them in time.
func spentToNote(w *wanted, live *member) []string {
	if live == nil || slices.Equal(w.spent, live.stamp.Spent) {
		return nil
	}
	return w.spent
}
