package poolsync

import (
	"time"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/reconcilekit/reconcilekit/rollout"
)

// A pool may pass the template of an unfinished rollout, and then fail on an edit to its own patch
// or tweaks. That says nothing against the template, so the pools that serve it keep it.

// blamesPatches reports whether every failure behind a rollback is of that sort.
func (s *spec) blamesPatches(inv *inventory, targets []target, turns []turn, seen *rollout.Observed, judged map[string]rollout.Judgement) (blames bool) {
	if seen.Rollback != nil {
		for name, value := range entries(s.standingRollback(&inv.history, targets).Annotations[stampKey]) {
			blames = blames || name == "patch" && value == "true"
		}
		return blames
	}
	for i := range targets {
		status := &seen.Statuses[i]
		isJudgedFailed := status.Revision == status.WantRevision && (status.Judgement.Verdict == rollout.Fail || judged[status.Name].Verdict == rollout.Fail)
		if status.LastGood == "" || status.LastGood == status.WantRevision || turns[i].doubted == "" && !isJudgedFailed && !s.countsAsFailed(status, seen.Now) {
			continue
		}
		if !turns[i].stopsAtPassed || !s.hasPassedTemplate(inv, &targets[i], turns[i].passed) {
			return false
		}
		blames = true
	}
	return blames
}

// hasPassedTemplate reports whether passed is the present template with the pool's earlier patch or tweaks.
func (s *spec) hasPassedTemplate(inv *inventory, t *target, passed version) bool {
	w, then := s.decode(t.recordWith(passed)), *t.Pool
	if w == nil {
		return false
	}
	if then.Patch = nil; w.rest.GetAnnotations()[s.Keys.PatchAnnotation] != "" {
		then.Patch = &runtime.RawExtension{Raw: []byte(w.rest.GetAnnotations()[s.Keys.PatchAnnotation])}
	}
	if earlier := inv.earlier(); earlier != nil {
		then.Tweaks = earlier.tweaksOf(t.Pool)
	}
	r, err := s.renderPool(&then, "")
	return err == nil && passed == version{r.kind.GroupVersionKind.Kind, r.revision}
}

// sparePassed takes out of the rollback the pools that serve what they have, and had no later edit.
func (s *spec) sparePassed(targets []target, turns []turn, statuses []rollout.Status, now time.Time) {
	for i := range targets {
		t, status := &targets[i], &statuses[i]
		m := t.serving()
		if m == nil || turns[i].stopsAtPassed || turns[i].doubted != "" || status.Revision != status.WantRevision {
			continue
		}
		// Scaling, or a pod that restarts, must not send it back later.
		p := t.progressOf(m, s.soak(), now)
		if r := t.recordOf(m); r != nil && !r.isOnTrial() && p.proven && m.hasAvailablePod() && !s.countsAsFailed(status, now) {
			status.LastGood = status.WantRevision
		}
	}
}
