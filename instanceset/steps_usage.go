package instanceset

import (
	"cmp"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/history"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/ordinals"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/podupdate"
)

// usage says which revisions are needed once the intents are carried out, and what
// each is to record.
func (w *stepWriter) usage(t targets, intents map[*member]intent, trimsWait bool) history.Usage {
	usage, keepDeparted := w.inv.history.NewUsage(), sync.OnceValue(w.rolloutUnfinished)
	for _, m := range w.inv.members {
		in := intents[m]
		usage.Of(m.podRevision)
		if m.wanted() {
			w.listWanted(usage, m, in)
		}
		letGo := in.letsGo()
		switch {
		// One that waits to pass to another template is on no other list, and may yet be needed as it is.
		case m.leaving && !letGo, m.moving() && !in.onPod() && (m.live() || m.kept):
			listFormer(usage, m, func(r *history.Record) *ordinals.List { return &r.Leaving })
		case m.moving(), !m.wanted() && (letGo || m.departed) && (w.inv.mayStillBelong(w.policy, m) || w.inv.awaitsOrdinal(m) || keepDeparted()):
			listFormer(usage, m, func(r *history.Record) *ordinals.List { return &r.Departed })
		}
	}
	usage.Restoring = w.inv.toRestore
	w.recordUnmade(usage, intents)
	w.recordRollback(usage, t.evidence)
	if w.recordProof(usage, t.evidence); trimsWait {
		w.listArriving(usage, intents)
	}
	return usage
}

// listWanted keeps an instance that is changing revisions on both until its new pod
// exists, so that it can go back if the server refuses that pod.
func (w *stepWriter) listWanted(usage history.Usage, m *member, in intent) {
	target, home, previous := usage.Of(m.target), cmp.Or(m.standIn, m.current), m.previous
	if in.next != nil && in.next.Hash != home && in.action != drainPod && in.action != awaitDrain && in.action != resizePod {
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

// listArriving changes a revision's list only along with a write that is due anyway.
func (w *stepWriter) listArriving(usage history.Usage, intents map[*member]intent) {
	joined := sets.New[string]()
	for _, m := range w.inv.wanted {
		next := intents[m].next
		joins := next != nil && next.Hash == m.target && m.current != m.target && !next.Customized
		if r := usage.Of(m.target); joins || m.previous != "" && m.current == m.target && !m.rendered.Customized {
			r.Arriving = r.Arriving.With(m.template.name, m.ordinal)
		}
		if joins {
			joined.Insert(m.target)
		}
	}
	for hash := range w.inv.targetHashes().Difference(joined) {
		if stored := w.inv.history.Stored(hash); stored != nil {
			usage.Of(hash).Arriving = stored.Arriving()
		}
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
		switch r := usage.Of(m.target); {
		case r.Proof == history.Served:
		case !m.outdated():
			if e.byEdit == nil && h.Stored(m.target) == nil && (len(m.pvcs) > 0 || m.awaited) {
				r.Proof = history.Inherited
			}
			if e.byEdit == nil && h.Stored(m.target) == nil && m.pod != nil && !m.Ready && !podupdate.NeverReady(m.pod) && !m.broken() {
				r.Proof = history.Served // that was recorded on a revision that has been deleted
			}
		case e.mayBeTheFix(m):
			r.Proof, r.Absence = history.Repair, e.absenceOn(m.target)
		case !e.hasFailed(m):
			r.Proof, r.Absence = history.Unproven, e.absenceOn(m.target)
		default:
			r.Proof = history.Failed
		}
	}
	for _, m := range w.inv.members {
		if m.pod == nil && !m.leaving && (!m.wanted() || w.policy.stop) {
			continue
		}
		// It goes back there if the server refuses its new pod.
		if r := usage.Of(m.previous); r != nil && r.FailingSince.IsZero() {
			r.FailingSince = h.FailingSince(m.previous)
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
