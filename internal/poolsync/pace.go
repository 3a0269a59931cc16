package poolsync

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/rollout"
)

// Going back restarts pods, and the old revision may no longer work. So a pool that serves
// goes back within the strategy's concurrency, once those before it serve again. All has
// none, and there they go one at a time until one pool has shown that the old revision works.

// paceRollback returns the indexes of the pools of due that go back now.
func (s *spec) paceRollback(strategy rollout.Strategy, targets []target, turns []turn, seen *rollout.Observed, due []rollout.Target) (back []int) {
	if len(due) == 0 {
		return nil
	}
	busy, anyIsBack := s.busyReturning(targets, turns, seen.Now)
	waits := make([]bool, len(targets))
	for _, pool := range due {
		i := s.index[pool.Name]
		t := &targets[i]
		if s.round.stuck.Has(t.Name) {
			continue
		}
		if waits[i] = s.servesOn(t, &seen.Statuses[i], seen); !waits[i] {
			back, busy[i] = append(back, i), !seen.Statuses[i].Vacant && !t.recordOf(nil).wasDownBefore()
		}
	}
	var all []int
	for g := range s.round.turns(len(seen.Groups)) {
		first, names := len(all), seen.Groups[g].Targets
		for i := range s.round.turns(len(names)) {
			all = append(all, s.index[names[i]])
		}
		if members := all[first:]; strategy.Type == rollout.ProgressivePerGroup && slices.ContainsFunc(members, func(i int) bool { return waits[i] }) {
			if slices.Contains(without(busy, members), true) {
				return back
			}
			return append(back, admit(members, waits, busy, strategy.ProgressivePerGroup.MaxConcurrency)...)
		}
	}
	switch {
	case strategy.Type == rollout.Progressive:
		back = append(back, admit(all, waits, busy, strategy.Progressive.MaxConcurrency)...)
	case strategy.Type == rollout.All && anyIsBack:
		back = append(back, admit(all, waits, busy, nil)...)
	case strategy.Type == rollout.All:
		back = append(back, admit(all, waits, busy, ptr.To(intstr.FromInt32(1)))...)
	}
	return back
}

// spareServing takes the pools that serve out of result.Revert, while the last good revision is down wherever it runs.
func (s *spec) spareServing(targets []target, turns []turn, seen *rollout.Observed, result *rollout.Result) {
	if len(result.Revert) == 0 || s.Rollout.Abort || !s.isLastGoodDown(targets, turns, seen.Now) {
		return
	}
	due := len(result.Revert)
	result.Revert = slices.DeleteFunc(result.Revert, func(pool rollout.Target) bool {
		i := s.index[pool.Name]
		return !turns[i].stopsAtPassed && s.servesOn(&targets[i], &seen.Statuses[i], seen)
	})
	if spared := due - len(result.Revert); spared > 0 {
		result.Message += fmt.Sprintf("; %d of %d pools stay while they serve, since the last good revision is down wherever it runs", spared, len(targets))
	}
}

// isLastGoodDown reports whether no pool serves on that revision, and one is down on it. One that lacks room
// says nothing of it, and the pace answers for those that this rollback has sent back.
func (s *spec) isLastGoodDown(targets []target, turns []turn, now time.Time) (isDown bool) {
	for i := range targets {
		t, turn := &targets[i], &turns[i]
		switch m := t.serving(); {
		case m == nil || m.version() != turn.lastGood:
		case m.hasAvailablePod() && !m.isUpdating():
			return false
		case !turn.unplaced && !m.stamp.shortage.short && !t.isReturning(m.version()) && !t.isHarmed(*turn, m.version()):
			isDown = s.isInOutage(t, turn, now) || isDown
		}
	}
	return isDown
}

// busyReturning says which pools take up a place. One that has not rolled out by its deadline gives
// that up if another has come back since it began, or if it is only as short of pods as before its turn.
// So does one more, if any has come back at all: it takes two in a row to show that the old revision has stopped working.
func (s *spec) busyReturning(targets []target, turns []turn, now time.Time) (_ []bool, anyIsBack bool) {
	busy, began := make([]bool, len(targets)), make([]time.Time, len(targets))
	var lastBack time.Time
	for i := range targets {
		t := &targets[i]
		if m := t.serving(); m != nil && s.nameOf(m.version()) != t.revision && t.isReturning(m.version()) {
			p := t.progressOf(m, s.soak(), now)
			busy[i], began[i] = p.unfinished() && !p.proven, cmp.Or(p.since, now)
			if p.state == rollout.Succeeded && p.proven && began[i].After(lastBack) {
				lastBack = began[i]
			}
		}
	}
	oneMore := true
	for i := range targets {
		if !busy[i] {
			continue
		}
		m := targets[i].serving()
		// A Deployment that is far short of room keeps pending pods of the revision that it has left.
		asBefore := m.hasAvailablePod() && m.isShortAsBefore(targets[i].recordOf(m))
		switch left := began[i].Add(s.patience()).Sub(now); {
		case lastBack.IsZero() && !asBefore:
		case left > 0:
			turns[i].recheck = min(cmp.Or(turns[i].recheck, left), left)
		case asBefore, began[i].Before(lastBack):
			busy[i] = false
		case oneMore:
			busy[i], oneMore = false, false
		}
	}
	return busy, !lastBack.IsZero()
}

// without returns a copy of busy in which members are not.
func without(busy []bool, members []int) []bool {
	others := slices.Clone(busy)
	for _, i := range members {
		others[i] = false
	}
	return others
}

// admit returns the first of the waiting members, as many as concurrency allows beside the busy ones.
func admit(members []int, waits, busy []bool, concurrency *intstr.IntOrString) (admitted []int) {
	free := rollout.Strategy{Type: rollout.Progressive, Progressive: &rollout.ProgressiveSettings{MaxConcurrency: concurrency}}.Concurrency(len(members))
	for _, i := range members {
		if busy[i] {
			free--
		}
	}
	for _, i := range members {
		if waits[i] && len(admitted) < free {
			admitted = append(admitted, i)
		}
	}
	return admitted
}

// servesOn reports whether the pool has succeeded on what it has, and has not failed since.
func (s *spec) servesOn(t *target, status *rollout.Status, seen *rollout.Observed) bool {
	m := t.serving()
	if m == nil || !m.hasAvailablePod() || len(t.others) > 0 || status.Judgement.Verdict == rollout.Fail || s.countsAsFailed(status, seen.Now) {
		return false
	}
	p := t.progressOf(m, s.soak(), seen.Now)
	return p.hasSucceeded() && p.state != rollout.Failed
}

// isReturning reports whether the pool, which has or gets v, came to it from another version
// in this rollback. One that was down all along says nothing about v.
func (t *target) isReturning(v version) bool {
	r := t.recordOf(nil)
	return r != nil && (r.returning || r.version() != v && !r.wasDownBefore())
}

// wasDownBefore reports whether the pool has been down since before it got the version of r, which may be nil.
func (r *record) wasDownBefore() bool { return r != nil && (r.ailing || r.wasDown) }
