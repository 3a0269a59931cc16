package placement

import (
	"fmt"
	"slices"
	"time"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/rollout"
)

// ReasonDecisionsSettling is the reason of the wait that a rollout gains when a
// cluster's turn has come while it is missing from the decisions.
const ReasonDecisionsSettling = "DecisionsSettling"

// Rollout decides which of the tracked clusters take the revision now: it is
// [rollout.Decide] on the groups of the last refresh. It does not refresh, since
// that would hide changes from GetClusterChanges.
//
// Until the groups are known, from a successful refresh or from
// [NewPlacementDecisionClustersTrackerWithGroups], the error wraps
// [reconcilekit.ErrNotYet]: every cluster would look removed.
//
// Under [Options.SettleTime], a held cluster is neither removed nor started. It
// keeps its place in its group, so the rollout does not pass over a canary that
// is only moving, and RequeueAfter covers its release. A new tracker reports no
// cluster as removed until the decisions first settle, so a restart in mid-move
// is safe too.
func (t *PlacementDecisionClustersTracker) Rollout(strategy rollout.Strategy, revision string, statuses []rollout.Status) (rollout.Result, error) {
	v := t.current()
	if !v.grouped {
		return rollout.Result{}, fmt.Errorf("the tracker of Placement %s has not been refreshed: %w", t.placement, reconcilekit.ErrNotYet)
	}
	now := t.clock.Now()
	result, err := rollout.Decide(strategy, rollout.Observed{Revision: revision, Groups: v.pages, Statuses: statuses, Now: now})
	if err == nil && v.holding {
		v.holdBack(&result, now)
	}
	return result, err
}

// holdBack takes out of r whatever rests on decisions that have not settled.
func (v *view) holdBack(r *rollout.Result, now time.Time) {
	if v.unsure {
		r.Removed = nil
	}
	if after := v.requeueAfter(now); r.RequeueAfter == 0 || after < r.RequeueAfter {
		r.RequeueAfter = after
	}
	due := len(r.Start)
	r.Start = slices.DeleteFunc(r.Start, func(target rollout.Target) bool { return v.held.Has(target.Name) })
	if n := int32(due - len(r.Start)); n > 0 {
		explainHeld(r, n)
	}
}

// explainHeld corrects r for n clusters that were due and do not start.
func explainHeld(r *rollout.Result, n int32) {
	r.Progress.Progressing -= n
	r.Progress.Pending += n
	if r.Progress.Progressing == 0 {
		r.Waits = slices.DeleteFunc(r.Waits, func(w reconcilekit.Wait) bool { return w.Reason == rollout.ReasonProgressing })
	}
	r.Waits = append(r.Waits, reconcilekit.Wait{
		Reason:  ReasonDecisionsSettling,
		Message: fmt.Sprintf("the decisions have yet to settle, and lack %d of the clusters that are due", n),
	})
	r.Reason, r.Message = r.Waits[0].Reason, r.Waits[0].Message
}
