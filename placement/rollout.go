package placement

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/rollout"
)

// ReasonDecisionsSettling is the reason of the wait that a rollout gains while a
// decision has yet to be written, or when a cluster's turn has come while it is
// missing from the decisions or its group is in doubt.
const ReasonDecisionsSettling = "DecisionsSettling"

// Rollout decides which of the tracked clusters take the revision now: it is
// [rollout.Decide] on the groups of the last refresh. It does not refresh, since
// that would hide changes from GetClusterChanges.
//
// Until the groups are known, from a successful refresh or from
// [NewPlacementDecisionClustersTrackerWithGroups], the error wraps
// [reconcilekit.ErrNotYet]: every cluster would look removed.
//
// A tracker from [NewTracker] also waits for the decisions to settle, and
// RequeueAfter covers that:
//
//   - A missing cluster is neither removed nor started. It keeps its place in its
//     group, so the rollout does not pass over a canary that is only moving.
//   - A cluster that changed groups, or took another's place, is not started: the
//     scheduler may have yet to relabel its decision. A revert does not wait for
//     that, nor does the type All without gates.
//   - A new tracker removes nothing. If it finds a status of a cluster that is in
//     no decision, it starts no canary either. So a restart in mid-move is safe.
//   - If the last refresh found no decision, or one of an unknown shape, Rollout
//     returns that error.
//
// A cluster that leaves after it has failed on the revision still counts towards maxFailures, and
// is not in Removed while it does. Keep passing its status, which outlasts a restart. If that
// vanishes, the tracker remembers the failure until it is asked about another revision.
//
// The scheduler drops a cluster that is not available, and a tracker reads no ManagedCluster. Give such a
// cluster the state [rollout.Unreachable]. It is then not in Removed and, if it has the revision, keeps its
// place, since the revision may be what has cut it off. To give it up, pass no status for it.
//
// A strategy with rollbackOnFailure or abort is refused: those take [Sync].
//
// The tracker remembers the last revision that it saw succeed everywhere, and
// takes a return to that for a revert. To keep this over a restart, or if several
// owners share the tracker, use [PlacementDecisionClustersTracker.RolloutFrom].
func (t *PlacementDecisionClustersTracker) Rollout(strategy rollout.Strategy, revision string, statuses []rollout.Status) (rollout.Result, error) {
	lastGood := t.history.revertTo(revision, statuses)
	result, err := t.RolloutFrom(lastGood, strategy, revision, statuses)
	if err == nil {
		result.LastGood = t.history.record(revision, result.LastGood != lastGood)
	}
	return result, err
}

// RolloutFrom is [PlacementDecisionClustersTracker.Rollout] for a caller that
// stores [rollout.Result.LastGood] itself, as in its owner's status, and passes it
// back as lastGood.
func (t *PlacementDecisionClustersTracker) RolloutFrom(lastGood string, strategy rollout.Strategy, revision string, statuses []rollout.Status) (rollout.Result, error) {
	if errs := needsStorage(strategy); len(errs) > 0 {
		return rollout.Result{}, &reconcilekit.InvalidSpecError{Errs: errs}
	}
	v := t.current()
	if v.err != nil {
		return rollout.Result{}, v.err
	}
	if !v.grouped {
		return rollout.Result{}, fmt.Errorf("the tracker of Placement %s has not been refreshed: %w", t.placement, reconcilekit.ErrNotYet)
	}
	now := t.clock.Now()
	if t.failsClosed() { // Any other tracker may be made anew for each call.
		statuses = t.history.redate(statuses, now)
	}
	seen := rollout.Observed{Revision: revision, LastGood: lastGood, Groups: v.pages, Statuses: statuses, Now: now, Departed: t.failures.departures(revision, v)}
	dropped, places := v.droppedOf(revision, statuses, t.failures.lastGroups())
	if len(places) > 0 {
		seen.Groups = slices.Concat(seen.Groups, places.pages())
	}
	r, err := rollout.Decide(strategy, seen)
	if err != nil {
		return r, err
	}
	r.Removed = slices.DeleteFunc(r.Removed, dropped.Has)
	t.failures.note(seen, r, v)
	if !v.holdForDecisions(&r, strategy, now, func(rollout.Target) bool { return lastGood != "" && lastGood == revision }) {
		r.LastGood = lastGood
	}
	return r, nil
}

// holdForDecisions takes out of r what must wait for the decisions to settle, and
// reports whether r covers all the clusters. proven picks those that go back to the
// last good revision.
func (v *view) holdForDecisions(r *rollout.Result, strategy rollout.Strategy, now time.Time, proven func(rollout.Target) bool) (whole bool) {
	if !v.holding {
		return true
	}
	if after := v.requeueAfter(now); r.RequeueAfter == 0 || after < r.RequeueAfter {
		r.RequeueAfter = after
	}
	if n := withhold(r, v.inDoubt(r, strategy, proven)); n > 0 {
		addWait(r, fmt.Sprintf("the decisions have yet to settle, and %d of the clusters that are due are missing or may be in the wrong group", n))
	}
	if v.unwritten != "" {
		addWait(r, fmt.Sprintf("PlacementDecision %s has no status.decisions", v.unwritten))
	}
	if v.unsure && (len(r.Removed) > 0 || v.unwritten != "") {
		r.Removed = nil
		return false
	}
	return true
}

// healthSettings returns those that the strategy's type reads.
func healthSettings(strategy rollout.Strategy) rollout.Health {
	switch strategy.Type {
	case rollout.Progressive:
		return ptr.Deref(strategy.Progressive, rollout.ProgressiveSettings{}).Health
	case rollout.ProgressivePerGroup:
		return ptr.Deref(strategy.ProgressivePerGroup, rollout.PerGroupSettings{}).Health
	}
	return rollout.Health{}
}

// needsStorage refuses a rollback, which a tracker would forget at a restart.
func needsStorage(strategy rollout.Strategy) (errs field.ErrorList) {
	const why = "a tracker stores no revision to go back to: use placement.Sync"
	if strategy.RollbackOnFailure {
		errs = append(errs, field.Forbidden(field.NewPath("rolloutStrategy", "rollbackOnFailure"), why))
	}
	if strategy.Abort {
		errs = append(errs, field.Forbidden(field.NewPath("rolloutStrategy", "abort"), why))
	}
	return errs
}

// inDoubt returns the test for the clusters of r.Start that must wait for the
// decisions to settle.
func (v *view) inDoubt(r *rollout.Result, strategy rollout.Strategy, proven func(rollout.Target) bool) func(rollout.Target) bool {
	mandatory := healthSettings(strategy).MandatoryDecisionGroups
	groupsMatter := strategy.Type != rollout.All || len(strategy.Gates) > 0
	// The cluster that is gone may have been the canary, and left its labels to others.
	canaryMayBeGone := v.unsure && (len(r.Removed) > 0 || r.Departed != nil)
	isMandatory, goesFirst := rollout.Matcher(mandatory...), r.Progress.Succeeded == 0
	return func(target rollout.Target) bool {
		u, isUnsettled := v.unsettled[target.Name]
		return u.missing || groupsMatter && !proven(target) && (isUnsettled || canaryMayBeGone && (goesFirst || isMandatory(target.Group)))
	}
}

// withhold takes the clusters that must wait out of r.Start, and counts them.
func withhold(r *rollout.Result, mustWait func(rollout.Target) bool) int32 {
	due := len(r.Start)
	r.Start = slices.DeleteFunc(r.Start, mustWait)
	n := int32(due - len(r.Start))
	if n == 0 {
		return 0
	}
	r.Progress.Progressing -= n
	r.Progress.Pending += n
	if r.Progress.Progressing == 0 {
		r.Waits = slices.DeleteFunc(r.Waits, func(w reconcilekit.Wait) bool { return w.Reason == rollout.ReasonProgressing })
	}
	return n
}

// addWait puts the wait before one for approval, which nobody should be asked for
// while the groups are in doubt.
func addWait(r *rollout.Result, message string) {
	at := slices.IndexFunc(r.Waits, func(w reconcilekit.Wait) bool { return w.Reason == rollout.ReasonAwaitingApproval })
	if at < 0 {
		at = len(r.Waits)
	}
	r.Waits = slices.Insert(r.Waits, at, reconcilekit.Wait{Reason: ReasonDecisionsSettling, Message: message})
	r.Done, r.Reason, r.Message = false, r.Waits[0].Reason, r.Waits[0].Message
}
