package poolsync

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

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
	// partial says that the present template has yet to prove itself on every pool.
	partial bool
}

type turn struct {
	// held says that the pool stays on the revision that it has.
	held bool
	// earlier is what a new pool starts on: see [partialStamp]. unproven says that
	// there is nothing safe for it to start on, so it gets no workload while held.
	earlier  version
	unproven bool
	// lastGood is what a revert goes back to, unless the rollout is now good everywhere.
	lastGood       version
	goodEverywhere bool
	finding        finding
}

// stage holds back the pools whose turn has not come.
func (s *spec) stage(inv *inventory, targets []target, now time.Time) (staging, error) {
	turns := make([]turn, len(targets))
	if s.Rollout == nil {
		return staging{turns: turns}, nil
	}
	seen := rollout.Observed{Groups: s.group(), Statuses: make([]rollout.Status, len(targets)), Now: now}
	all := newDigest.text(s.Template.Kind.GroupVersionKind.Kind)
	underWay := sync.OnceValue(func() *trial { return s.findTrial(inv, targets) })
	for i := range targets {
		t := &targets[i]
		all = all.text(t.revision)
		if turns[i].lastGood = t.lastGood(); t.serving() == nil && len(t.records) == 0 && !t.invalid {
			turns[i] = s.turnOfNew(&inv.history, underWay(), t)
		}
		seen.Statuses[i] = s.rolloutStatus(t, &turns[i], now)
		turns[i].held = seen.Statuses[i].Revision != seen.Statuses[i].WantRevision
	}
	seen.Revision = fmt.Sprintf("%016x", uint64(all))
	s.markPinned(inv, targets, &seen)
	result, err := rollout.Decide(s.strategy(&seen), seen)
	for _, started := range result.Start {
		turns[s.index[started.Name]].held = false
	}
	for _, late := range result.TimedOut {
		if i := s.index[late.Name]; targets[i].current == nil || targets[i].current.health.FailureReason == "" {
			turns[i].finding = stalled(pool.ReasonTimedOut, "it passed the progress deadline of the rollout")
		}
	}
	for i := range turns {
		if turns[i].goodEverywhere = result.LastGood != ""; turns[i].held && turns[i].unproven {
			turns[i].finding = finding{state: pool.Missing, reason: pool.ReasonHeld, message: "it would start on what the rollout has yet to prove, and waits for its turn"}
		}
	}
	tried := slices.ContainsFunc(seen.Statuses, func(status rollout.Status) bool { return !status.Vacant })
	// A set's first template is all that a new pool could start on.
	partial := (!result.Done || !tried) && (len(inv.templates) > 0 || result.Progress.Pending > 0)
	return staging{turns, &result, partial}, err
}

// strategy returns the spec's, with the defaults that pools have.
func (s *spec) strategy(seen *rollout.Observed) rollout.Strategy {
	strategy := s.Rollout.Strategy
	switch strategy.Type {
	case rollout.Progressive:
		settings := ptr.Deref(strategy.Progressive, rollout.ProgressiveSettings{})
		if meansAll(settings.MaxConcurrency) {
			settings.MaxConcurrency = ptr.To(intstr.FromInt32(1))
		}
		strategy.Progressive = &settings
	case rollout.ProgressivePerGroup:
		if len(s.Rollout.Groups) == 0 {
			return oneAtATime(strategy)
		}
		// With no mandatory group the first is the canary. It is made mandatory only
		// when it can prove nothing, since it would then tolerate no failure.
		settings, canary := ptr.Deref(strategy.ProgressivePerGroup, rollout.PerGroupSettings{}), seen.Groups[0]
		proves := slices.ContainsFunc(canary.Targets, func(name string) bool {
			status := &seen.Statuses[s.index[name]]
			return !status.Vacant && !status.Pinned
		})
		if len(settings.MandatoryDecisionGroups) == 0 && !proves {
			settings.MandatoryDecisionGroups = []rollout.GroupKey{canary.Key}
			strategy.ProgressivePerGroup = &settings
		}
	}
	return strategy
}

// oneAtATime stands in for ProgressivePerGroup with no groups, under which all
// pools would form one group and be updated at once.
func oneAtATime(strategy rollout.Strategy) rollout.Strategy {
	health := ptr.Deref(strategy.ProgressivePerGroup, rollout.PerGroupSettings{}).Health
	// A mandatory group starts whole. Of being one, this keeps that it tolerates no failure.
	given := health.MandatoryDecisionGroups
	health.MandatoryDecisionGroups = slices.DeleteFunc(slices.Clone(given), func(key rollout.GroupKey) bool { return key == rollout.GroupKey{} })
	if len(health.MandatoryDecisionGroups) < len(given) {
		health.MaxFailures = nil
	}
	strategy.Type, strategy.ProgressivePerGroup = rollout.Progressive, nil
	strategy.Progressive = &rollout.ProgressiveSettings{Health: health, MaxConcurrency: ptr.To(intstr.FromInt32(1))}
	return strategy
}

// meansAll reports whether package rollout would take a concurrency for no limit.
func meansAll(concurrency *intstr.IntOrString) bool {
	if concurrency == nil {
		return true
	}
	n, err := strconv.Atoi(strings.TrimSuffix(concurrency.String(), "%"))
	return err == nil && n <= 0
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
func (s *spec) rolloutStatus(t *target, turn *turn, now time.Time) rollout.Status {
	status := rollout.Status{Name: t.Name, State: rollout.Progressing, Revision: t.revision, WantRevision: t.revision}
	m, kind := t.serving(), s.Template.Kind.GroupVersionKind.Kind
	if status.Vacant = ptr.Deref(t.Replicas, 1) == 0; m != nil {
		status.Vacant = !m.triesRevisions()
	}
	if turn.lastGood == (version{kind, t.revision}) {
		status.LastGood = t.revision
	}
	switch {
	case t.finding.state == pool.Failed:
		// A canary that cannot take the revision has not passed it.
		status.State, status.Revision, status.WantRevision = rollout.Failed, "failed", "failed"
		return status
	case m != nil:
		progress := t.progressOf(m, now)
		status.State, status.Since, status.Revision, kind = progress.state, progress.since, m.revision(), m.kind.GroupVersionKind.Kind
		// A failed pool gets the next revision out of turn. One that has succeeded
		// on its revision and still has available pods may only be scaling.
		if status.Revision != t.revision && progress.proven && m.health.AvailableReplicas > 0 {
			status.State = rollout.Succeeded
		}
	case s.decode(t.recordOf(nil)) != nil:
		r := t.recordOf(nil)
		if status.Revision, kind = r.revision, r.kind; r.revision != t.revision {
			status.State = rollout.Succeeded // a deleted workload has not failed, so it is not updated early
		} else if r.unfinished() {
			status.State, status.Since = r.state, t.checkedSince(r.since, now)
		}
	case turn.unproven:
		status.State, status.Revision = rollout.Succeeded, "none"
	case turn.earlier != version{}:
		status.Revision, kind = turn.earlier.revision, turn.earlier.kind
		if status.Revision != t.revision {
			status.State = rollout.Succeeded
		}
	}
	if kind != s.Template.Kind.GroupVersionKind.Kind {
		status.Revision = kind
	}
	return status
}
