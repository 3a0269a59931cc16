package poolsync

import (
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/rollout"
)

var rolloutPath = field.NewPath("spec", "rolloutStrategy")

func (s *spec) checkRollout() error {
	if s.Rollout == nil {
		return nil
	}
	if err := Invalid(s.Rollout.Validate(rolloutPath)...); err != nil {
		return err
	}
	if err := CheckCount(rolloutPath.Child("groups"), len(s.Rollout.Groups)); err != nil {
		return err
	}
	for i, group := range s.Rollout.Groups {
		selector, err := ParseSelector(group.Selector, rolloutPath.Child("groups").Index(i).Child("selector"))
		if err != nil {
			return err
		}
		s.groups = append(s.groups, selector)
	}
	return nil
}

// stage holds back the pools whose turn has not come.
func (p *planner) stage() error {
	if p.Rollout == nil {
		return nil
	}
	seen := rollout.Observed{Groups: p.group(), Statuses: make([]rollout.Status, len(p.slots)), Now: p.seen.Now}
	p.earlier = sync.OnceValue(p.earlierSpec)
	all := newDigest.text(p.Template.Kind.GroupVersionKind.Kind)
	for i := range p.slots {
		s := &p.slots[i]
		all = all.text(s.revision)
		if s.serving() == nil && len(s.records) == 0 && !s.invalid {
			s.earlier = p.renderEarlier(s)
		}
		seen.Statuses[i] = p.statusOf(s)
		s.held = seen.Statuses[i].Revision != seen.Statuses[i].WantRevision
	}
	seen.Revision = fmt.Sprintf("%016x", uint64(all))
	result, err := rollout.Decide(p.Rollout.Strategy, seen)
	if err != nil {
		return err
	}
	for _, target := range result.Start {
		p.byName[target.Name].held = false
	}
	for _, target := range result.TimedOut {
		if s := p.byName[target.Name]; s.current == nil || s.current.health.FailureReason == "" {
			s.mark(pool.Failed, pool.ReasonTimedOut, "it passed the progress deadline of the rollout")
		}
	}
	p.rollout = &result
	p.plan.Waits = append(p.plan.Waits, result.Waits...)
	p.plan.RecheckAfter(result.RequeueAfter)
	return nil
}

// group puts each pool into the first group that picks it.
func (p *planner) group() []rollout.Group {
	given := p.Rollout.Groups
	groups, named := make([]rollout.Group, len(given)+1), map[string]int{}
	var selecting []int
	for i := range groups {
		groups[i].Key.GroupIndex = int32(i)
	}
	for i, g := range given {
		groups[i].Key.GroupName = g.Name
		for _, name := range g.Pools {
			if _, earlier := named[name]; !earlier {
				named[name] = i
			}
		}
		if g.Selector != nil {
			selecting = append(selecting, i)
		}
	}
	for _, member := range p.pools {
		at, found := named[member.Name]
		if !found {
			at = len(given)
		}
		for _, i := range selecting {
			if i < at && p.groups[i].Matches(labels.Set(member.Labels)) {
				at = i
			}
		}
		groups[at].Targets = append(groups[at].Targets, member.Name)
	}
	return groups
}

// statusOf describes a pool to the rollout.
func (p *planner) statusOf(s *slot) rollout.Status {
	status := rollout.Status{Name: s.Name, State: rollout.Progressing, Revision: s.revision, WantRevision: s.revision}
	c, kind := s.serving(), p.Template.Kind.GroupVersionKind.Kind
	switch {
	case s.state == pool.Failed:
		// A canary that cannot take the revision has not passed it.
		status.State, status.Revision, status.WantRevision = rollout.Failed, "failed", "failed"
		return status
	case c != nil:
		progress := s.progressOf(c, p.seen.Now)
		status.State, status.Since, status.Revision, kind = progress.state, progress.since, c.revision(), c.kind.GroupVersionKind.Kind
		// A broken pool gets the next revision ahead of the canaries. One that has
		// been well on this one and still serves may only be scaling.
		if status.Revision != s.revision && progress.proven && c.health.AvailableReplicas > 0 {
			status.State = rollout.Succeeded
		}
	case p.decode(s.recordOf(nil)) != nil:
		r := s.recordOf(nil)
		if status.Revision, kind = r.revision, r.kind; r.revision != s.revision {
			status.State = rollout.Succeeded // gone is not broken: it keeps its place in line
		} else if r.unfinished() {
			status.State, status.Since = r.state, r.since
		}
	case s.earlier != nil:
		status.Revision, kind = s.earlier.revision, s.earlier.kind.GroupVersionKind.Kind
		if status.Revision != s.revision {
			status.State = rollout.Succeeded
		}
	}
	if kind != p.Template.Kind.GroupVersionKind.Kind {
		status.Revision = kind
	}
	return status
}

// progressOf returns how the pool fares on c's revision, and since when.
func (s *slot) progressOf(c *child, now time.Time) progress {
	var last progress
	if r := s.recordOf(c); r != nil {
		last = r.progress
	}
	next := progress{state: rollout.Progressing, since: now, proven: last.proven}
	switch {
	// A success stands while the pool serves, or an autoscaler could keep a soak
	// from ever ending.
	case c.health.RolledOut, last.state == rollout.Succeeded && c.health.Available:
		next.state, next.proven = rollout.Succeeded, true
	// A failure stands until a success. Scaling wipes it from a workload's status,
	// and the rollout must not slip through that gap.
	case c.health.FailureReason != "", last.state == rollout.Failed:
		next.state = rollout.Failed
	}
	// One deadline covers both ways of not having succeeded.
	if !last.since.IsZero() && (last.state == rollout.Succeeded) == (next.state == rollout.Succeeded) {
		next.since = last.since
	}
	return next
}
