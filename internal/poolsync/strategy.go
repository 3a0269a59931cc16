package poolsync

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/internal/canary"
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

// strategy returns the spec's, with the defaults that pools have.
func (s *spec) strategy(seen *rollout.Observed) rollout.Strategy {
	strategy := s.Rollout.Strategy
	// A mandatory group with no pool holds the update back.
	withLostStage := func(mandatory []rollout.GroupKey) []rollout.GroupKey {
		if key, found := s.lostStage(seen.Groups); found && !rollout.Matcher(mandatory...)(key) {
			return append(slices.Clip(mandatory), key)
		}
		return mandatory
	}
	switch strategy.Type {
	case rollout.Progressive:
		settings := ptr.Deref(strategy.Progressive, rollout.ProgressiveSettings{})
		if meansAll(settings.MaxConcurrency) {
			settings.MaxConcurrency = ptr.To(intstr.FromInt32(1))
		}
		settings.MandatoryDecisionGroups = withLostStage(settings.MandatoryDecisionGroups)
		strategy.Progressive = &settings
	case rollout.ProgressivePerGroup:
		if len(s.Rollout.Groups) == 0 {
			return oneAtATime(strategy)
		}
		// With no mandatory group the first is the canary. It is made mandatory only
		// when it can prove nothing, since it would then tolerate no failure.
		settings, canary := ptr.Deref(strategy.ProgressivePerGroup, rollout.PerGroupSettings{}), seen.Groups[0]
		if len(settings.MandatoryDecisionGroups) == 0 && !s.canProve(canary, seen) {
			settings.MandatoryDecisionGroups = []rollout.GroupKey{canary.Key}
		}
		settings.MandatoryDecisionGroups = withLostStage(settings.MandatoryDecisionGroups)
		strategy.ProgressivePerGroup = &settings
	}
	return strategy
}

func (s *spec) canProve(group rollout.Group, seen *rollout.Observed) bool {
	return slices.ContainsFunc(group.Targets, func(name string) bool {
		status := &seen.Statuses[s.index[name]]
		return !status.Vacant && !status.Pinned && status.State != rollout.Skip
	})
}

// withoutMissingCanaries returns a copy of strategy without the mandatory groups that can prove nothing,
// and whether there are any. One with a closed gate stays, since it holds the groups that it is put before.
func (s *spec) withoutMissingCanaries(strategy rollout.Strategy, seen *rollout.Observed) (_ rollout.Strategy, found bool) {
	var health *rollout.Health
	switch strategy = *strategy.DeepCopy(); strategy.Type {
	case rollout.Progressive:
		health = &strategy.Progressive.Health
	case rollout.ProgressivePerGroup:
		health = &strategy.ProgressivePerGroup.Health
	default:
		return strategy, false
	}
	counts := func(g rollout.Group) bool {
		return s.canProve(g, seen) || slices.ContainsFunc(strategy.Gates, func(gate rollout.Gate) bool {
			return gate.GroupName == g.Key.GroupName && gate.ApprovedRevision != seen.Revision
		})
	}
	given := len(health.MandatoryDecisionGroups)
	health.MandatoryDecisionGroups = slices.DeleteFunc(health.MandatoryDecisionGroups, func(key rollout.GroupKey) bool {
		matches := rollout.Matcher(key)
		return !slices.ContainsFunc(seen.Groups, func(g rollout.Group) bool { return matches(g.Key) && counts(g) })
	})
	return strategy, len(health.MandatoryDecisionGroups) < given
}

// heldBehindCanary keeps pools that failed on another revision from starting before the first group has passed.
func (s *spec) heldBehindCanary(strategy rollout.Strategy, seen rollout.Observed) rollout.Observed {
	if strategy.Type != rollout.ProgressivePerGroup || len(strategy.ProgressivePerGroup.MandatoryDecisionGroups) > 0 {
		return seen
	}
	return canary.HoldBehind(func() rollout.Group { return seen.Groups[0] }, strategy, seen, func(state rollout.State) bool { return state != rollout.Succeeded })
}

// passedAnEmptyGate reports whether a closed gate has no pool to hold. One that joins its
// group must not start on the template that was never approved.
func (s *spec) passedAnEmptyGate(seen *rollout.Observed) bool {
	return slices.ContainsFunc(s.Rollout.Gates, func(gate rollout.Gate) bool {
		return gate.ApprovedRevision != seen.Revision &&
			!slices.ContainsFunc(seen.Groups, func(g rollout.Group) bool { return g.Key.GroupName == gate.GroupName && len(g.Targets) > 0 })
	})
}

// health returns the settings that the strategy's type reads.
func (s *spec) health() rollout.Health {
	switch r := s.Rollout; {
	case r == nil:
	case r.Type == rollout.All && r.All != nil:
		return rollout.Health{ProgressDeadline: r.All.ProgressDeadline}
	case r.Type == rollout.Progressive && r.Progressive != nil:
		return r.Progressive.Health
	case r.Type == rollout.ProgressivePerGroup && r.ProgressivePerGroup != nil:
		return r.ProgressivePerGroup.Health
	}
	return rollout.Health{}
}

func (s *spec) soak() (soak time.Duration) {
	if text := s.health().MinSuccessTime; text != "" {
		soak, _ = time.ParseDuration(text) // it is valid
	}
	return soak
}

// soaks reports whether the strategy has a minSuccessTime.
func (s *spec) soaks() bool {
	r := s.Rollout
	return r.All != nil && r.All.MinSuccessTime != "" || r.Progressive != nil && r.Progressive.MinSuccessTime != "" ||
		r.ProgressivePerGroup != nil && r.ProgressivePerGroup.MinSuccessTime != ""
}

// oneAtATime stands in for ProgressivePerGroup with no groups, under which all
// pools would form one group and be updated at once. A maxConcurrency lets more go together.
func oneAtATime(strategy rollout.Strategy) rollout.Strategy {
	settings := ptr.Deref(strategy.ProgressivePerGroup, rollout.PerGroupSettings{})
	health, concurrency := settings.Health, settings.MaxConcurrency
	if meansAll(concurrency) {
		concurrency = ptr.To(intstr.FromInt32(1))
	}
	// A mandatory group starts whole. Of being one, this keeps that it tolerates no failure.
	given := health.MandatoryDecisionGroups
	health.MandatoryDecisionGroups = slices.DeleteFunc(slices.Clone(given), func(key rollout.GroupKey) bool { return key == rollout.GroupKey{} })
	if len(health.MandatoryDecisionGroups) < len(given) {
		health.MaxFailures = nil
	}
	strategy.Type, strategy.ProgressivePerGroup = rollout.Progressive, nil
	strategy.Progressive = &rollout.ProgressiveSettings{Health: health, MaxConcurrency: concurrency}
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
