package poolsync

import (
	"time"

	"github.com/reconcilekit/reconcilekit/rollout"
)

// outage is how long a pool that has served must be down for that to be more than a restart.
// One that has yet to serve may only be starting, and has a whole deadline.
const outage = time.Minute

// isAiling reports whether a pool was down for that long on what a rollback would give
// it, and has not succeeded since. One that still has an available pod has something to lose.
func (s *spec) isAiling(t *target, turn turn, now time.Time) bool {
	m := t.serving()
	if m == nil {
		return false
	}
	if !turn.servedWell(m.version()) {
		r := t.recordOf(m)
		return r != nil && r.ailing && t.progressOf(m, s.soak(), now).state != rollout.Succeeded
	}
	if m.health.AvailableReplicas > 0 || t.isHarmed(turn, m.version()) {
		return false
	}
	p, patience := t.progressOf(m, s.soak(), now), s.patience()
	if p.proven {
		patience = min(patience, outage)
	}
	return s.nameOf(m.version()) != t.revision && p.unfinished() && !p.since.IsZero() && now.Sub(p.since) >= patience
}

// hasOutstayed reports whether an ailing pool is overdue where the strategy has no deadline to say so.
// A StatefulSet in a dead zone would else keep its place for ever.
func (s *spec) hasOutstayed(status *rollout.Status, turn *turn, now time.Time) bool {
	return status.Ailing && s.health().ProgressDeadline == "" && status.State == rollout.Progressing &&
		status.Revision == status.WantRevision && s.isOverdue(status, turn, now)
}

// isHarmed reports whether the pool, which has or gets v, left an earlier revision unfinished and has not succeeded since.
// Going back does not undo all harm, such as that of a ConfigMap or to data. So if it is down, that is not by itself.
func (t *target) isHarmed(turn turn, v version) bool {
	r := t.recordOf(nil)
	return r != nil && (r.harmed || r.version() != v && r.isUnproven() && r.unfinished() && !turn.servedWell(r.version()) && !r.ailing && !r.wasDown)
}

func (t turn) servedWell(v version) bool { return v == t.lastGood || v == t.passed }
