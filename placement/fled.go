package placement

import (
	"strings"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/rollout"
)

// A revision may finish its rollout and fail later. It is still the last good one, but no way back
// for a cluster that was failing on it: a rollback would undo the revert or the fix that has mended that.

func (c *cluster) hasFled(digest string) bool {
	return digest != "" && strings.Contains(c.Fled, digest)
}

// fledBy returns c's Fled for when it is given another revision.
func (s *scope) fledBy(c *cluster, live []reconcilekit.Object) string {
	hasFallen := isUnwell(c.State) && c.hasServed() && !c.Since.IsZero() && s.now.Sub(c.Since) >= outage
	var fled []string
	for _, digest := range [...]string{c.Good, c.Passed.Digest} {
		if digest != c.Digest && c.hasFled(digest) || digest == c.Digest && (c.Ailing || hasFallen) && c.hasAnswered(live) {
			fled = append(fled, digest)
		}
	}
	return strings.Join(fled, " ")
}

// staysAway reports whether a rollback leaves c on what it runs. It goes back if that has proved
// no better, since it may have been down by itself.
func (s *scope) staysAway(c *cluster) bool {
	isNoBetter := c.State == rollout.Failed && !c.hasServed() || s.isOverdue(c) || c.Judgement.Verdict == rollout.Fail
	return c.hasFled(c.hadOnWayBack()) && !isNoBetter && !s.Strategy.Abort
}
