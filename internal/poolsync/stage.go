package poolsync

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/rollout"
)

// staging is what a rollout lets each pool do.
type staging struct {
	turns  []turn          // one for each target
	result *rollout.Result // nil without a strategy
	// partial says that the present template has yet to prove itself on every pool.
	partial bool
	// patchFailed is [spec.blamesPatches], during a rollback.
	patchFailed bool
}

type turn struct {
	// held says that the pool stays on the revision that it has.
	held bool
	// earlier is what a new pool starts on: see [partialStamp]. unproven says that
	// there is nothing safe for it to start on, so it gets no workload while held.
	earlier  version
	unproven bool
	// lastGood is what a revert goes back to, unless the rollout is now good everywhere.
	lastGood       version
	goodEverywhere bool
	// passed is what it has passed since. stopsAtPassed says that a rollback returns to that.
	passed        version
	stopsAtPassed bool
	// ailing is [rollout.Status.Ailing], and unplaced is [record.unplaced].
	ailing, unplaced bool
	// newcomer is [spec.isNewcomer].
	newcomer bool
	// halts is [record.halts].
	halts bool
	// goesBack says that a rollback gives a held pool its last good workload now, and
	// rolledBack that it is held for that reason.
	goesBack, rolledBack bool
	// withdrawn is [spec.withdrawnOf].
	withdrawn version
	// catchesUp says that it goes to the version that it missed instead.
	catchesUp bool
	catchUp
	// restored is what it goes back to while it is held: see [spec.offerRestored].
	restored version
	doubt
	// judgement is what its record is to keep of a judge's verdicts: see [judgementKey].
	judgement string
	finding   finding
	// recheck is how soon a relapse makes it fail, or an outage lets it go back.
	recheck time.Duration
}

// stage holds back the pools whose turn has not come.
func (s *spec) stage(inv *inventory, targets []target, now time.Time) (staging, error) {
	turns := make([]turn, len(targets))
	if s.Rollout == nil {
		return staging{turns: turns}, nil
	}
	seen := rollout.Observed{Groups: s.group(), Statuses: make([]rollout.Status, len(targets)), Now: now, Evidence: s.evidence()}
	underWay := sync.OnceValue(func() *trial { return s.findTrial(inv, targets) })
	hasWorked := sync.OnceValue(func() bool { return s.hasWorked(inv, targets, now) })
	var unfitted []int
	for i := range targets {
		t := &targets[i]
		if turns[i].lastGood = t.lastGood(); t.serving() == nil && len(t.records) == 0 && s.decode(t.spare) == nil && !t.invalid {
			turns[i] = s.turnOfNew(&inv.history, underWay(), t)
		}
		turns[i].passed = s.passedOf(t, turns[i].lastGood, now)
		if turns[i].ailing = s.isAiling(t, turns[i], now); turns[i].ailing {
			s.checkPlacement(inv, t, &turns[i], now)
		}
		seen.Statuses[i] = s.rolloutStatus(t, &turns[i], now)
		if s.hasOutstayed(&seen.Statuses[i], &turns[i], now) {
			seen.Statuses[i].State = rollout.TimeOut
		}
		if len(inv.podsByPool) > 0 && s.countsAsFailed(&seen.Statuses[i], now) {
			if lacks, alike := s.lacksRoom(inv, t, turns[i]); alike || lacks && hasWorked() {
				turns[i].ailing, seen.Statuses[i].Ailing = true, true
			} else if lacks {
				unfitted = append(unfitted, i)
			}
		}
		turns[i].held = seen.Statuses[i].Revision != seen.Statuses[i].WantRevision
		turns[i].newcomer = turns[i].held && s.isNewcomer(&inv.history, t, &turns[i], &seen.Statuses[i], now)
	}
	seen.Revision = s.revisionOfAll(targets)
	s.markPinned(inv, targets, &seen)
	s.offerRollback(inv, targets, turns, &seen)
	s.offerMissed(inv, targets, turns, &seen)
	s.offerFormer(targets, turns, &seen)
	s.offerRestored(targets, turns, &seen)
	awaitsRevert := s.awaitsRevert(targets, turns)
	s.excuseInRevert(targets, turns, &seen, awaitsRevert)
	strategy := s.strategy(&seen)
	if awaitsRevert {
		strategy, _ = s.withoutMissingCanaries(strategy, &seen)
	}
	tryElsewhere(strategy, &seen, unfitted)
	denied := s.findDenied(targets, turns, &seen)
	decideAsSeen := func(seen rollout.Observed) (rollout.Result, error) {
		withKept, placeEnds := s.withKeptPlaces(inv, s.heldBehindCanary(strategy, s.withOutages(strategy, targets, turns, seen)))
		result, err := rollout.Decide(strategy, withKept)
		if placeEnds > 0 {
			result.RequeueAfter = min(cmp.Or(result.RequeueAfter, placeEnds), placeEnds)
		}
		return result, err
	}
	decide := func(seen rollout.Observed) (rollout.Result, error) {
		return decideAsSeen(withDenied(seen, targets, denied))
	}
	result, err := s.decideInDoubt(targets, turns, seen, decide)
	patchFailed := result.Rollback != nil && !result.Rollback.Aborted && s.blamesPatches(inv, targets, turns, &seen, result.Judgements)
	if patchFailed && !s.Rollout.Abort {
		seen.Rollback = result.Rollback
		s.sparePassed(targets, turns, seen.Statuses, now)
		result, err = decide(seen)
	}
	if result.Rollback != nil && !s.Rollout.Abort {
		if spared := s.spareRemedied(targets, turns, &seen, result.Judgements); spared != "" {
			seen.Rollback = result.Rollback
			result, err = decide(seen)
			result.Message += spared
		}
	}
	if result.Rollback != nil {
		s.giveMissed(turns)
		result.Message = withStranded(result.Message, targets, seen.Statuses)
	}
	if i := slices.IndexFunc(targets, isAwaitingRestore); i >= 0 {
		result.Reason, result.Message = targets[i].finding.reason, targets[i].finding.message
	}
	s.spareServing(targets, turns, &seen, &result)
	for _, i := range s.paceRollback(strategy, targets, turns, &seen, result.Revert) {
		turns[i].goesBack = true
	}
	s.noteJudgements(turns, &seen, &result)
	s.noteHalts(targets, turns, &seen, &result)
	for _, started := range slices.Concat(result.Start, s.startDown(strategy, targets, turns, seen, &result)) {
		turn := &turns[s.index[started.Name]]
		turn.held = turn.newcomer
	}
	if len(denied) > 0 {
		unrefused, _ := decideAsSeen(seen) // nothing starts after an error, and the first decision has reported it
		retryDenied(targets, turns, denied, &result, len(unrefused.Start) > 0)
	}
	s.resumeReturns(inv, targets, turns, &seen, result.Rollback != nil)
	for _, late := range result.TimedOut {
		if i := s.index[late.Name]; turns[i].finding.state != pool.Failed && (targets[i].current == nil || targets[i].current.health.FailureReason == "") {
			turns[i].finding = stalled(pool.ReasonTimedOut, "it passed the progress deadline of the rollout")
		}
	}
	for i := range turns {
		if after := turns[i].recheck; after > 0 && (result.RequeueAfter == 0 || after < result.RequeueAfter) {
			result.RequeueAfter = after
		}
		if turns[i].held && turns[i].restored != (version{}) {
			turns[i].goesBack = true
		}
		if result.Rollback != nil {
			turns[i].rolledBack, turns[i].held = turns[i].held || turns[i].goesBack, turns[i].held || turns[i].goesBack
		}
		if turns[i].goodEverywhere = result.LastGood != ""; turns[i].held && turns[i].unproven {
			turns[i].finding = finding{state: pool.Missing, reason: pool.ReasonHeld, message: "it would start on what the rollout has yet to prove, and waits for its turn"}
		}
	}
	tried := slices.ContainsFunc(seen.Statuses, func(status rollout.Status) bool { return !status.Vacant }) || slices.ContainsFunc(targets, s.hasProved)
	// A set's first template is all that a new pool could start on.
	partial := (!result.Done || !tried || s.passedAnEmptyGate(&seen)) && (len(inv.templates) > 0 || result.Progress.Pending > 0)
	return staging{turns, &result, partial, patchFailed}, err
}

// hasProved reports whether the pool has served its wanted revision, even if it has no replicas now.
func (s *spec) hasProved(t target) bool {
	r := t.recordOf(nil)
	return r != nil && r.proven && !r.isUnproven() && s.nameOf(r.version()) == t.revision
}

// revisionOfAll is [rollout.Observed.Revision].
func (s *spec) revisionOfAll(targets []target) string {
	all := newDigest.text(s.Template.Kind.GroupVersionKind.Kind)
	for i := range targets {
		all = all.text(targets[i].revision)
	}
	return fmt.Sprintf("%016x", uint64(all))
}

// rolloutStatus describes a pool to the rollout.
func (s *spec) rolloutStatus(t *target, turn *turn, now time.Time) rollout.Status {
	status := rollout.Status{Name: t.Name, State: rollout.Progressing, Revision: t.revision, WantRevision: t.revision}
	m, kind := t.serving(), s.Template.Kind.GroupVersionKind.Kind
	if status.Vacant = ptr.Deref(t.Replicas, 1) == 0; m != nil {
		status.Vacant = !m.triesRevisions()
	}
	status.LastGood, status.Pinned, status.Ailing = s.nameOf(turn.lastGood), t.differsFromSpec(), turn.ailing
	switch {
	case t.finding.state == pool.Failed:
		// A canary that cannot take the revision has not passed it.
		status.State, status.Revision, status.WantRevision, status.LastGood, status.Ailing = rollout.Failed, "failed", "failed", "", false
		return status
	case m != nil:
		progress := t.progressOf(m, s.soak(), now)
		status.State, status.Since, status.Revision, kind = progress.state, progress.since, m.revision(), m.kind.GroupVersionKind.Kind
		if end := s.relapseEnd(progress); now.Before(end) {
			turn.recheck = min(cmp.Or(turn.recheck, end.Sub(now)), end.Sub(now))
		} else if !end.IsZero() {
			status.State = rollout.Failed
		}
		// A failed pool gets the next revision out of turn. One that has succeeded
		// on its revision and still has available pods may only be scaling.
		if status.Revision != t.revision && progress.proven && m.health.AvailableReplicas > 0 {
			status.State = rollout.Succeeded
		}
	case s.decode(t.recordOf(nil)) != nil:
		r := t.recordOf(nil)
		if status.Revision, kind = r.revision, r.kind; r.revision != t.revision {
			status.State = rollout.Succeeded // a deleted workload has not failed, so it is not updated early
		} else if r.unfinished() {
			status.State, status.Since = r.state, t.checkedSince(r.since, now)
		}
	case turn.unproven:
		status.State, status.Revision = rollout.Succeeded, "none"
	case turn.earlier != version{}, s.decode(t.spare) != nil:
		first := turn.earlier
		if first == (version{}) {
			first = t.spare.version()
		}
		if status.Revision, kind = first.revision, first.kind; status.Revision != t.revision {
			status.State = rollout.Succeeded
		}
	}
	has := version{kind, status.Revision}
	if r := t.recordOf(m); r != nil && r.version() == has {
		status.Judgement = parseJudgement(r.judgement)
	}
	status.Revision = s.nameOf(has)
	return status
}

// nameOf returns the revision by which the rollout knows v.
func (s *spec) nameOf(v version) string {
	if v.kind == s.Template.Kind.GroupVersionKind.Kind {
		return v.revision
	}
	return v.String()
}
