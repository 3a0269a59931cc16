package instanceset

import (
	"cmp"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/gate"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/history"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/podupdate"
)

// rollback is where a set with spec.rollbackOnFailure stands.
type rollback struct {
	// lastGood holds what each instance ran before the rollout under way.
	lastGood map[*member]*history.Revision
	// failure is set if that rollout has failed.
	failure string
}

// rollBack makes the last good revisions the targets, once a revision that the spec asks for has failed.
func (inv *inventory) rollBack(p *policy) (back rollback) {
	if !p.rollback {
		return back
	}
	back.lastGood = map[*member]*history.Revision{}
	for _, r := range inv.history.OldestFirst() {
		for _, entry := range r.LastGood() {
			for _, m := range inv.wantedIn(entry) {
				back.lastGood[m] = cmp.Or(back.lastGood[m], r)
			}
		}
	}
	shared := map[*group]*history.Revision{}
	for _, m := range inv.wanted {
		back.failure = cmp.Or(back.failure, inv.history.Failure(m.target))
		if good := inv.lastGoodOf(back, m); good != nil && !good.Customized() {
			shared[m.template] = cmp.Or(shared[m.template], good)
		}
	}
	for i := 0; back.failure != "" && i < len(inv.wanted); i++ {
		m := inv.wanted[i]
		if good := cmp.Or(inv.lastGoodOf(back, m), shared[m.template]); good != nil {
			if b := inv.usable(m, good.Hash); b != nil {
				back.lastGood[m], m.failed, m.target, m.rendered = good, m.target, good.Hash, inv.renderingOf(m, b)
			}
		}
	}
	return back
}

// lastGoodOf is nil for an instance that the rollout does not change, or that has never worked.
func (inv *inventory) lastGoodOf(back rollback, m *member) *history.Revision {
	good := back.lastGood[m]
	if good == nil && (m.Available || inv.history.Proof(m.current) == history.Served) {
		good = inv.history.Stored(m.current)
	}
	if good == nil || good.Hash == m.asked() {
		return nil
	}
	return good
}

// asked is the revision that the spec asks for.
func (m *member) asked() string { return cmp.Or(m.failed, m.target) }

// renderingOf puts an instance on a usable revision. Its PVCs go on following the spec,
// and one that the spec has dropped stays as it is.
func (inv *inventory) renderingOf(m *member, b *history.Blueprint) *rendering {
	r := &rendering{Blueprint: b}
	for _, v := range b.Volumes {
		t := m.rendered.pvcTemplate(v)
		if t == nil {
			own, _ := inv.pvcOf(m, v)
			t = &pvcTemplate{Volume: v, spec: &own.Spec, applied: own.Annotations[appliedAnnotation]}
		}
		r.pvcs = append(r.pvcs, *t)
	}
	return r
}

// recordRollback keeps the last good revisions until every instance serves on its target,
// and marks a target on which one has passed the deadline.
func (w *stepWriter) recordRollback(usage history.Usage, e evidence) {
	inv, back := w.inv, w.inv.rollback
	if !w.policy.rollback || back.failure == "" && all(inv.wanted, func(m *member) bool { return !m.outdated() && e.up(m) }) {
		return
	}
	edits := sets.New[int64]()
	for _, m := range inv.wanted {
		usage.Of(m.asked()).Failure = inv.history.Failure(m.asked())
		good := inv.lastGoodOf(back, m)
		if good != nil {
			edits.Insert(inv.history.Number(m.target))
		} else if m.outdated() {
			good = back.lastGood[m] // the spec has returned to it, and may move on before the instance has
		}
		if good != nil {
			r := usage.Of(good.Hash)
			r.LastGood = r.LastGood.With(m.template.name, m.ordinal)
		}
	}
	for i := 0; back.failure == "" && i < len(inv.wanted); i++ {
		m := inv.wanted[i]
		// A node that is lost says nothing about the revision. Nor does a pod that has no service to join.
		if left, failing := inv.timeToServe(w.policy, m); failing && left <= 0 && m.live() && !m.outdated() && !m.doubted &&
			edits.Has(inv.history.Number(m.target)) && podupdate.UnansweredSince(m.pod).IsZero() && !inv.mayLackQuorum(m) {
			_, usage.Of(m.target).Failure = overdue(w.policy, m)
			return
		}
	}
}

// mayLackQuorum reports whether a pod that has been ready, and still runs, may be down only
// because half of the instances are on lost nodes, have no pod, or have only just come back.
func (inv *inventory) mayLackQuorum(m *member) bool {
	return !podupdate.NeverReady(m.pod) && !m.broken() && inv.halfAreMissing()
}

func (inv *inventory) findHalfMissing() bool {
	away := func(other *member) bool {
		if !other.live() || inv.silentFor(other, 0) {
			return true
		}
		since, ready := podupdate.ReadySince(other.pod)
		return ready && inv.now.Sub(since) < gate.Patience || podupdate.NeverReady(other.pod) && !other.failedToStart(inv.now)
	}
	return 2*len(filter(inv.wanted, away)) >= len(inv.wanted)
}
