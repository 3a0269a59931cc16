package placement

import (
	"slices"

	"github.com/reconcilekit/reconcilekit/rollout"
)

// passedAnEmptyGate reports whether a closed gate has no cluster to hold. The revision must
// not become the last good one then, since that passes every gate.
func (s *scope) passedAnEmptyGate(m membership) bool {
	return slices.ContainsFunc(s.Strategy.Gates, func(gate rollout.Gate) bool {
		return gate.ApprovedRevision != s.revision &&
			!slices.ContainsFunc(m.pages, func(p page) bool { return p.Key.GroupName == gate.GroupName && len(p.Targets) > 0 })
	})
}
