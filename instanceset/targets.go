package instanceset

import (
	"slices"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/history"
)

// targets says which revision each wanted instance may run.
type targets struct {
	of []target // by the member's index
	// midUpdate says that the set was running when an update began, and is not
	// being brought up.
	midUpdate bool
}

type target struct {
	// admitted says that the update strategy lets the instance have its target.
	admitted bool
	// suspect says that its target looks worse than the revision that it is on. If
	// it goes down, it stays on that, or each eviction would cost another member.
	suspect bool
	// joins says that it has no pod and leaves its revision at once, since nothing
	// speaks for that. So a set that was edited while stopped starts on the new
	// revision alone, however long the first pod takes.
	joins bool
	// newPod is the revision to create its pod on, if it has none.
	newPod *history.Blueprint
}

func chooseTargets(p *policy, inv *inventory) targets {
	t := targets{of: make([]target, len(inv.wanted))}
	var e evidence
	var old map[*group]oldRevisions
	if slices.ContainsFunc(inv.wanted, (*member).outdated) {
		e, old = weighEvidence(p, inv), findOldRevisions(inv)
	}
	admitted := admit(p, inv, old)
	for i, m := range inv.wanted {
		to := target{admitted: admitted[i], suspect: m.outdated() && !p.onDelete && e.suspect(inv, m)}
		to.joins = m.outdated() && !m.live() && p.canary == unlimited && !p.stop && !to.suspect && !e.works.Has(inv.history.Number(m.current))
		if m.pod == nil {
			to.newPod = revisionForNewPod(inv, m, to, old[m.template].shareable)
		}
		t.of[i] = to
	}
	t.midUpdate = e.midUpdate
	return t
}

// due reports whether a running pod has an update coming, or an image to restore.
func (t targets) due(m *member) bool {
	return m.wanted() && m.live() && !m.ended() && (m.outdated() && t.of[m.index].admitted || m.drifted)
}

func revisionForNewPod(inv *inventory, m *member, to target, shareable *history.Revision) *history.Blueprint {
	if to.admitted && !to.suspect {
		return m.rendered.Blueprint
	}
	old := inv.history.Load(m.current)
	if old == nil && shareable != nil {
		old = inv.history.Load(shareable.Hash)
	}
	if old == nil || slices.ContainsFunc(old.Volumes, func(v history.Volume) bool {
		own, _ := inv.pvcOf(m, v)
		return own == nil && m.rendered.pvcTemplate(v) == nil
	}) {
		return m.rendered.Blueprint
	}
	return old
}

// rollsBack reports whether the target is older than the instance's revision.
// Unused revisions are deleted, so other instances are still running it.
func (inv *inventory) rollsBack(m *member) bool {
	return m.outdated() && inv.history.Number(m.target) < inv.history.Number(m.current)
}
