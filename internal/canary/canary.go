// Package canary lets the first group of a rollout stand in for mandatory ones.
package canary

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit/rollout"
)

// HoldBehind hides the failures on other revisions, which would let their targets start out of turn,
// until first has passed. Package rollout does that only for mandatory groups.
// unwell tells the states that let a target start early. first is called only if there is such a target.
func HoldBehind(first func() rollout.Group, strategy rollout.Strategy, seen rollout.Observed, unwell func(rollout.State) bool) rollout.Observed {
	mayJump := func(status rollout.Status) bool {
		return status.Revision != status.WantRevision && status.LastGood != status.WantRevision &&
			(unwell(status.State) || status.State == rollout.Succeeded && status.Judgement.Verdict == rollout.Fail)
	}
	if strategy.Abort || seen.Rollback != nil || len(seen.Groups) == 0 || !slices.ContainsFunc(seen.Statuses, mayJump) {
		return seen
	}
	alone := seen
	alone.Groups = []rollout.Group{first()}
	canaries := sets.New(alone.Groups[0].Targets...)
	// The others would pass for targets that have left.
	alone.Statuses = slices.DeleteFunc(slices.Clone(seen.Statuses), func(status rollout.Status) bool { return !canaries.Has(status.Name) })
	if r, err := rollout.Decide(strategy, alone); err != nil || r.Done {
		return seen
	}
	seen.Statuses = slices.Clone(seen.Statuses)
	for i, status := range seen.Statuses {
		if mayJump(status) && !canaries.Has(status.Name) {
			seen.Statuses[i].State, seen.Statuses[i].Judgement = rollout.Succeeded, rollout.Judgement{}
		}
	}
	return seen
}
