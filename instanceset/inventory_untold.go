package instanceset

import (
	"cmp"
	"slices"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/history"
)

// wentUntold reports whether only PVCs are left of what may still be a member, as under an owner
// that was made anew with fewer replicas or a renamed template. No revision says how to start it.
func (inv *inventory) wentUntold(m *member) bool {
	return inv.roster.does(Leave) && m.untold()
}

func (m *member) untold() bool {
	return m.pod == nil && m.current == "" && len(m.pvcs) > 0 && !m.takenToHaveLeft() && !m.offline
}

// recallUntold gives those instances the spec's template, if a set that has yet to serve cannot have
// a quorum without them. They then come back in order to leave. It returns how many revisions are to be stored.
func (inv *inventory) recallUntold(p *policy) (unstored int, _ error) {
	if !inv.dismisses(p) || len(inv.scope.opts.Membership.Members) > 0 {
		return 0, nil
	}
	mayVote := func(m *member) bool {
		return !all(m.pvcs, terminating) && !m.takenToHaveLeft() && (!m.markedOutside || m.leaveInterrupted) && m.foreignPod == nil
	}
	voters := filter(inv.members, mayVote)
	untold := filter(voters, func(m *member) bool { return !m.wanted() && m.untold() })
	if len(untold) == 0 || 2*len(untold) < len(voters) || len(inv.wanted) == 0 || inv.hasServed() {
		return 0, nil
	}
	targets := inv.targetHashes()
	for _, m := range untold {
		name, _ := inv.scope.keys.templateOf(m.pvcs[0].Labels)
		r, err := inv.renderUntold(*m, name)
		if err != nil {
			return 0, err
		}
		if r != nil {
			unstored += count(!targets.Has(r.Hash) && inv.history.AddFound(r.Blueprint))
			m.current, m.departed, m.templateName = r.Hash, true, name
		}
	}
	return unstored, nil
}

func (inv *inventory) hasServed() bool {
	return slices.ContainsFunc(inv.wanted, func(m *member) bool { return m.Ready }) ||
		slices.ContainsFunc(inv.history.OldestFirst(), func(r *history.Revision) bool { return inv.history.Proof(r.Hash) == history.Served })
}

// renderUntold goes by the instance's template or else by the one that has taken its place, which
// no data belongs to. It returns nil unless the pod would find its PVCs as it had them.
func (inv *inventory) renderUntold(m member, templateName string) (_ *rendering, err error) {
	if at := slices.IndexFunc(inv.allocation.templates, func(t template) bool { return t.Name == templateName }); at >= 0 {
		m.template, err = inv.scope.newGroup(inv.allocation.templates[at])
	} else {
		hasData := map[*group]bool{}
		for _, other := range inv.wanted {
			hasData[other.template] = hasData[other.template] || len(other.pvcs) > 0
		}
		heirs := filter(inv.wanted, func(other *member) bool { return !hasData[other.template] })
		m.template = cmp.Or(cmp.Or(heirs...), inv.wanted[0]).template
	}
	if err == nil {
		m.target, m.rendered, err = inv.scope.targetOf(&m, inv.history)
	}
	if err != nil || len(m.rendered.Volumes) == 0 || inv.lacksPVC(&m) || inv.newVolumeCheck().obstacle(&m).reason != "" {
		return nil, err
	}
	return m.rendered, nil
}
