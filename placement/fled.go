package placement

import (
	"slices"
	"strings"
	"time"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/rollout"
)

// A revision may finish its rollout and fail later. It is still the last good one, but no way back
// for a cluster that was failing on it: a rollback would undo the revert or the fix that has mended that.

func (c *cluster) hasFled(digest string) bool {
	return digest != "" && strings.Contains(c.Fled, digest)
}

// isDown reports whether c is failing on what had served, and for more than a restart.
func (s *scope) isDown(c *cluster) bool {
	return c.Ailing || isUnwell(c.State) && c.hasServed() && !c.Since.IsZero() && !s.now.Before(c.outageAt())
}

// downAt returns when time alone makes c down on its last good revision while another is wanted, or the zero time.
func (c *cluster) downAt() time.Time {
	if c.Digest != c.Good || c.Digest == c.want.digest || !isUnwell(c.State) || !c.hasServed() || c.Since.IsZero() {
		return time.Time{}
	}
	return c.outageAt()
}

// fledBy returns c's Fled for when it is given another revision.
func (s *scope) fledBy(c *cluster, live []reconcilekit.Object) string {
	var fled []string
	for _, digest := range [...]string{c.Good, c.Passed.Digest} {
		if digest != c.Digest && c.hasFled(digest) || digest == c.Digest && s.isDown(c) && c.hasAnswered(live) {
			fled = append(fled, digest)
		}
	}
	return strings.Join(fled, " ")
}

// withFled returns list with c.Fled on the objects, where it outlasts the record. It changes only
// with their digest, so it costs no write of its own. A Job does without, as a change would run it again.
func (c *cluster) withFled(list []children.Child) []children.Child {
	if c.Fled == "" {
		return list
	}
	list = slices.Clone(list)
	for i := range list {
		if one := &list[i]; !one.CreateOnce && !isJob(*one) {
			one.Object = placed(one.Object, c.name)
			child.Annotate(one.Object, fledKey, c.Fled)
		}
	}
	return list
}

// fledOn returns the Fled that the objects of a digest repeat.
func fledOn(live []reconcilekit.Object, digest string) (fled string) {
	for _, obj := range live {
		if notes := obj.GetAnnotations(); notes[digestKey] == digest {
			fled = max(fled, notes[fledKey])
		}
	}
	return fled
}

// staysAway reports whether a rollback leaves c on what it runs. It goes back if that has proved
// no better, since it may have been down by itself.
func (s *scope) staysAway(c *cluster) bool {
	isNoBetter := c.State == rollout.Failed && !c.hasServed() || s.isOverdue(c) || c.Judgement.Verdict == rollout.Fail
	return (c.hasFled(c.hadOnWayBack()) || c.isSpared) && !isNoBetter && !s.Strategy.Abort
}
