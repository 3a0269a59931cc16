package placement

import (
	"cmp"

	"github.com/reconcilekit/reconcilekit/rollout"
)

// To leave a late joiner empty would be an outage, and to give it the present revision would bypass a pause, a gate
// or a breach. So it begins on the last good one, unless that has failed since. Clusters that are down do not show
// this by themselves, as the joiner may be there to replace them. It takes a revert, or one that another revision has mended.

// hindsight is how some clusters have done on the last good revision since its rollout.
type hindsight struct {
	// serving are healthy on it. failing are down on it, or were when they left it.
	serving, failing int
	// returned are those of failing that the present rollback has sent back.
	returned int
	// mayBeMended says that another revision has mended one of them, or still may. refuge names one that has, if its template is known.
	mayBeMended bool
	refuge      string
}

func (s *scope) note(h *hindsight, c *cluster) {
	switch {
	case !c.isServed(), c.Behind != "", c.hasLeft:
	case c.Digest == c.Good && c.State == rollout.Succeeded:
		h.serving++
	case c.Digest == c.Good && s.isDown(c):
		if h.failing++; c.Returned != "" {
			h.returned++
		}
	case c.Digest != c.Good && c.hasFled(c.Good):
		refuge, mayBeMended := s.refugeOf(c)
		h.failing, h.mayBeMended, h.refuge = h.failing+1, h.mayBeMended || mayBeMended, cmp.Or(h.refuge, refuge)
	}
}

func (h hindsight) isBad() bool { return h.failing > 0 && h.failing >= h.serving }

// refugeOf returns the revision that has mended c, if one has. mayBeMended is true too while c has yet to succeed or fail on one.
func (s *scope) refugeOf(c *cluster) (rev string, mayBeMended bool) {
	switch {
	case c.Passed.Digest != "" && !c.hasFled(c.Passed.Digest) && (c.Passed.Digest != c.Digest || !s.isDown(c)):
		return c.Passed.Revision, true
	case (c.serves() || c.hasServed() && !s.hasFailed(c.entry) && !s.isDown(c)) && !c.Withdrawn:
		return c.Revision, true
	}
	return "", c.State == rollout.Progressing && !s.hasFailed(c.entry) && !s.isOverdue(c)
}

// hindsights are those of the whole fleet, and of each group.
type hindsights struct {
	fleet   hindsight
	groups  map[GroupKey]hindsight
	groupOf map[string]GroupKey
}

// lookBack finds nothing while the spec or an abort asks for the last good revision. A pass that
// cannot store the spec's only goes by that one.
func (s *scope) lookBack(clusters []cluster, last record, m membership) (all hindsights) {
	if s.revision == last.Good && !s.unstored.holds() || s.Strategy.Abort {
		return all
	}
	for i := range clusters {
		s.note(&all.fleet, &clusters[i])
	}
	if all.fleet.failing == 0 {
		return all
	}
	all.groups, all.groupOf = map[GroupKey]hindsight{}, m.groups().ClusterToGroupKey()
	for i := range clusters {
		if group, isChosen := all.groupOf[clusters[i].name]; isChosen {
			h := all.groups[group]
			s.note(&h, &clusters[i])
			all.groups[group] = h
		}
	}
	return all
}

// isBadFor reports whether the last good revision is failing in c's group or, if that cannot tell, in the fleet.
func (all hindsights) isBadFor(c *cluster) bool {
	if own := all.groups[all.groupOf[c.name]]; own != (hindsight{}) {
		return own.isBad()
	}
	return all.fleet.isBad()
}

// spares reports whether a rollback is to keep c off the last good revision. What c runs has failed too,
// so one cluster that serves there is enough to send it back. One that is down may be so by itself, and counts only while c serves.
func (all hindsights) spares(c *cluster) bool {
	down := all.fleet.failing - all.fleet.returned // the pace of the rollback answers for those
	if down == 0 || c.Behind != "" || c.Digest == c.Good || c.hadOnWayBack() != c.Good {
		return false
	}
	own := all.groups[all.groupOf[c.name]]
	return own.serving == 0 && own.failing-own.returned > 1 || all.fleet.serving == 0 && (down > 1 || c.serves())
}

// firstFor returns what the joiner c begins on, or the zero rendering if it waits for its turn.
func (s *scope) firstFor(c *cluster, all hindsights, st store) rendering {
	refuge, isUnderWay := all.groups[all.groupOf[c.name]].refuge, !st.record.Rollback.Stands(s.Strategy, s.revision)
	switch {
	case !all.isBadFor(c):
	case refuge != "":
		if r := s.renderer.render(c.name, refuge, st.templates[refuge]); r.digest != "" {
			return r
		}
	case !isUnderWay, c.want.digest == "", c.want.digest == c.good.digest && !s.unstored.holds():
	case s.revision == st.record.Former && !s.Strategy.Paused && !s.unstored.holds():
		return c.want
	case all.fleet.mayBeMended:
		return rendering{}
	}
	return c.good
}

// join prepares c to be given first. One that is spared the last good revision is not rolled back to it either.
func (s *scope) join(c *cluster, first rendering) {
	if c.Good = c.good.digest; first.digest == c.Good {
		return
	}
	if c.Fled = c.Good; first.revision != s.revision {
		c.Passed, c.passed = given{first.revision, first.digest}, first
	}
}
