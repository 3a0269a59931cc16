package poolsync

import (
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/reconcilekit/reconcilekit/rollout"
)

// Going back restarts pods, and the old revision may no longer work. So a pool that serves
// goes back within the strategy's concurrency, once those before it serve again.

// paceRollback returns the indexes of the pools of due that go back now.
func (s *spec) paceRollback(strategy rollout.Strategy, targets []target, seen *rollout.Observed, due []rollout.Target) (back []int) {
	if len(due) == 0 {
		return nil
	}
	busy, waits := make([]bool, len(targets)), make([]bool, len(targets))
	for i := range targets {
		t := &targets[i]
		if m := t.serving(); m != nil && s.nameOf(m.version()) != t.revision {
			busy[i] = t.isReturning(m.version()) && t.progressOf(m, s.soak(), seen.Now).unfinished()
		}
	}
	for _, pool := range due {
		i := s.index[pool.Name]
		t := &targets[i]
		if waits[i] = strategy.Type != rollout.All && s.servesOn(t, &seen.Statuses[i], seen); !waits[i] {
			back, busy[i] = append(back, i), !seen.Statuses[i].Vacant && !t.recordOf(nil).wasDownBefore()
		}
	}
	var all []int
	for _, group := range seen.Groups {
		first := len(all)
		for _, name := range group.Targets {
			all = append(all, s.index[name])
		}
		if members := all[first:]; strategy.Type == rollout.ProgressivePerGroup && slices.ContainsFunc(members, func(i int) bool { return waits[i] }) {
			if slices.Contains(without(busy, members), true) {
				return back
			}
			return append(back, admit(members, waits, busy, strategy.ProgressivePerGroup.MaxConcurrency)...)
		}
	}
	if strategy.Type == rollout.Progressive {
		back = append(back, admit(all, waits, busy, strategy.Progressive.MaxConcurrency)...)
	}
	return back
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
	free := len(members)
	if !meansAll(concurrency) {
		text, percent := strings.CutSuffix(concurrency.String(), "%")
		n, _ := strconv.Atoi(text) // it fails only with the largest int
		if percent {
			n = (min(n, 100)*free + 99) / 100
		}
		free = n
	}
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
// and has not succeeded since. One that was down all along says nothing about v.
func (t *target) isReturning(v version) bool {
	r := t.recordOf(nil)
	return r != nil && (r.returning || r.version() != v && !r.wasDownBefore())
}

// wasDownBefore reports whether the pool has been down since before it got the version of r, which may be nil.
func (r *record) wasDownBefore() bool { return r != nil && (r.ailing || r.wasDown) }
