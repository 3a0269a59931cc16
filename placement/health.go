package placement

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/rollout"
)

// maxSkew is how far apart two working clocks may be.
const maxSkew = 5 * time.Minute

// defaultProbation is how long a joiner has to become healthy if there is no deadline.
const defaultProbation = 10 * time.Minute

const lostContact = "the hub has lost contact with it"

// health is how a cluster's objects stand: as the worst of them.
type health struct {
	state   rollout.State
	message string
}

// healthOf takes the statuses of [listOf](clusters), and returns one for each cluster.
func healthOf(clusters []cluster, statuses []children.Status) []health {
	found := make([]health, len(clusters))
	for i := range clusters {
		n := min(len(clusters[i].objects), len(statuses))
		found[i], statuses = worstOf(statuses[:n]), statuses[n:]
		if clusters[i].isIncomplete && found[i].state == rollout.Succeeded {
			found[i] = health{rollout.Progressing, incompleteMessage}
		}
	}
	return found
}

func worstOf(statuses []children.Status) health {
	state := rollout.Failed
	i := slices.IndexFunc(statuses, func(s children.Status) bool { return s.Health == children.Failed })
	if i < 0 {
		state, i = rollout.Progressing, slices.IndexFunc(statuses, func(s children.Status) bool { return s.Health != children.Healthy })
	}
	if i < 0 {
		return health{state: rollout.Succeeded}
	}
	return health{state, clip(statuses[i].Kind.Kind + " " + statuses[i].Key.Name + ": " + statuses[i].Message)}
}

// clip keeps 1,000 messages within a status.
func clip(text string) string { return fmt.Sprintf("%.256s", strings.ToValidUTF8(text, "?")) }

// assess returns the clusters, each with the state that it has now.
func (s *scope) assess(clusters []cluster, found []health, live map[string][]reconcilekit.Object, m membership, unreachable sets.Set[string], isJudged bool, downtime time.Duration) []cluster {
	clusters = slices.Clone(clusters)
	now, soak, probation := s.reading(clusters), s.soak(), s.probation()
	for i := range clusters {
		c, next := &clusters[i], found[i]
		if c.lost = c.dropped || unreachable.Has(c.name) && c.hasWorks(); !c.isServed() {
			continue
		}
		if isUnwell(c.State) && !c.Since.IsZero() {
			c.Since = c.Since.Add(min(downtime, max(s.now.Sub(c.Since), 0)))
		}
		hasSoaked := c.State == rollout.Succeeded && !c.Since.IsZero() && s.now.Sub(c.Since) >= soak
		switch {
		// Its agent takes a failure back whenever it tries again.
		case c.State == rollout.Failed && next.state != rollout.Succeeded:
			next = health{rollout.Failed, c.Why}
		case next.state == rollout.Succeeded && (hasSoaked || s.isOnGood(c)) && c.State != rollout.Unreachable:
		// To lose sight of it takes no failure back.
		case next.state == rollout.Progressing && s.isOnTrial(c) && s.hasTimedOut(c.entry):
		case c.lost && next.state != rollout.Failed:
			next = health{rollout.Unreachable, lostContact}
		// One that leaves takes its namespace with it, which is not the revision's failure.
		case m.unsettled[c.name].missing && next.state != rollout.Succeeded:
			next = health{rollout.Unreachable, "it is in no decision"}
		}
		was := c.entry
		c.enter(next, now)
		c.addUpOutage(was)
		c.resumeDeadline(was, soak > 0 && !s.isOnGood(c), hasSoaked)
		c.pauseDeadline(was)
		if end := s.relapseEnd(c); !end.IsZero() && !s.now.Before(end) {
			c.enter(health{rollout.Failed, clip("it has relapsed for ten minutes: " + c.message)}, now)
		}
		c.hasPassed = c.State == rollout.Succeeded && (hasSoaked || soak == 0) && (!isJudged || c.Judgement.Verdict == rollout.Pass)
		if c.Since.IsZero() || c.Since.After(s.now.Add(maxSkew)) {
			c.Since = now
		}
		if j := &c.Judgement; j.SoakFrom.After(s.now.Add(maxSkew)) {
			j.SoakFrom = s.now
		}
		switch isOverdue := c.State == rollout.Progressing && !c.Since.IsZero() && s.now.Sub(c.Since) >= probation; {
		case c.State == rollout.Succeeded:
			c.Joining, c.Ailing, c.Denied, c.Ran = false, false, time.Time{}, ""
		case s.isOnGood(c) && (c.State == rollout.Failed || isOverdue):
			// That its way back could not be written says nothing of how it does there.
			isUnsent := c.Replaces != "" && (!c.Denied.IsZero() || !c.isGiven(live[c.name])) && found[i].state != rollout.Failed
			c.Joining, c.Ailing = false, c.Ailing || !isUnsent
		}
	}
	return clusters
}

// notedAt returns when time alone changes c's entry, or the zero time. The rollout asks to be
// woken only for the clusters that are on the present revision, and not while it is rolled back.
func (s *scope) notedAt(c *cluster, soak, probation time.Duration) time.Time {
	switch {
	case c.Since.IsZero():
	case c.State == rollout.Succeeded && !s.isOnGood(c) && (c.Revision != s.revision || c.Relapsed > 0):
		return c.Since.Add(soak)
	case c.State == rollout.Progressing && (s.isOnGood(c) || c.isOnMissed()), isUnwell(c.State) && (c.Withdrawn || c.Fled != "" || c.isSpared):
		return c.Since.Add(probation)
	}
	return time.Time{}
}

func (s *scope) soak() time.Duration {
	soak, _ := time.ParseDuration(healthSettings(s.Strategy).MinSuccessTime) // it is valid, or absent
	return soak
}

func (s *scope) deadline() (_ time.Duration, isSet bool) {
	text := healthSettings(s.Strategy).ProgressDeadline
	if s.Strategy.Type == rollout.All && s.Strategy.All != nil {
		text = s.Strategy.All.ProgressDeadline
	}
	deadline, err := time.ParseDuration(text)
	return deadline, err == nil
}

// probation is how long a cluster may take over the last good revision before it counts as broken.
func (s *scope) probation() time.Duration {
	if deadline, isSet := s.deadline(); isSet {
		return deadline
	}
	return defaultProbation
}

// isOnProbation reports whether c has yet to show how it does on the last good revision.
// Until then, a failure on a newer one could be its own or the revision's.
func (c *cluster) isOnProbation() bool {
	isProven := c.Digest == c.Good || c.Digest == c.passed.digest // else it has joined on a revision that was on trial
	return c.Joining && isProven && c.State == rollout.Progressing && c.want.digest != "" && c.want.digest != c.Digest
}

// enter begins a soak or a deadline. A deadline runs on from Progressing to Failed.
func (c *cluster) enter(next health, now time.Time) {
	if next.state != c.State && (c.State != rollout.Progressing || next.state != rollout.Failed) {
		c.Since = now
	}
	if c.State, c.message, c.Why = next.state, next.message, ""; c.State == rollout.Failed {
		c.Why = next.message
	}
}

// reading returns now, or the zero time if the record is from well after it. One of the
// two is then wrong, and the next pass's time takes their place: a soak or a deadline
// begins again, and is neither cut short nor out of reach.
func (s *scope) reading(clusters []cluster) time.Time {
	limit := s.now.Add(maxSkew)
	for i := range clusters {
		if clusters[i].Since.After(limit) {
			return time.Time{}
		}
	}
	return s.now
}
