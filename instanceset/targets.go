package instanceset

import (
	"cmp"
	"slices"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/history"
)

// targets says which revision each wanted instance may run.
type targets struct {
	of       []target // by the member's index
	evidence evidence
	// renamed says, by template, why its PVC templates are refused.
	renamed map[*group]note
}

type target struct {
	// admitted says that the update strategy lets the instance have its target.
	admitted bool
	// suspect says that its target looks worse than the revision that it is on. If
	// it goes down, it stays on that, or each eviction would cost another member.
	suspect bool
	// newPod is the revision to create its pod on, if it has none. If that is another
	// than it had, fallback is the one that it had.
	newPod, fallback *history.Blueprint
	// lastResort says that it may have its target after all, if the server takes that and refuses newPod.
	lastResort bool
	// withheld, if set, says why it gets no pod: the canary limit keeps it off its target, and there is no other revision for it.
	withheld *note
}

func chooseTargets(p *policy, inv *inventory) targets {
	t := targets{of: make([]target, len(inv.wanted)), evidence: weighEvidence(p, inv), renamed: findRenamedPVCs(inv)}
	old := findOldRevisions(inv)
	for i, admitted := range admit(p, inv, old) {
		m := inv.wanted[i]
		t.of[i] = target{admitted: admitted, suspect: m.outdated() && !p.onDelete && t.evidence.suspect(m)}
		if _, renamed := t.renamed[m.template]; m.pod == nil {
			t.of[i].lastResort = m.outdated() && admitted && !renamed && !t.of[i].suspect
			t.of[i].newPod, t.of[i].fallback = t.revisionsForNewPod(p, inv, m, old[m.template].shareable)
			if !admitted && t.of[i].newPod.Hash == m.target {
				t.of[i].withheld = t.evidence.withhold(p, m, old[m.template])
			}
		}
	}
	return t
}

// stranded reports whether an instance's revision is lost, and the canary limit lets it have no other.
func (t targets) stranded(m *member) bool { return m.hasRun() && t.of[m.index].withheld != nil }

// due reports whether a running pod has an update coming, or an image to restore.
func (t targets) due(m *member) bool {
	return m.wanted() && m.live() && !m.ended() && (m.outdated() && t.of[m.index].admitted || m.drifted || m.needsNewPod() || m.resize.UnderWay())
}

// revisionsForNewPod brings an instance back on the revision that it had, unless its
// target is known to work or its own never has. Under OnDelete, losing the pod is
// how an instance is updated.
func (t targets) revisionsForNewPod(p *policy, inv *inventory, m *member, shareable *history.Revision) (first, fallback *history.Blueprint) {
	to, target, own := t.of[m.index], m.rendered.Blueprint, inv.usable(m, m.current)
	switch {
	case own == nil && !to.admitted && shareable != nil:
		return cmp.Or(inv.usable(m, shareable.Hash), target), nil
	case own == nil || !m.outdated():
		return target, inv.usable(m, m.previous)
	case t.mayLeave(p, m), to.lastResort && inv.answers.outlawed.Has(m.current):
		return target, cmp.Or(inv.usable(m, m.previous), own)
	}
	return own, nil
}

// staysBack reports whether an instance would come back on what has served, and not on what the spec asks for.
func (t targets) staysBack(p *policy, m *member) bool {
	if !m.outdated() {
		return m.failed != "" && m.current != ""
	}
	return t.evidence.hasServed(m) && !p.onDelete && !t.mayLeave(p, m)
}

// mayLeave reports whether an outdated instance that is down may start on its target.
func (t targets) mayLeave(p *policy, m *member) bool {
	_, renamed := t.renamed[m.template]
	return t.of[m.index].admitted && !renamed && (p.onDelete || t.evidence.safeToLeave(m))
}

// usable returns a revision, unless it was lost or needs a PVC that cannot be made.
func (inv *inventory) usable(m *member, hash string) *history.Blueprint {
	b := inv.history.Load(hash)
	if b == nil || slices.ContainsFunc(b.Volumes, func(v history.Volume) bool {
		own, _ := inv.pvcOf(m, v)
		return own == nil && (m.rendered == nil || m.rendered.pvcTemplate(v) == nil)
	}) {
		return nil
	}
	return b
}

// rollsBack reports whether the target is older than the instance's revision.
// Unused revisions are retired, so other instances are still on it.
func (inv *inventory) rollsBack(m *member) bool {
	return m.outdated() && inv.history.Number(m.target) < inv.history.Number(m.current)
}
