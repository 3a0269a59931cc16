package instanceset

import (
	"github.com/reconcilekit/reconcilekit/instanceset/internal/history"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/podupdate"
)

// placeAbsent finds the revision of each instance that has no pod when its siblings are adopted.
// A StatefulSet updates from the highest ordinal down, and stops at its partition and at a pod that
// is not ready. An instance that it cannot have reached comes back on what the outdated pods run.
func (inv *inventory) placeAbsent(p *policy) {
	behind := map[*group]*history.Blueprint{}
	for _, m := range inv.wanted {
		if m.arrival == nil || !m.outdated() || behind[m.template] != nil || inv.scope.opts.Customize != nil {
			continue
		}
		// One that runs and has never been ready may be where the StatefulSet stalled.
		if (!podupdate.NeverReady(m.pod) || !podupdate.Runs(m.pod)) && !identifies(m.arrival.runs, m) {
			behind[m.template] = m.arrival.runs
		}
	}
	reached := true
	for i := len(inv.wanted) - 1; i >= 0 && len(behind) > 0; i-- {
		m := inv.wanted[i]
		reached = reached && len(inv.wanted)-i <= p.canary
		if old := behind[m.template]; old != nil && m.pod == nil && m.current == "" && len(m.pvcs) > 0 && len(inv.untakenPVCs()[m.name]) == 0 {
			m.current = pick(reached, m.target, old.Hash)
		}
		reached = reached && m.Ready && !m.outdated()
	}
}
