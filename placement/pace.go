package placement

import (
	"fmt"
	"slices"
	"time"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/rollout"
)

// Going back restarts pods, and the old revision may no longer work. So clusters that serve go back
// one at a time until one of them is healthy again, and then within the strategy's concurrency.

// origin is how a cluster stood when the present rollback sent it back.
type origin string

const (
	fromServing origin = "serving"
	fromDown    origin = "down"
)

func (c *cluster) serves() bool {
	return c.State == rollout.Succeeded && c.Judgement.Verdict != rollout.Fail
}

// origin is "" for a cluster whose return would say nothing about the old revision.
func (c *cluster) origin() origin {
	switch {
	case c.serves():
		return fromServing
	case c.Ailing, c.lost:
		return ""
	}
	return fromDown
}

// returnEnd returns when c, which has gone back and is not healthy, is waited for no more, or the zero time.
func (s *scope) returnEnd(c *cluster) time.Time {
	if c.Returned == "" || c.State == rollout.Succeeded || c.State == rollout.Failed && !c.Denied.IsZero() || c.Since.IsZero() {
		return time.Time{}
	}
	return c.Since.Add(s.probation())
}

// isGiven reports whether any of c's objects has been written since it got its revision.
func (c *cluster) isGiven(live []reconcilekit.Object) bool {
	return slices.ContainsFunc(live, func(obj reconcilekit.Object) bool { return obj.GetAnnotations()[digestKey] == c.Digest })
}

// hasAnswered reports whether c has taken up what it was given, so that its health is about that.
func (c *cluster) hasAnswered(live []reconcilekit.Object) bool {
	return c.Denied.IsZero() && c.isGiven(live) && !slices.ContainsFunc(live, isUntried)
}

// hasServed reports whether c has been healthy on what it runs.
func (c *cluster) hasServed() bool { return c.Ran == "" && c.Replaces == "" && !c.Joining && !c.Ailing }

// isOverdue reports whether c has not been healthy for a whole deadline.
func (s *scope) isOverdue(c *cluster) bool {
	return isUnwell(c.State) && !c.Since.IsZero() && s.now.Sub(c.Since) >= s.probation()
}

// mayServe reports whether c has served, and nothing says how it does now. A restore brings works back without their status.
func (s *scope) mayServe(c *cluster, live []reconcilekit.Object) bool {
	isSilent := c.State == rollout.Unreachable || c.State == rollout.Progressing && !s.isOverdue(c)
	return isSilent && c.hasServed() && c.Judgement.Verdict != rollout.Fail && slices.ContainsFunc(live, isUntried)
}

// returns is how the clusters that have gone back are doing.
type returns struct {
	// inFlight are the groups of those that are waited for.
	inFlight []GroupKey
	// broken served until they went back, and have failed since.
	broken  []string
	healthy int
	// isProven says that one which served is healthy again.
	isProven bool
}

func (s *scope) returnsOf(clusters []cluster, groupOf map[string]GroupKey, live map[string][]reconcilekit.Object) (so returns) {
	for i := range clusters {
		c := &clusters[i]
		if c.Returned == "" || c.want.digest == "" && c.want.err == nil { // or it has left
			continue
		}
		isAwaited := c.Since.IsZero() || s.now.Before(s.returnEnd(c))
		switch hasFailed := c.State == rollout.Failed || c.State == rollout.Progressing && !isAwaited; {
		case c.State == rollout.Succeeded:
			so.healthy, so.isProven = so.healthy+1, so.isProven || c.Returned == fromServing
		case c.Returned == fromServing && hasFailed && c.hasAnswered(live[c.name]):
			if so.broken = append(so.broken, c.name); isAwaited {
				so.inFlight = append(so.inFlight, groupOf[c.name])
			}
		case isAwaited:
			so.inFlight = append(so.inFlight, groupOf[c.name])
		}
	}
	return so
}

// lineUp returns those of due that go back at once, which it adds to so, and those that take turns.
func (s *scope) lineUp(due []rollout.Target, so *returns, byName map[string]*cluster, live map[string][]reconcilekit.Object) (now, line []rollout.Target) {
	for _, target := range due {
		switch c := byName[target.Name]; {
		case s.mayServe(c, live[c.name]):
		case !c.serves():
			if now = append(now, target); c.origin() != "" {
				so.inFlight = append(so.inFlight, target.Group)
			}
		case !c.lost: // or all that are lost would restart together when they are back
			line = append(line, target)
		}
	}
	return now, line
}

// paceRollback leaves in r.Revert the clusters that go back now. It reports whether one that could is left waiting.
func (s *scope) paceRollback(r *rollout.Result, clusters []cluster, byName map[string]*cluster, m membership, live map[string][]reconcilekit.Object) bool {
	if len(r.Revert) == 0 {
		return false
	}
	groups, due := m.groups(), len(r.Revert)
	so := s.returnsOf(clusters, groups.ClusterToGroupKey(), live)
	now, line := s.lineUp(r.Revert, &so, byName, live)
	turns, isStopped := s.admit(line, so, groups)
	r.Revert = append(now, line[:turns]...)
	if held := due - len(r.Revert); held > 0 {
		message := fmt.Sprintf("%d of the clusters still serve, and go back in turn", held)
		if turns == len(line) { // the rest are lost
			message += " once they can be reached"
		} else if isStopped {
			message = fmt.Sprintf("%d of the clusters stay, since the earlier revision may no longer work: %s served until it went back, and has failed", held, clip(so.broken[0]))
		}
		r.Progress.Progressing, r.Progress.Succeeded = r.Progress.Progressing-int32(held), r.Progress.Succeeded+int32(held)
		r.Waits[0].Message += "; " + message
		r.Message = r.Waits[0].Message
	}
	return turns < len(line)
}

// admit returns how many from the head of the line go back now, and whether failures hold the rest.
func (s *scope) admit(line []rollout.Target, so returns, groups ClusterGroupsMap) (turns int, isStopped bool) {
	if len(line) == 0 {
		return 0, false
	}
	isOther := func(group GroupKey) bool { return group != line[0].Group }
	width, mustWait := len(groups.GetClusters()), false
	if s.Strategy.Type == rollout.ProgressivePerGroup {
		if end := slices.IndexFunc(line, func(t rollout.Target) bool { return isOther(t.Group) }); end >= 0 {
			line = line[:end]
		}
		width, mustWait = max(len(groups[line[0].Group]), len(line)), slices.ContainsFunc(so.inFlight, isOther)
	}
	if width = s.Strategy.Concurrency(width); !so.isProven {
		width = 1
	}
	// One may have failed by itself. Each further one keeps its place.
	if width -= max(len(so.broken)-1, 0); width <= 0 || len(so.broken) > so.healthy {
		return 0, len(so.broken) > 0
	}
	if mustWait {
		return 0, false
	}
	return min(max(width-len(so.inFlight), 0), len(line)), false
}
