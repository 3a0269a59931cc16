package poolsync

import (
	"cmp"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/rollout"
)

// An owner that is restored before its children makes them anew, and the backup's workloads then find
// their names taken. What those had is told by the owner's status, if that was restored, and by the
// ControllerRevisions that arrive later without a controller.

func isOrphan(r *appsv1.ControllerRevision) bool { return metav1.GetControllerOfNoCopy(r) == nil }

// summariesBeforeRestore returns the previous status by pool, if no template that it could be about is stored.
func (s *spec) summariesBeforeRestore(h *history) (summaries map[string]pool.WorkloadSummary) {
	if len(h.templates) == 0 {
		for _, summary := range s.Previous.WorkloadSummary {
			put(&summaries, summary.Pool, summary)
		}
	}
	return summaries
}

// withRestoredCounts gives a pool that leaves its count to others the one in a memo that was
// restored after its workload was made, unless somebody has scaled that since.
func (s *spec) withRestoredCounts(inv *inventory, pools []Pool) []Pool {
	return withInterimCounts(pools, func(i int) *int32 {
		m, memo := inv.pools[i].current, inv.pools[i].memo
		if pools[i].Replicas != nil || m == nil || m.orphan || memo == nil || !isOrphan(memo) {
			return nil
		}
		last, count := parseMemo(memo), replicasOf(m.kind.Parts(m.obj))
		if !last.counted || count == nil || *count == last.replicas || *count != ptr.Deref(s.startingCount(&pools[i]), 1) {
			return nil
		}
		return &last.replicas
	})
}

// offerRestored takes back the turn of each pool that was made on the spec's revision before its record was
// restored, and has not served since. It returns to what that record says it served, unless its turn has come.
func (s *spec) offerRestored(targets []target, turns []turn, seen *rollout.Observed) {
	if s.Rollout.Abort || seen.Rollback != nil {
		return
	}
	for i := range targets {
		t, status := &targets[i], &seen.Statuses[i]
		m, restored := t.serving(), t.recordOf(nil)
		if m == nil || restored == nil || !isOrphan(restored.obj) || turns[i].held || t.invalid || t.finding.state == pool.Failed {
			continue
		}
		own := t.recordOf(m)
		if own == nil || isOrphan(own.obj) || own.hasSucceeded() || m.health.AvailableReplicas > 0 ||
			restored.version() == m.version() || !restored.hasSucceeded() || s.decode(restored) == nil {
			continue
		}
		turns[i].held, turns[i].restored = true, restored.version()
		status.State, status.Revision, status.Judgement = rollout.Succeeded, s.nameOf(restored.version()), rollout.Judgement{}
	}
}

// isNewcomer reports whether a pool that the backup did not have is yet to serve the last complete template. It does
// that before its turn, for at most a deadline: the pools that were trying the spec's revision may not be in this cluster.
func (s *spec) isNewcomer(h *history, t *target, turn *turn, status *rollout.Status, now time.Time) bool {
	if turn.earlier != (version{}) {
		return !turn.unproven && isOrphan(h.lastComplete(s.templateName()))
	}
	r := t.recordOf(t.serving())
	return r != nil && r.newcomer && (t.serving() == nil || !t.serving().health.RolledOut && !s.isOverdue(status, turn, now))
}

// withStranded returns the message of a rollback, with the pools that it cannot take off the revision.
func withStranded(message string, targets []target, statuses []rollout.Status) string {
	name, n := "", 0
	for i, status := range statuses {
		if t := &targets[i]; t.serving() != nil && !t.serving().keepsPods() && status.LastGood == "" && status.Revision == t.revision {
			name, n = cmp.Or(name, t.Name), n+1
		}
	}
	if n == 0 {
		return message
	}
	return fmt.Sprintf("%s; %d of %d pools stay on it with nothing to go back to, such as %s", message, n, len(targets), name)
}
