package instanceset

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/gate"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/history"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/podupdate"
)

// renderForLeavers gives the spec's template to the members that cannot leave because the service is
// silent. Its quorum may need them, and they the fix. It returns how many revisions may have to be stored.
func (inv *inventory) renderForLeavers(p *policy) (unstored int) {
	if inv.roster.known || !inv.dismisses(p) || len(inv.wanted) == 0 || p.onDelete || p.canary != unlimited {
		return 0
	}
	for _, m := range filter(inv.unwanted(), func(m *member) bool { return inv.votes(m) && !m.Ready }) {
		// What cannot be rendered is no fix, and no reason to hold up the others.
		if r, _ := inv.renderUntold(member{name: m.name, ordinal: m.ordinal, pvcs: m.pvcs}, m.templateName); r != nil {
			m.mended, unstored = r.Blueprint, unstored+count(inv.history.AddFound(r.Blueprint))
		}
	}
	return unstored
}

// proposeLeaverRepairs takes an edit on to one of those members, once all that stay and can run it do.
func proposeLeaverRepairs(inv *inventory, e evidence) []intent {
	h := inv.history
	behind := filter(inv.unwanted(), func(m *member) bool {
		return m.mended != nil && m.mended.Hash != m.current && h.Number(m.current) < h.Number(inv.editOf(m))
	})
	if len(behind) == 0 {
		return nil
	}
	e.absence = e.findAbsence()
	behind = filter(behind, func(m *member) bool { return !e.absence.away.Has(m) })
	isBehind := sets.New(behind...)
	runsIt := func(m *member) bool {
		return e.absence.away.Has(m) || isBehind.Has(m) || m.live() && podupdate.Runs(m.pod) && (m.Ready || !podupdate.Crashed(m.pod)) && (!m.wanted() || !m.outdated())
	}
	if len(behind) == 0 || !all(filter(inv.members, inv.votes), runsIt) {
		return nil
	}
	m := cmp.Or(cmp.Or(filter(behind, func(m *member) bool { return !m.live() })...), behind[len(behind)-1])
	// The edit is no fix for the revision that one of them serves on.
	explained := slices.ContainsFunc(inv.unwanted(), func(m *member) bool { return m.Ready && inv.votes(m) && h.Number(m.current) < h.Number(inv.editOf(m)) }) ||
		e.absence.halfAway || inv.now.Before(e.absenceEnds(inv.editOf(m)))
	if proof := h.Proof(inv.editOf(m)); e.hasServed(m) && proof != history.Served && (proof != history.Repair || explained) {
		return nil
	}
	switch {
	case m.pod == nil && m.foreignPod == nil:
		if in := creation(inv, m, m.mended); in.obstacle.reason == "" {
			in.cause, in.fallback = gate.StartUpdated, inv.usable(m, m.current)
			return []intent{in}
		}
	case m.live():
		return []intent{{member: m, action: deletePod, reason: ReasonUpdate, cause: gate.Repair, next: m.mended,
			obstacle: cmp.Or(terminatingPVC(m, aboutUpdates), inv.refusal(m, m.mended.Hash))}}
	}
	return nil
}

// editOf returns the target of the instances that are most like one that is to go.
func (inv *inventory) editOf(m *member) string {
	return inv.wanted[max(0, slices.IndexFunc(inv.wanted, func(other *member) bool { return other.templateName == m.templateName }))].target
}
