package placement

import (
	"cmp"
	"fmt"

	"github.com/reconcilekit/reconcilekit/rollout"
)

// A cluster that is lost, failing or gated keeps every newer revision from becoming the last
// good one. So each cluster notes the newest that it has passed, and goes back no further.

// given names a cluster's objects on one revision.
type given struct {
	Revision string `json:"revision"`
	Digest   string `json:"digest"`
}

// notePassed brings c.Passed up to date. A revision counts only once another is wanted,
// since its own rollout may still fail elsewhere.
func (s *scope) notePassed(c *cluster, last record, templates map[string][]byte) {
	had := last.Clusters[c.name].Revision
	switch {
	case c.Digest == c.Good, c.Reverted:
		c.Passed = given{}
	case (c.hasPassed || c.serves() && c.hasFled(cmp.Or(c.Passed.Digest, c.Good))) && had != "" && had != s.revision && !c.Withdrawn:
		c.Passed = given{had, c.Digest}
	}
	// A return to either of the two is judged by the last good revision.
	if rev := c.Passed.Revision; rev != "" && rev != s.revision && s.revision != last.Good && c.want.digest != "" {
		c.passed = s.renderer.render(c.name, rev, templates[rev])
	}
}

// isOnGood reports whether c runs what has served it well under an earlier rollout.
func (s *scope) isOnGood(c *cluster) bool {
	return c.Digest == c.Good || c.Digest == c.Passed.Digest && c.Passed.Revision != s.revision
}

// wayBack returns what a rollback gives c.
func (c *cluster) wayBack() rendering {
	if c.passed.digest != "" && !c.isEmptiedBy(c.passed) {
		return c.passed
	}
	return c.good
}

// hadOnWayBack returns the digest that c had when it last ran the revision of its way back.
func (c *cluster) hadOnWayBack() string {
	if back := c.wayBack(); back.revision != "" && back.revision == c.passed.revision {
		return c.Passed.Digest
	}
	return c.Good
}

// lastGood returns the digest that c would go back to, or "".
func (c *cluster) lastGood() string {
	back, had := c.wayBack(), c.hadOnWayBack()
	switch {
	case back.digest == c.want.digest && had != "" && had != c.want.digest:
		return "" // The render function has changed, and the old one is gone.
	case c.Digest == had:
		return had
	}
	return back.digest
}

// admitStranded keeps r from saying that a revision is rolled back while a cluster has to stay on
// it, because the template or the function that gave its earlier objects is gone.
func (s *scope) admitStranded(r *rollout.Result, clusters []cluster) {
	if r.Rollback == nil {
		return
	}
	var stranded []string
	for i := range clusters {
		if c := &clusters[i]; c.isServed() && c.Digest == c.want.digest && !c.isOnMissed() && c.lastGood() == "" {
			stranded = append(stranded, c.name)
		}
	}
	if len(stranded) == 0 {
		return
	}
	who := clip(stranded[0])
	if len(stranded) > 1 {
		who += fmt.Sprintf(" and %d more", len(stranded)-1)
	}
	reason, cause := rollout.ReasonBreached, fmt.Sprintf("has failed (%.2000s)", r.Rollback.Message)
	if r.Rollback.Aborted {
		reason, cause = rollout.ReasonAborted, "was aborted"
	}
	reword(r, rollout.ReasonRolledBack, reason,
		fmt.Sprintf("revision %s %s, and stays on %s, with no good revision to go back to: put a good one in the spec", s.revision, cause, who))
}

// nextGood returns c's Good and Behind once the present revision is the last good one. A lost
// cluster that has yet to pass that revision keeps the way back that it has.
func (c *cluster) nextGood() (digest, behind string) {
	if !c.lost || c.want.digest == "" || c.hasPassed && c.Digest == c.want.digest {
		return c.Digest, ""
	}
	if good := c.lastGood(); c.isServed() && good != "" && good != c.want.digest {
		return good, c.wayBack().revision
	}
	return c.want.digest, "" // which it may have yet to be given
}

// isCatchingUp reports whether c is to run a last good revision that it has yet to pass.
func (s *scope) isCatchingUp(c *cluster, last record) bool {
	return c.Behind != "" && s.revision == last.Good && last.Rollback == nil
}
