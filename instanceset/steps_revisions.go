package instanceset

import "github.com/reconcilekit/reconcilekit/instanceset/internal/history"

// usage says which revisions are needed once the intents are carried out.
func (w *stepWriter) usage(t targets, intents map[*member]intent, allStored bool) history.Usage {
	usage := w.inv.history.NewUsage()
	for _, m := range w.inv.members {
		if usage.Of(m.podRevision); !m.wanted() {
			continue
		}
		target, home := usage.Of(m.target), m.current
		if next := intents[m].next; next != nil {
			home = next.Hash
		} else if t.of[m.index].joins && allStored {
			home = m.target
		}
		if lists := usage.Of(home); lists != nil {
			lists.Instances = lists.Instances.With(m.template.name, m.ordinal)
		} else if m.pod == nil && w.set.Spec.FlatInstanceOrdinal {
			target.Planned = target.Planned.With(m.template.name, m.ordinal)
		}
	}
	return usage
}

// storedRevisions are the steps that store revisions or add instances to them.
type storedRevisions struct {
	all    []int
	byHash map[string][]int
}

// writeRevisions has an instance join one list before it leaves another, so that
// a crash cannot leave it in none.
func (w *stepWriter) writeRevisions(usage history.Usage, limit int) (storedRevisions, error) {
	stored, base := storedRevisions{byHash: map[string][]int{}}, w.childMeta(w.set.Name)
	list, err := usage.Writes(&base, limit)
	for _, write := range list {
		if write.Disruptive = true; !write.Gains {
			write.Needs = stored.all
		}
		w.adopts = w.adopts || write.Adopts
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
