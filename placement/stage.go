package placement

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/rollout"
)

// staging is what a rollout made of the clusters.
type staging struct {
	// clusters are those that stay, each on what it is to run now.
	clusters []cluster
	result   rollout.Result
	record   record
	// unmoved are the clusters if none takes a turn or leaves.
	unmoved []cluster
}

// stage gives each cluster whose turn has come the revision that it should have.
func (s *scope) stage(found survey, clusters []cluster, evidence *rollout.Evidence) (staging, error) {
	clusters = slices.Clone(clusters)
	st, m := found.store, found.membership
	last, now := st.record, s.reading(clusters)
	give := func(c *cluster, r rendering) {
		c.entry = entry{Revision: r.revision, Digest: r.digest, Good: c.Good, Behind: c.Behind, Refused: c.Refused, Ran: c.ranBefore(), Passed: c.Passed, State: rollout.Progressing, Since: now, Ailing: c.Ailing, Fled: s.fledBy(c, found.live[c.name])}
		if c.Ran == c.Revision {
			c.Ran = ""
		}
		c.Replaces, c.Objects, c.isIncomplete = otherDigests(found.live[c.name], r.digest), countLasting(r.children), false
		c.objects, c.message = c.withFled(r.children), "it has just been given revision "+r.revision
	}
	byName := make(map[string]*cluster, len(clusters))
	for i := range clusters {
		c := &clusters[i]
		s.noteRevert(c, last)
		s.notePassed(c, last, st.templates)
		s.noteMissed(c, last, st.templates)
		byName[c.name] = c
	}
	since := s.lookBack(clusters, last, m)
	for i := range clusters {
		c := &clusters[i]
		if c.isSpared = since.spares(c); !c.isServed() && c.good.digest != "" && !c.dropped && !m.unsettled[c.name].missing {
			if first := s.firstFor(c, since, st); first.digest != "" {
				s.join(c, first)
				give(c, first)
				c.Joining = true
			}
		}
	}
	kept, departed, unmoved := s.keptPlaces(last, clusters, m), s.departed(last, clusters), slices.Clone(clusters)
	for name := range kept.GetClusters() {
		byName[name].keepsPlace = true
	}
	r, err := s.decide(last, clusters, m, kept, departed, evidence)
	if err != nil {
		return staging{}, err
	}
	for name, judgement := range r.Judgements {
		byName[name].Judgement = judgement
	}
	for _, target := range r.Start {
		give(byName[target.Name], byName[target.Name].want)
	}
	isPaced := s.paceRollback(&r, clusters, byName, m, found.live)
	sendBack := func(c *cluster, to rendering) {
		from := c.origin()
		give(c, to)
		c.Returned, c.Ran = from, "" // what is rolled back is not made again
	}
	for _, target := range r.Revert {
		c := byName[target.Name]
		if c.Behind != "" && s.revision == last.Good && !r.Rollback.Aborted {
			c.Refused = last.Good
		}
		sendBack(c, c.wayBack())
	}
	isReturning := r.Rollback != nil
	if !isReturning {
		var recalled []rollout.Target
		recalled, isReturning = s.resumeReturns(clusters, byName, last, m, found.live)
		for _, target := range recalled {
			sendBack(byName[target.Name], s.recalledTo(byName[target.Name]))
		}
	}
	s.rescue(clusters, st, m, since, give)
	if c := s.nextToCatchUp(clusters, last, m, r, since); c != nil && !isPaced {
		give(c, c.missed)
	}
	for _, name := range r.Removed {
		delete(byName, name)
	}
	next := record{Good: last.Good, Rollback: r.Rollback, Former: last.Former, Clusters: make(map[string]entry, len(clusters)), Decisions: m.next, LostCanary: s.lostCanary(last, m.next)}
	isGood := (s.hasProven(r) || s.lacksOnlyTheLost(r, clusters, m, kept)) && (s.revision == last.Good || s.unstored == nil && !s.passedAnEmptyGate(m) && !changesOnlyTheLost(clusters))
	if isGood && s.revision != last.Good {
		next.Good, next.Former = s.revision, last.Good
	}
	if !isGood && r.Rollback == nil {
		next.Departed = departuresOf(s.revision, departed)
	}
	var staying []cluster
	for _, c := range clusters {
		if isGood {
			if c.Good, c.Behind = c.nextGood(); c.Behind == "" {
				c.Refused = ""
			}
			c.Passed, c.Judgement = given{}, rollout.Judgement{}
		}
		if !isReturning && !s.now.Before(s.returnEnd(&c)) {
			c.Returned = ""
		}
		if c.State == rollout.Succeeded && c.Replaces != "" {
			c.Replaces = otherDigests(found.live[c.name], c.Digest)
		}
		if c.Revision == s.revision {
			c.Withdrawn = r.Rollback != nil && c.Digest != c.lastGood() && !c.isOnMissed() && !s.staysAway(&c)
		}
		if byName[c.name] == nil {
			continue
		}
		if staying = append(staying, c); c.isServed() {
			next.Clusters[c.name] = c.entry
		}
	}
	r.LastGood = next.Good
	return staging{staying, r, next, unmoved}, nil
}

// hasProven allows for the failures that the strategy tolerates: a large fleet always
// has some, and its late joiners would otherwise begin on an ever older revision.
func (s *scope) hasProven(r rollout.Result) bool {
	countsFailures := s.Strategy.Type != rollout.All || s.Strategy.RollbackOnFailure
	return r.Done && r.Progress.Succeeded > 0 && (r.Progress.Failed == 0 || countsFailures)
}

// lacksOnlyTheLost reports whether the rollout waits for nothing but clusters that the hub
// has lost, and those are the lesser part of their groups. One that stays away for months
// must not make a rollback undo every release since.
func (s *scope) lacksOnlyTheLost(r rollout.Result, clusters []cluster, m membership, kept ClusterGroupsMap) bool {
	if r.Reason != rollout.ReasonUnreachable || len(r.Waits) > 1 || m.holding || r.Progress.Failed > 0 {
		return false
	}
	groupOf, lead, awaited := m.groups().ClusterToGroupKey(), map[GroupKey]int{}, int32(0)
	maps.Copy(groupOf, kept.ClusterToGroupKey())
	for i := range clusters {
		c := &clusters[i]
		switch group, isChosen := groupOf[c.name]; {
		case !isChosen, c.want.err != nil:
		case c.lost && (c.Digest != c.want.digest || c.State == rollout.Unreachable):
			lead[group]--
			awaited++
		case c.State == rollout.Succeeded && c.Digest != c.Good:
			lead[group]++
		}
	}
	for _, n := range lead {
		if n <= 0 {
			return false
		}
	}
	return len(lead) > 0 && awaited == r.Progress.Pending+r.Progress.Unreachable
}

// changesOnlyTheLost reports whether the revision has new objects for a cluster that the hub has lost,
// and no cluster has shown that such objects work.
func changesOnlyTheLost(clusters []cluster) bool {
	isChanged := func(c cluster) bool { return c.want.digest != "" && c.want.digest != c.Good }
	hasTried := func(c cluster) bool { return isChanged(c) && c.Digest == c.want.digest && c.State == rollout.Succeeded }
	return !slices.ContainsFunc(clusters, hasTried) && slices.ContainsFunc(clusters, func(c cluster) bool { return c.lost && isChanged(c) })
}

// decide is [rollout.Decide], less what must wait for the decisions.
func (s *scope) decide(last record, clusters []cluster, m membership, kept ClusterGroupsMap, departed map[string]GroupKey, evidence *rollout.Evidence) (rollout.Result, error) {
	seen := rollout.Observed{Revision: s.revision, Groups: slices.Concat(m.pages, kept.pages()), Now: s.now, Rollback: last.Rollback, Departed: departuresOf(s.revision, departed), Evidence: evidence}
	stands := last.Rollback.Stands(s.Strategy, s.revision)
	if !stands && !s.Strategy.Abort {
		seen.Rollback = nil
	}
	proven, behind := make(map[string]bool, len(clusters)), map[string]bool{}
	for i := range clusters {
		if c := &clusters[i]; c.keepsPlace || !c.dropped && (c.isServed() || c.want.err != nil || c.lost) {
			status := s.statusOf(c, seen.Rollback != nil)
			if c.lost && s.isCatchingUp(c, last) && (!s.Strategy.Paused || !s.Strategy.Abort) {
				status.LastGood = s.revision // so that it is given that now, and holds no slot
				behind[c.name] = true
			}
			if s.revision == last.Good && c.Digest == c.want.digest && c.Digest == c.Good {
				status.Ailing = false // its failure is on the very revision that those behind would get
			}
			if due := s.formerDue(c, last); !due.IsZero() && !s.now.Before(due) && seen.Rollback == nil {
				status.State, status.LastGood = c.State, s.revision // which makes a revert of its update
			}
			if c.hasLeft && !c.keepsPlace {
				status.State, status.Judgement = rollout.Skip, rollout.Judgement{} // departed has its failure, if that counts
			}
			seen.Statuses, proven[c.name] = append(seen.Statuses, status), status.LastGood == status.WantRevision
		}
	}
	strategy := s.withCanary(seen.Statuses, clusters, m, last)
	r, err := rollout.Decide(strategy, s.heldBehindCanary(strategy, seen))
	if err != nil {
		return r, err
	}
	// A revision stays rolled back while no cluster that could go back is there to say so.
	if stands && r.Rollback == nil {
		r.Rollback, r.Breached = last.Rollback, true
		prependWait(&r, reconcilekit.Wait{Reason: rollout.ReasonRolledBack, Message: "revision " + s.revision + " is rolled back until the spec changes", Warning: true})
	}
	if seen.Rollback == nil {
		quoteRefusal(&r, clusters)
	}
	s.admitStranded(&r, clusters)
	s.explainCanary(&r, strategy, m)
	// A breached group would otherwise hand what has just failed to each newcomer.
	withhold(&r, func(t rollout.Target) bool {
		return m.noDecisions || s.unstored.holds() || r.Breached && (!proven[t.Name] || behind[t.Name])
	})
	whole := m.holdForDecisions(&r, strategy, s.now, func(t rollout.Target) bool { return proven[t.Name] })
	if r.Done && !m.noDecisions && (!whole || m.anyMissing()) {
		addWait(&r, "the decisions have yet to settle, and clusters that are in none of them keep their objects until then")
	}
	if m.awaitDropped(&r); m.noDecisions || m.doubt != "" && m.unwritten == "" {
		wait := reconcilekit.Wait{Reason: ReasonDecisionsIncomplete, Message: "no cluster is removed, because " + m.doubt, Warning: true}
		if m.noDecisions {
			wait.Reason, wait.Message = ReasonNoDecisions, s.noDecisionsMessage()
		}
		if r.Rollback == nil {
			prependWait(&r, wait)
		} else {
			r.Waits = append(r.Waits, wait)
		}
	}
	return r, nil
}

func prependWait(r *rollout.Result, wait reconcilekit.Wait) {
	r.Waits = slices.Insert(r.Waits, 0, wait)
	r.Done, r.Reason, r.Message = false, wait.Reason, wait.Message
}

// reword replaces the wait that has the reason was, if there is one.
func reword(r *rollout.Result, was, reason, message string) {
	if i := slices.IndexFunc(r.Waits, func(w reconcilekit.Wait) bool { return w.Reason == was }); i >= 0 {
		r.Waits[i].Reason, r.Waits[i].Message = reason, message
		r.Reason, r.Message = r.Waits[0].Reason, r.Waits[0].Message
	}
}

// longAgo dates a success that needs no soak.
var longAgo = time.Unix(0, 0)

// statusOf describes a cluster to the rollout. Its revisions are digests, but for the
// wanted one, which has the name that a judge knows it by.
func (s *scope) statusOf(c *cluster, rollingBack bool) rollout.Status {
	want := cmp.Or(c.want.digest, c.Digest)
	name := func(digest string) string {
		if digest == want {
			return s.revision
		}
		return digest
	}
	status := rollout.Status{Name: c.name, State: c.State, Since: c.Since, Revision: name(c.Digest), WantRevision: s.revision, Judgement: c.Judgement, Ailing: c.Ailing, Stays: s.staysAway(c)}
	if good := c.lastGood(); good != "" {
		status.LastGood = name(good)
	}
	if c.isOnMissed() && (rollingBack || c.Digest != want) {
		status.LastGood = status.Revision
	}
	switch onGood := status.Revision == status.LastGood; {
	case c.want.err != nil, c.lost && c.Digest != want:
		status.State = rollout.Unreachable // nobody can tell how it would do
	case c.isOnProbation() && !rollingBack:
		status.Revision, status.Ailing = s.revision, true // so that it is waited for, and not started
	case onGood && c.State == rollout.Succeeded:
		status.Since = longAgo
	case !onGood || c.State != rollout.Progressing || c.Digest == want || rollingBack:
	case s.isOverdue(c):
		status.State = rollout.TimeOut
	case c.Returned == "": // one on its way back is in flight
		status.State = rollout.Succeeded // it is not on its way to a revision that failed, so it keeps its place in line
	}
	return status
}
