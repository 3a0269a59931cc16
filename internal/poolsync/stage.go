package poolsync

import (
	"fmt"
	"slices"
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

// staging is what a rollout lets each pool do.
type staging struct {
	turns  []turn          // one for each target
	result *rollout.Result // nil without a strategy
}

type turn struct {
	// held says that the pool stays on the revision that it has.
	held bool
	// earlier is what a new pool counts as having: see [partialStamp].
	earlier *wanted
	finding finding
}

func (s staging) holdsAny() bool {
	return slices.ContainsFunc(s.turns, func(t turn) bool { return t.held })
}

// stage holds back the pools whose turn has not come.
func (s *spec) stage(inv *inventory, targets []target, now time.Time) (staging, error) {
	turns := make([]turn, len(targets))
	if s.Rollout == nil {
		return staging{turns: turns}, nil
	}
	seen := rollout.Observed{Groups: s.group(), Statuses: make([]rollout.Status, len(targets)), Now: now}
	all := newDigest.text(s.Template.Kind.GroupVersionKind.Kind)
	for i := range targets {
		t := &targets[i]
		all = all.text(t.revision)
		if t.serving() == nil && len(t.records) == 0 && !t.invalid {
			turns[i].earlier = inv.renderEarlier(t.Pool, "")
		}
		seen.Statuses[i] = s.rolloutStatus(t, turns[i].earlier, now)
		turns[i].held = seen.Statuses[i].Revision != seen.Statuses[i].WantRevision
	}
	seen.Revision = fmt.Sprintf("%016x", uint64(all))
	result, err := rollout.Decide(s.Rollout.Strategy, seen)
	for _, started := range result.Start {
		turns[s.index[started.Name]].held = false
	}
	for _, late := range result.TimedOut {
		if i := s.index[late.Name]; targets[i].current == nil || targets[i].current.health.FailureReason == "" {
			turns[i].finding = stalled(pool.ReasonTimedOut, "it passed the progress deadline of the rollout")
		}
	}
	return staging{turns, &result}, err
}

// group puts each pool into the first group that picks it.
func (s *spec) group() []rollout.Group {
	given := s.Rollout.Groups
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
	for _, p := range s.pools {
		at, found := named[p.Name]
		if !found {
			at = len(given)
		}
		for _, i := range selecting {
			if i < at && s.groups[i].Matches(labels.Set(p.Labels)) {
				at = i
			}
		}
		groups[at].Targets = append(groups[at].Targets, p.Name)
	}
	return groups
}

// rolloutStatus describes a pool to the rollout.
func (s *spec) rolloutStatus(t *target, earlier *wanted, now time.Time) rollout.Status {
	status := rollout.Status{Name: t.Name, State: rollout.Progressing, Revision: t.revision, WantRevision: t.revision}
	m, kind := t.serving(), s.Template.Kind.GroupVersionKind.Kind
	switch {
	case t.finding.state == pool.Failed:
		// A canary that cannot take the revision has not passed it.
		status.State, status.Revision, status.WantRevision = rollout.Failed, "failed", "failed"
		return status
	case m != nil:
		progress := t.progressOf(m, now)
		status.State, status.Since, status.Revision, kind = progress.state, progress.since, m.revision(), m.kind.GroupVersionKind.Kind
		// A broken pool gets the next revision ahead of the canaries. One that has
		// been well on this one and still serves may only be scaling.
		if status.Revision != t.revision && progress.proven && m.health.AvailableReplicas > 0 {
			status.State = rollout.Succeeded
		}
	case s.decode(t.recordOf(nil)) != nil:
		r := t.recordOf(nil)
		if status.Revision, kind = r.revision, r.kind; r.revision != t.revision {
			status.State = rollout.Succeeded // gone is not broken: it keeps its place in line
		} else if r.unfinished() {
			status.State, status.Since = r.state, r.since
		}
	case earlier != nil:
		status.Revision, kind = earlier.revision, earlier.kind.GroupVersionKind.Kind
		if status.Revision != t.revision {
			status.State = rollout.Succeeded
		}
	}
	if kind != s.Template.Kind.GroupVersionKind.Kind {
		status.Revision = kind
	}
	return status
}

// progressOf returns how the pool fares on m's revision, and since when.
func (p *poolMembers) progressOf(m *member, now time.Time) progress {
	var last progress
	if r := p.recordOf(m); r != nil {
		last = r.progress
	}
	next := progress{state: rollout.Progressing, since: now, proven: last.proven}
	switch {
	// A success stands while the pool serves, or an autoscaler could keep a soak
	// from ever ending.
	case m.health.RolledOut, last.state == rollout.Succeeded && m.health.Available:
		next.state, next.proven = rollout.Succeeded, true
	// A failure stands until a success. Scaling wipes it from a workload's status,
	// and the rollout must not slip through that gap.
	case m.health.FailureReason != "", last.state == rollout.Failed:
		next.state = rollout.Failed
	}
	// One deadline covers both ways of not having succeeded.
	if !last.since.IsZero() && (last.state == rollout.Succeeded) == (next.state == rollout.Succeeded) {
		next.since = last.since
	}
	return next
}
