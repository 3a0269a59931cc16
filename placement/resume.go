package placement

import (
	"slices"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/rollout"
)

// A new revision may wait at a gate for days. So it cancels no rollback and no revert: a
// cluster that those had yet to reach goes on returning, unless its turn for the new one comes first.

// noteRevert brings c.Reverted up to date.
func (s *scope) noteRevert(c *cluster, last record) {
	switch {
	case c.Revision == s.revision, c.Digest == c.Good:
		c.Reverted = false
	case s.revision == last.Good && s.unstored == nil && c.Revision != "" && c.Behind == "" && !c.hasFled(c.Good):
		c.Reverted = true
	}
}

// isAtHand reports whether c may be given another revision than the present one, outside a rollback of that.
func (s *scope) isAtHand(c *cluster, m membership) bool {
	return c.isServed() && c.want.digest != "" && c.Digest != c.want.digest && !c.lost &&
		!s.Strategy.Paused && !s.Strategy.Abort && !m.noDecisions && !m.unsettled[c.name].missing
}

// recalledTo returns what an earlier rollback or revert has yet to give c, or the zero rendering.
func (s *scope) recalledTo(c *cluster) rendering {
	switch good := c.lastGood(); {
	case !c.Withdrawn && !c.Reverted, good == "", good == c.Digest, good == c.want.digest, s.staysAway(c):
		return rendering{}
	case c.Passed.Revision == s.revision:
		return c.want
	}
	return c.wayBack()
}

// resumeReturns returns the clusters that go on returning now, and whether any has yet to.
func (s *scope) resumeReturns(clusters []cluster, byName map[string]*cluster, last record, m membership, live map[string][]reconcilekit.Object) (now []rollout.Target, isUnfinished bool) {
	var due []rollout.Target
	for i := range clusters {
		if c := &clusters[i]; s.revision != last.Good && s.isAtHand(c, m) && s.recalledTo(c).digest != "" {
			due = append(due, rollout.Target{Name: c.name})
		}
	}
	if len(due) == 0 {
		return nil, false
	}
	groups := m.groups()
	groupOf := groups.ClusterToGroupKey()
	for i := range due {
		due[i].Group = groupOf[due[i].Name]
	}
	slices.SortStableFunc(due, func(a, b rollout.Target) int { return a.Group.Compare(b.Group) })
	so := s.returnsOf(clusters, groupOf, live)
	for i := range clusters { // those that are restarting for the new revision share the window
		if c := &clusters[i]; s.isOnTrial(c) && c.State == rollout.Progressing && !s.isOverdue(c) {
			so.inFlight = append(so.inFlight, groupOf[c.name])
		}
	}
	now, line := s.lineUp(due, &so, byName, live)
	turns, _ := s.admit(line, so, groups)
	return append(now, line[:turns]...), true
}

// hasRevertedTo reports whether a cluster has passed rev since the last good revision, and is not down on it.
func (s *scope) hasRevertedTo(rev string, clusters []cluster) bool {
	return rev != "" && slices.ContainsFunc(clusters, func(c cluster) bool {
		return c.Passed.Revision == rev && !c.hasFled(c.Passed.Digest) && (c.Digest != c.Passed.Digest || c.serves())
	})
}

// rescue calls give for each cluster that is down on a finished revision which others have left: for
// the last good one that it missed, or by a revert that the spec has moved on from.
func (s *scope) rescue(clusters []cluster, st store, m membership, since hindsights, give func(*cluster, rendering)) {
	former := st.record.Former
	isReverted := former != s.revision && s.revision != st.record.Good && s.hasRevertedTo(former, clusters)
	for i := range clusters {
		switch c := &clusters[i]; {
		case c.Digest != c.Good || !isUnwell(c.State) || !s.isDown(c) || !s.isAtHand(c, m):
		case c.missed.digest != "" && !since.isBadFor(c):
			give(c, c.missed)
		case isReverted && c.Behind == "":
			if r := s.renderer.render(c.name, former, st.templates[former]); r.digest != "" && r.digest != c.Digest && !c.isEmptiedBy(r) {
				give(c, r)
				c.Passed, c.passed = given{r.revision, r.digest}, r // or a rollback would send it to and fro
			}
		}
	}
}
