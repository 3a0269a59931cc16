package poolsync

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/reconcilekit/reconcilekit/rollout"
)

// A pool that loses its Nodes in flight has proven nothing, and may be back at once. So it keeps
// its place in the rollout, but only for one deadline: a lost zone must not end all updates.
// One that had failed by then stays failed for as long as the spec asks for that revision,
// unless it was down on an earlier revision too.

// withKeptPlaces adds those pools to seen, while an unproven revision has others to reach.
// It also returns how soon the first gives up its place.
func (s *spec) withKeptPlaces(inv *inventory, seen rollout.Observed) (_ rollout.Observed, recheck time.Duration) {
	absent := s.absentees(inv)
	awaitsTurn := func(status rollout.Status) bool {
		return status.Revision != status.WantRevision && status.LastGood != status.WantRevision
	}
	if len(absent) == 0 || !slices.ContainsFunc(seen.Statuses, awaitsTurn) {
		return seen, 0
	}
	seen.Groups, seen.Statuses = slices.Clone(seen.Groups), slices.Clip(seen.Statuses)
	for _, a := range absent {
		tried, vacated := version{a.kind, cmp.Or(a.doubted, a.revision)}, cmp.Or(a.vacated, seen.Now)
		if !a.isUnproven() && a.doubted == "" || !s.wasInFlight(&a.record, seen.Now) || s.isOutdated(&a, tried) {
			continue
		}
		status := rollout.Status{Name: a.workload.pool, State: rollout.Unreachable, Revision: tried.revision, WantRevision: tried.revision, Vacant: true}
		switch left := vacated.Add(s.patience()).Sub(seen.Now); {
		// With itself as its way back it halts the rollout, and causes no rollback that it had not caused before.
		case a.revision == tried.revision && s.hasFailed(&a.record, vacated) && !a.ailing && !a.wasDown && !a.oldDown:
			status.State, status.LastGood = rollout.TimeOut, tried.revision
		case left <= 0 || left > s.patience()+maxSkew:
			continue
		default:
			recheck = min(cmp.Or(recheck, left), left)
		}
		group := &seen.Groups[s.groupOf(s.poolOfAbsentee(&a))]
		group.Targets, seen.Statuses = append(slices.Clip(group.Targets), status.Name), append(seen.Statuses, status)
	}
	return seen, recheck
}

// groupOf returns the first group that picks p.
func (s *spec) groupOf(p Pool) int {
	for i, g := range s.Rollout.Groups {
		if slices.Contains(g.Pools, p.Name) || s.groups[i].Matches(labels.Set(p.Labels)) {
			return i
		}
	}
	return len(s.Rollout.Groups)
}
