package instanceset

import (
	"cmp"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/history"
)

// storedRevisions are the steps that store revisions or add instances to them.
type storedRevisions struct {
	all    []int
	byHash map[string][]int
	// incomplete says that not all of those fit in the pass, so no pod may follow them.
	incomplete bool
	// trims counts the steps that only take instances off a revision that is nobody's target.
	trims int
}

// longRollout is the number of updates to come above which a revision goes on listing
// the instances that have moved on from it. That saves one request in seven.
const longRollout = 20

// trimsCanWait is true in a long rollout from one edit to the next. An instance that is
// on both lists then comes back on the newer, as it does in the middle of its update.
func (w *stepWriter) trimsCanWait(t targets) bool {
	inv, due, from := w.inv, 0, int64(0)
	for _, m := range inv.wanted {
		if !m.outdated() {
			continue
		}
		number := inv.history.Number(m.current)
		if from = cmp.Or(from, number); number != from || inv.rollsBack(m) {
			return false
		}
		due += count(t.due(m))
	}
	return due > longRollout && !inv.anyOnItsWayOut()
}

func (inv *inventory) targetHashes() sets.Set[string] {
	hashes := sets.New[string]()
	for _, m := range inv.wanted {
		hashes.Insert(m.target)
	}
	return hashes
}

func (inv *inventory) anyOnItsWayOut() bool {
	return slices.ContainsFunc(inv.members, func(m *member) bool { return m.leaving || !m.wanted() && m.current != "" && !m.departed })
}

// writeRevisions has an instance join one list before it leaves another, so that
// a crash cannot leave it in none.
func (w *stepWriter) writeRevisions(usage history.Usage, limit int, trimsWait bool) (storedRevisions, error) {
	stored, base := storedRevisions{byHash: map[string][]int{}}, w.childMeta(w.set.Name)
	// An orphan that nothing needs is taken back all the same, with empty lists, and is retired later.
	for _, hash := range w.inv.orphans {
		usage.Of(hash)
	}
	list, err := usage.Writes(&base, limit, w.policy.historyLimit)
	targets, gains := sync.OnceValue(w.inv.targetHashes), 0
	for _, write := range list {
		// Each intent that fits may bring a gain, and the rest must fit beside those.
		switch gains += count(write.Gains && !write.Stores); {
		case write.Stores || write.Gains && gains <= len(w.made):
		case write.Trims && trimsWait:
			continue
		case stored.incomplete || !w.room.take(revisionWrites):
			stored.incomplete = stored.incomplete || write.Gains
			continue
		}
		if write.Disruptive, write.Bookkeeping, write.Batch = true, !write.Adopts, "store revisions"; !write.Gains {
			write.Needs, write.Batch = stored.all, "tidy revisions"
		}
		w.adopts, stored.trims = w.adopts || write.Adopts, stored.trims+count(write.Trims && !targets().Has(write.Hash))
		if at := w.add(write.Step, pick(write.Adopts, ReasonAdopt, ReasonRevision), write.Message); write.Gains {
			stored.all, stored.byHash[write.Hash] = append(stored.all, at), []int{at}
		}
	}
	return stored, err
}

// neededFor returns the steps that must come before a pod is created on a
// revision. The first pod on a new one waits for all of them, or a revision that
// failed would later be numbered as another edit's. Others wait only for their own.
func (s storedRevisions) neededFor(h *history.History, hash string) []int {
	if h.IsNew(hash) {
		return s.all
	}
	return s.byHash[hash]
}
