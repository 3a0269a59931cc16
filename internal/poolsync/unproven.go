package poolsync

import (
	"cmp"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/rollout"
)

// Only the ControllerRevisions say what served while the spec's revision was rolled back or had yet to
// reach every pool. An owner that is restored before them leaves its pools alone until they arrive.

const (
	// veleroRestoreKey is the label that Velero gives to all that it restores.
	veleroRestoreKey = "velero.io/restore-name"
	// restoreWindow is how long an owner waits that shows only that it was restored. Its backup may have no more.
	restoreWindow = 10 * time.Minute
	// restoreGap is how long after the last ControllerRevision another is still expected.
	restoreGap = time.Minute
)

// The findings of a pool that waits. An orphan's arrival may wake nobody.
var (
	rollbackAwaited = stalled(rollout.ReasonRolledBack, "the spec's revision was rolled back, and the ControllerRevisions that say to what are missing: "+
		"restore them, edit the template, or turn off rollbackOnFailure and abort").recheckedAfter(recheckName)
	rolloutAwaited = stalled(pool.ReasonRestoring, "the spec's revision had not reached every pool, and the ControllerRevisions that say what they ran are missing: "+
		"restore them, edit the template, or remove the rollout strategy").recheckedAfter(recheckName)
	historyAwaited = finding{state: pool.Progressing, reason: pool.ReasonRestoring, recheck: recheckName,
		message: "the owner was restored, and waits up to ten minutes for the ControllerRevisions that say what its pools ran"}
)

func isAwaitingRestore(t target) bool {
	return t.finding == rollbackAwaited || t.finding.reason == pool.ReasonRestoring
}

// awaited returns one of those findings if the owner has no history of its own, and shows that it had one.
// The status goes on saying so, until that arrives or the spec asks for other pods.
func (s *spec) awaited(h *history, targets []target, now time.Time) finding {
	if s.Rollout == nil || slices.ContainsFunc(h.templates, func(r *appsv1.ControllerRevision) bool { return !isOrphan(r) }) {
		return finding{}
	}
	owner := s.owner.Object
	key, fromStatus := pool.UnprovenAnnotation(owner, s.Object, s.Previous)
	noted := map[string]string{}
	for name, value := range entries(cmp.Or(fromStatus, owner.GetAnnotations()[key])) {
		noted[name] = value
	}
	switch {
	case noted["state"] == "" && s.isJustRestored(now):
		return historyAwaited
	// As in [spec.stillFails], NodePools are no part of the spec, and a new cluster may not have them all yet.
	case noted["revision"] != s.revisionOfAll(targets) && (s.unselected == nil || noted["template"] != s.templateName()):
	case noted["state"] == string(pool.Held):
		return rolloutAwaited
	case noted["state"] == rollout.ReasonRolledBack && (s.Rollout.RollbackOnFailure || s.Rollout.Abort):
		return rollbackAwaited
	}
	return finding{}
}

func (s *spec) isJustRestored(now time.Time) bool {
	_, byVelero := s.owner.Object.GetLabels()[veleroRestoreKey]
	return byVelero && now.Sub(s.owner.Object.GetCreationTimestamp().Time).Abs() < restoreWindow
}

// holdForRestore keeps every write but a count from the pools that could otherwise get a revision which they did not run.
func (s *spec) holdForRestore(inv *inventory, targets []target, now time.Time) {
	awaited := s.awaited(&inv.history, targets, now)
	if awaited.state == "" {
		return
	}
	isRecent := func(r *appsv1.ControllerRevision) bool { return now.Sub(r.CreationTimestamp.Time).Abs() < restoreGap }
	arriving, runs := slices.ContainsFunc(inv.templates, isRecent), false
	for i := range targets {
		for _, r := range targets[i].records {
			arriving, runs = arriving || isOrphan(r.obj) && isRecent(r.obj), runs || targets[i].serving() != nil
		}
	}
	// A pool with no record may be new since the backup. It starts as any new pool does, once all has arrived.
	mayBeNew := !arriving && (inv.earlier() != nil || runs && inv.hasTemplate(s.templateName()))
	for i := range targets {
		t := &targets[i]
		waits := len(t.records) == 0 && !mayBeNew
		switch {
		case awaited == rollbackAwaited:
			waits = waits || inv.rollback == nil && !s.Rollout.Abort
		case s.isJustRestored(now): // nothing may say whether a rollback is to come
			waits = waits || arriving && inv.rollback == nil
		default:
			waits = waits && t.serving() == nil
		}
		if waits && !t.invalid {
			if t.invalid, t.finding = true, awaited; awaited == historyAwaited && t.serving() == nil {
				t.finding.state = pool.Missing
			}
		}
	}
}

// scaleWhileWaiting gives such a pool its count, on what it runs. The history may never come.
func (s *spec) scaleWhileWaiting(t *target) intent {
	m := t.serving()
	if m == nil || m.orphan || m.kind.Parts(m.obj).Replicas == nil {
		return intent{}
	}
	// Its stamp is not written, so a pool that is short of nodes could not tell that it has made room already.
	count := t.countAfterEdits(m.kind)
	if count == nil || *count == m.health.Replicas || *count < m.health.Replicas && t.shortage.yielded {
		return intent{}
	}
	return s.scaleAlone(m, *count, intent{}, "waits for its ControllerRevisions")
}

// isRestoring reports whether the set has to stay without a history of its own, which would end the wait
// and take the names of what is to come.
func (s *spec) isRestoring(h *history, targets []target, now time.Time) bool {
	return slices.ContainsFunc(targets, isAwaitingRestore) || len(targets) == 0 && s.awaited(h, targets, now).state != ""
}
