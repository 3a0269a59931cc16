package instanceset

import (
	"cmp"
	"slices"
	"sync"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/gate"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/history"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/ordinals"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/podupdate"
)

// usage says which revisions are needed once the intents are carried out, and what
// each is to record.
func (w *stepWriter) usage(t targets, intents map[*member]intent) history.Usage {
	usage, keepDeparted := w.inv.history.NewUsage(), sync.OnceValue(w.rolloutUnfinished)
	for _, m := range w.inv.members {
		in := intents[m]
		usage.Of(m.podRevision)
		if m.wanted() {
			w.listWanted(usage, m, in)
		}
		letGo := in.member != nil && (in.cause == gate.Remove || in.cause == gate.RemoveUnready || in.cause == gate.Release)
		switch {
		case m.leaving && !letGo:
			listFormer(usage, m, func(r *history.Record) *ordinals.List { return &r.Leaving })
		case !m.wanted() && (letGo || m.departed) && keepDeparted():
			listFormer(usage, m, func(r *history.Record) *ordinals.List { return &r.Departed })
		}
	}
	w.recordProof(usage, t.evidence)
	return usage
}

// listWanted keeps an instance that is changing revisions on both until its new pod
// exists, so that it can go back if the server refuses that pod.
func (w *stepWriter) listWanted(usage history.Usage, m *member, in intent) {
	target, home, previous := usage.Of(m.target), m.current, m.previous
	if in.next != nil && in.next.Hash != home && in.action != drainPod && in.action != awaitDrain {
		home, previous = in.next.Hash, cmp.Or(previous, home)
	}
	if r := usage.Of(previous); r != nil && previous != home {
		r.Instances = r.Instances.With(m.template.name, m.ordinal)
	}
	if r := usage.Of(home); r != nil {
		r.Instances = r.Instances.With(m.template.name, m.ordinal)
	} else if m.pod == nil && w.set.Spec.FlatInstanceOrdinal {
		target.Planned = target.Planned.With(m.template.name, m.ordinal)
	}
}

func listFormer(usage history.Usage, m *member, list func(*history.Record) *ordinals.List) {
	if stem, ordinal, ok := splitExactName(m.name); ok {
		if r := usage.Of(m.current); r != nil {
			*list(r) = list(r).With(history.FormerKey(m.templateName, stem), ordinal)
		}
	}
}

// rolloutUnfinished reports whether instances that have left must be remembered, so
// that scaling in and out again does not take them past a canary limit, or onto a
// revision that has never worked.
func (w *stepWriter) rolloutUnfinished() bool {
	inv := w.inv
	formers := len(filter(inv.unwanted(), func(m *member) bool { return m.leaving || m.departed }))
	return len(inv.wanted) == 0 || w.policy.limitsCanary(len(inv.wanted)+formers) || slices.ContainsFunc(inv.wanted, func(m *member) bool {
		return m.outdated() || inv.history.Proof(m.target) != history.Served
	})
}

// recordProof notes which revisions have worked, and on which pods keep ending.
func (w *stepWriter) recordProof(usage history.Usage, e evidence) {
	h := w.inv.history
	for _, m := range w.inv.wanted {
		if r := usage.Of(m.target); m.outdated() && r.Proof != history.Served {
			if r.Proof = history.Unproven; e.mayBeTheFix(m) {
				r.Proof = history.Repair
			}
		}
	}
	for _, m := range w.inv.members {
		if m.pod == nil && !m.leaving && (!m.wanted() || w.policy.stop) {
			continue
		}
		switch r := usage.Of(m.current); {
		case r == nil:
		case e.up(m):
			r.Proof = history.Served
		case r.FailingSince.IsZero():
			if r.FailingSince = h.FailingSince(m.current); r.FailingSince.IsZero() && m.ended() && podupdate.NeverReady(m.pod) {
				r.FailingSince = m.pod.CreationTimestamp.Time
			}
		}
	}
}

// storedRevisions are the steps that store revisions or add instances to them.
type storedRevisions struct {
	all    []int
	byHash map[string][]int
	// incomplete says that not all of those fit in the pass, so no pod may follow them.
	incomplete bool
	// trims counts the steps that only take instances off a list.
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

func (inv *inventory) anyOnItsWayOut() bool {
	return slices.ContainsFunc(inv.members, func(m *member) bool { return m.leaving || !m.wanted() && m.current != "" && !m.departed })
}

// writeRevisions has an instance join one list before it leaves another, so that
// a crash cannot leave it in none.
func (w *stepWriter) writeRevisions(usage history.Usage, limit int, t targets) (storedRevisions, error) {
	stored, base := storedRevisions{byHash: map[string][]int{}}, w.childMeta(w.set.Name)
	list, err := usage.Writes(&base, limit)
	trimsCanWait, gains := sync.OnceValue(func() bool { return w.trimsCanWait(t) }), 0
	for _, write := range list {
		// Each intent that fits may bring a gain, and the rest must fit beside those.
		switch gains += count(write.Gains && write.Verb != reconcilekit.Create); {
		case write.Verb == reconcilekit.Create || write.Gains && gains <= len(w.made):
		case write.Trims && trimsCanWait():
			continue
		case stored.incomplete || !w.room.take(revisionWrites):
			stored.incomplete = stored.incomplete || write.Gains
			continue
		}
		if write.Disruptive, write.Bookkeeping, write.Batch = true, !write.Adopts, "store revisions"; !write.Gains {
			write.Needs, write.Batch = stored.all, "tidy revisions"
		}
		w.adopts, stored.trims = w.adopts || write.Adopts, stored.trims+count(write.Trims)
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
