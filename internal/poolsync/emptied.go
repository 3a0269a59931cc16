package poolsync

import (
	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/rollout"
)

// A workload with no replicas is rolled out, whatever its pods would do. So the record of a pool
// whose failure halts a rollout says so, and draining the pool does not let the revision go on.

// noteHalts sets [turn.halts].
func (s *spec) noteHalts(targets []target, turns []turn, seen *rollout.Observed, result *rollout.Result) {
	if !result.Breached || result.Progress.Pending == 0 {
		return
	}
	note := func(i int) {
		t, status := &targets[i], &seen.Statuses[i]
		m := t.serving()
		if r := t.recordOf(m); r != nil && r.isUnproven() && status.Revision == status.WantRevision && !status.Ailing {
			turns[i].halts = r.halts || m != nil && m.health.Replicas > 0 && t.finding.state != pool.Failed
		}
	}
	for i := range targets {
		if seen.Statuses[i].State == rollout.Failed {
			note(i)
		}
	}
	for _, late := range result.TimedOut {
		note(s.index[late.Name])
	}
}

// isEmptied reports whether m, whose record is r, halts a rollout and has no pod to recover with. r may be nil.
func (m *member) isEmptied(r *record) bool { return r != nil && r.halts && m.health.Replicas == 0 }
