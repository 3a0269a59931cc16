package instanceset

import (
	"cmp"
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/gate"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/history"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/podupdate"
)

// failures is what speaks against edits that have yet to serve, by their numbers. It is
// recorded while the pods are there, since they may go with no pass in between.
type failures struct {
	failing map[int64]*member
	// tried holds the edits that a wanted instance is on, and working those on which a pod is ready.
	tried, working sets.Set[int64]
	// recheck is when the next pod will count as failing, if nothing changes.
	recheck time.Duration
}

func (e evidence) findFailures() failures {
	inv, f := e.inv, failures{failing: map[int64]*member{}, tried: sets.New[int64](), working: sets.New[int64]()}
	for _, m := range inv.members {
		number := inv.history.Number(m.current)
		if m.wanted() && !m.leaving && !m.outdated() && !m.refused {
			f.tried.Insert(number)
		}
		if e.up(m) || m.Ready && !m.outside && !podupdate.Crashed(m.pod) {
			f.working.Insert(number)
		}
		if !m.live() || m.Ready || inv.history.Stored(m.current) == nil || e.hasServed(m) || inv.editedSince(m) {
			continue
		}
		switch left, tells := inv.timeToFail(m); {
		case tells && left <= 0:
			f.failing[number] = m
		case tells:
			f.recheck = min(cmp.Or(f.recheck, left), left)
		}
	}
	return f
}

// timeToFail returns how long a pod that is not ready has until it counts against its edit. One that
// runs gets little: readiness clears the record, and [targets.awaitsVerdict] keeps it for its time to start.
func (inv *inventory) timeToFail(m *member) (left time.Duration, tells bool) {
	switch age := inv.now.Sub(podupdate.RestartedAt(m.pod)); {
	case podupdate.Unschedulable(m.pod):
		return 0, !inv.schedulesAsOthers(m)
	case !podupdate.UnansweredSince(m.pod).IsZero():
		return 0, false
	case m.broken():
		return 0, true
	case podupdate.Runs(m.pod):
		return gate.Patience - age, true
	default:
		return timeToStart - age, true
	}
}

// hasFailed reports whether an outdated instance's target is to be recorded as [history.Failed].
func (e evidence) hasFailed(m *member) bool {
	return !e.failures.working.Has(e.inv.history.Number(m.target)) && (e.standsFailed(m.target) || e.sharesFailure(m))
}

// failedElsewhere reports whether an outdated instance's target has only ever failed, on an
// instance that has since been removed, while its own revision has worked.
func (e evidence) failedElsewhere(m *member) bool {
	return e.standsFailed(m.target) && e.hasFailed(m) && !e.failures.tried.Has(e.inv.history.Number(m.target)) && e.hasServed(m)
}

// sharesFailure reports whether an instance's target is like what another is failing on.
// A template with other images is another program, and gets a trial of its own.
func (e evidence) sharesFailure(m *member) bool {
	h := e.inv.history
	failing := e.failures.failing[h.Number(m.target)]
	if failing == nil || failing.templateName == m.templateName {
		return failing != nil
	}
	failed, next := h.Load(failing.current), h.Load(m.target)
	return failed == nil || next == nil || maps.Equal(podupdate.Images(&failed.Template.Spec), podupdate.Images(&next.Template.Spec))
}

// standsFailed is false once a later edit has come. The failure was held against several
// templates of the edit, and the fix may leave some of them as they are.
func (e evidence) standsFailed(hash string) bool {
	return e.inv.history.Proof(hash) == history.Failed && e.inv.history.Number(hash) >= e.untried
}
