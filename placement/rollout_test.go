package placement_test

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/placement"
	"github.com/reconcilekit/reconcilekit/rollout"
)

var perGroup = rollout.Strategy{Type: rollout.ProgressivePerGroup}

func (r *rig) rollout(t *testing.T, strategy rollout.Strategy, statuses ...rollout.Status) rollout.Result {
	require.NoError(t, r.Refresh())
	result, err := r.Rollout(strategy, "v2", statuses)
	require.NoError(t, err)
	return result
}

func TestRolloutWaitsForTheGroupsToBeKnown(t *testing.T) {
	groups := placement.ClusterGroupsMap{{}: sets.New("a")}
	outage := newRig(t, placement.Options{Existing: groups})
	outage.err = errOutage
	require.Error(t, outage.Refresh())

	for reason, tracker := range map[string]*placement.PlacementDecisionClustersTracker{
		"only a failed refresh":   outage.PlacementDecisionClustersTracker,
		"clusters without groups": placement.NewPlacementDecisionClustersTracker(&placement.Placement{}, &store{}, sets.New("a")),
		"nil groups":              placement.NewPlacementDecisionClustersTrackerWithGroups(nil, nil, nil),
	} {
		result, err := tracker.Rollout(perGroup, "v2", []rollout.Status{{Name: "b", State: rollout.Succeeded}})
		assert.ErrorIs(t, err, reconcilekit.ErrNotYet, reason)
		assert.Zero(t, result, reason)
	}

	result, err := placement.NewPlacementDecisionClustersTrackerWithGroups(nil, nil, groups).Rollout(perGroup, "v2", nil)
	require.NoError(t, err)
	assert.Equal(t, []rollout.Target{{Name: "a", State: rollout.ToApply}}, result.Start)
}

func TestRolloutRefusesAnInvalidStrategy(t *testing.T) {
	r := newRig(t, placement.Options{SettleTime: time.Minute})
	r.set(decision(0, "", "a"))
	require.NoError(t, r.Refresh())
	result, err := r.Rollout(rollout.Strategy{}, "v2", nil)
	assert.ErrorContains(t, err, "rolloutStrategy.type")
	assert.Zero(t, result)
}

func TestRolloutDoesNotDependOnTheGettersOrder(t *testing.T) {
	first, second := decision(0, "", "z"), decision(0, "", "a", "z")
	second.Name = "web-0-more"
	r := newRig(t, placement.Options{})
	for _, r.decisions = range [][]*placement.PlacementDecision{{first, second}, {second, first}} {
		assert.Equal(t, []rollout.Target{{Name: "z", State: rollout.ToApply}, {Name: "a", State: rollout.ToApply}}, r.rollout(t, perGroup).Start)
	}
}

func TestAMissingCanaryIsNeitherStartedNorPassedOver(t *testing.T) {
	r := settledRig(t, placement.Options{SettleTime: time.Minute}, decision(0, "canary", "a"), decision(1, "prod", "b"))
	old := rollout.Status{Name: "a", State: rollout.Succeeded, Revision: "v1"}

	r.set(decision(1, "prod", "b"))
	held := r.rollout(t, perGroup, old)
	assert.Empty(t, held.Start)
	assert.Empty(t, held.Removed)
	assert.Equal(t, rollout.Progress{Revision: "v2", Total: 2, Pending: 2}, held.Progress)
	assert.Equal(t, placement.ReasonDecisionsSettling, held.Reason)
	assert.True(t, meta.IsStatusConditionFalse(held.Conditions(1), rollout.ConditionHalted), "it needs no person")

	all := r.rollout(t, rollout.Strategy{Type: rollout.All}, old)
	assert.Equal(t, rollout.Progress{Revision: "v2", Total: 2, Pending: 1, Progressing: 1}, all.Progress)
	assert.Equal(t, rollout.ReasonProgressing, all.Reason, "the other cluster goes ahead")
	require.Equal(t, time.Minute, held.RequeueAfter)

	r.clock.Step(held.RequeueAfter)
	released := r.rollout(t, perGroup, old)
	assert.Equal(t, []string{"a"}, released.Removed)
	assert.Equal(t, []rollout.Target{{Name: "b", Group: placement.GroupKey{GroupName: "prod", GroupIndex: 1}, State: rollout.ToApply}}, released.Start)
	assert.Zero(t, released.RequeueAfter)
}

func TestARestartInMidMoveRemovesNothing(t *testing.T) {
	r := newRig(t, placement.Options{SettleTime: time.Minute})
	strategy := rollout.Strategy{Type: rollout.All, All: &rollout.AllSettings{ProgressDeadline: "45s"}}
	statuses := []rollout.Status{
		{Name: "staying", State: rollout.Progressing, Revision: "v2", Since: r.clock.Now()},
		{Name: "moving", State: rollout.Succeeded, Revision: "v2"},
		{Name: "gone", State: rollout.Succeeded, Revision: "v2"},
	}
	r.set(decision(0, "", "staying"))
	result := r.rollout(t, strategy, statuses...)
	assert.Empty(t, result.Removed)
	assert.Equal(t, 45*time.Second, result.RequeueAfter, "the deadline comes before the release")

	r.clock.Step(50 * time.Second)
	r.set(decision(0, "", "staying", "moving"))
	result = r.rollout(t, strategy, statuses...)
	assert.Empty(t, result.Removed)

	r.clock.Step(result.RequeueAfter)
	assert.Equal(t, []string{"gone"}, r.rollout(t, strategy, statuses...).Removed)
}

var canaryFirst = rollout.Strategy{Type: rollout.ProgressivePerGroup, ProgressivePerGroup: &rollout.PerGroupSettings{Health: rollout.Health{
	MandatoryDecisionGroups: []rollout.GroupKey{{GroupName: "canary"}},
}}}

func on(revision string, state rollout.State, clusters ...string) (statuses []rollout.Status) {
	for _, name := range clusters {
		statuses = append(statuses, rollout.Status{Name: name, Revision: revision, State: state})
	}
	return statuses
}

func starts(r rollout.Result) string {
	var names []string
	for _, target := range r.Start {
		names = append(names, target.Name)
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

func TestAClusterWhoseGroupIsInDoubtWaits(t *testing.T) {
	type decisions = []*placement.PlacementDecision
	before := decisions{decision(0, "canary", "a"), decision(1, "prod", "b"), decision(2, "edge", "c")}
	for _, c := range []struct {
		reason     string
		restart    bool
		strategy   rollout.Strategy
		after      decisions
		now, later string
	}{
		{"it is under the labels of a canary that left", false, canaryFirst, decisions{decision(0, "canary", "b"), before[1], before[2]}, "", "b"},
		{"it is new, and took the canary's place", false, canaryFirst, decisions{decision(0, "canary", "n"), before[1], before[2]}, "", "n"},
		{"it joined a mandatory group after its own", false, canaryFirst, append(before[:3:3], decision(3, "canary", "b")), "a", "a"},
		{"it joined the canary, which goes ahead", false, canaryFirst, decisions{decision(0, "canary", "a", "b"), before[2]}, "a", "a b"},
		{"a new tracker finds the canary gone", true, canaryFirst, decisions{decision(0, "canary", "b"), before[2]}, "", "b"},
		{"or the first group, if none is mandatory", true, perGroup, decisions{decision(0, "canary", "b"), before[2]}, "", "b"},
		{"a new tracker finds it in two groups", true, canaryFirst, decisions{decision(0, "canary", "a", "b"), before[1], before[2]}, "a", "a b"},
		{"a plain addition does not wait", false, canaryFirst, decisions{decision(0, "canary", "a", "n"), before[1], before[2]}, "a n", "a n"},
		{"nor does a move if groups do not matter", false, rollout.Strategy{Type: rollout.All}, decisions{decision(0, "", "a", "b", "c")}, "a b c", "a b c"},
	} {
		t.Run(c.reason, func(t *testing.T) {
			r, statuses := newRig(t, placement.Options{}), on("v1", rollout.Succeeded, "a", "b", "c")
			if !c.restart {
				r = settledRig(t, placement.Options{}, before...)
			}
			r.set(c.after...)
			got := r.rollout(t, c.strategy, statuses...)
			assert.Equal(t, c.now, starts(got))
			assert.Equal(t, c.now == "", got.Reason == placement.ReasonDecisionsSettling, got.Message)
			r.clock.Step(got.RequeueAfter)
			assert.Equal(t, c.later, starts(r.rollout(t, c.strategy, statuses...)))
		})
	}
}

func TestAFailedCanaryThatIsRelabelledStillStopsTheRollout(t *testing.T) {
	r := settledRig(t, placement.Options{}, decision(0, "canary", "a", "b"), decision(1, "prod", "c"))
	r.set(decision(0, "canary", "a"), decision(1, "prod", "b", "c"))
	got := r.rollout(t, canaryFirst, slices.Concat(on("v2", rollout.Succeeded, "a"), on("v2", rollout.Failed, "b"))...)
	assert.Empty(t, got.Start)
	assert.Contains(t, got.Message, "failed in group 0 (canary)")
}

func TestClustersGivenWithoutGroupsHaveNotMoved(t *testing.T) {
	r := newRig(t, placement.Options{Existing: placement.ClusterGroupsMap{{}: sets.New("a", "b")}})
	r.set(decision(0, "canary", "a"), decision(1, "prod", "b"))
	assert.Equal(t, "a", starts(r.rollout(t, canaryFirst)))
}

// The scheduler names decisions by position, drops a group that is empty, and
// writes labels after all the statuses. The canary has failed, and then leaves.
func TestNoRewriteLetsProductionPassForTheCanary(t *testing.T) {
	for seed := range uint64(300) {
		rng := rand.New(rand.NewPCG(seed, 0))
		stored := []*placement.PlacementDecision{decision(0, "canary", "a"), decision(1, "eu", "b", "c"), decision(2, "us", "d")}
		wanted := []*placement.PlacementDecision{decision(0, "eu", "b", "c", "new"), decision(1, "us", "d")}
		statuses := slices.Concat(on("v2", rollout.Failed, "a"), on("v1", rollout.Succeeded, "b", "c"), on("v1", rollout.Failed, "d"))
		r := settledRig(t, placement.Options{}, stored...)
		look := func() {
			if rng.IntN(4) == 0 {
				r = newRig(t, placement.Options{})
			}
			r.set(stored...)
			r.clock.Step(time.Duration(rng.IntN(20)) * time.Second)
			require.Empty(t, r.rollout(t, canaryFirst, statuses...).Start, "seed %d", seed)
		}
		for _, i := range rng.Perm(2) {
			stored[i].Status = wanted[i].Status
			look()
		}
		stored[2] = nil
		look()
		for _, i := range rng.Perm(2) {
			stored[i].Labels = maps.Clone(wanted[i].Labels)
			look()
		}
		r.clock.Step(r.RequeueAfter())
		got := r.rollout(t, canaryFirst, statuses...)
		require.Empty(t, got.Start, "seed %d", seed)
		require.Contains(t, got.Message, "a (has left)", "seed %d", seed)
		require.Equal(t, rollout.ReasonNoCanary, got.Waits[1].Reason, "seed %d", seed)
	}
}

func TestATrackerStaysHaltedWhenTheFailedCanaryIsDropped(t *testing.T) {
	failed, old := on("v2", rollout.Failed, "a"), on("v1", rollout.Succeeded, "b", "c")
	for reason, c := range map[string]struct {
		restarts bool
		statuses []rollout.Status
	}{
		"its status stays":                   {false, slices.Concat(failed, old)},
		"the operator restarts":              {true, slices.Concat(failed, old)},
		"its status goes with its namespace": {false, old},
	} {
		for _, strategy := range []rollout.Strategy{perGroup, {Type: rollout.Progressive}} {
			t.Run(reason+"/"+string(strategy.Type), func(t *testing.T) {
				r := settledRig(t, placement.Options{}, decision(0, "canary", "a"), decision(1, "prod", "b", "c"))
				require.True(t, r.rollout(t, strategy, slices.Concat(failed, old)...).Breached)
				if c.restarts {
					r = newRig(t, placement.Options{})
				}
				r.set(decision(0, "prod", "b", "c"))
				for range 3 {
					got := r.rollout(t, strategy, c.statuses...)
					assert.Empty(t, got.Start)
					assert.Empty(t, got.Removed)
					assert.Contains(t, got.Message, "0 tolerated: a")
					r.clock.Step(time.Minute)
				}

				fixed, err := r.Rollout(strategy, "v3", slices.Concat(failed, old))
				require.NoError(t, err)
				assert.Equal(t, "b c", starts(fixed))
				assert.Equal(t, []string{"a"}, fixed.Removed)
			})
		}
	}
}

func TestARevertOverClusters(t *testing.T) {
	gated := canaryFirst
	gated.Gates = []rollout.Gate{{GroupName: "prod", ApprovedRevision: "v2"}}
	groups := []*placement.PlacementDecision{decision(0, "canary", "a"), decision(1, "prod", "b")}
	bad := slices.Concat(on("v2", rollout.Succeeded, "a"), on("v2", rollout.Failed, "b"))
	r := settledRig(t, placement.Options{}, groups...)
	decide := func(revision string, statuses []rollout.Status) rollout.Result {
		result, err := r.Rollout(gated, revision, statuses)
		require.NoError(t, err)
		return result
	}

	decide("v1", on("v1", rollout.Succeeded, "a", "b"))
	assert.Equal(t, "a", starts(decide("v1", on("v0", rollout.Succeeded, "a", "b"))), "another owner's v1 is no revert")
	lastGood := decide("v2", bad).LastGood
	assert.Equal(t, "v1", lastGood)
	assert.Equal(t, "a", starts(decide("v3", bad)), "a fix is unproven")
	assert.Equal(t, "a b", starts(decide("v1", bad)))

	r = settledRig(t, placement.Options{}, groups...) // a restart
	assert.Equal(t, "a", starts(decide("v1", bad)))
	r.set(groups[0], decision(2, "prod", "b"))
	require.NoError(t, r.Refresh())
	got, err := r.RolloutFrom(lastGood, gated, "v1", bad)
	require.NoError(t, err)
	assert.Equal(t, "a b", starts(got), "even though b has just changed groups")
}

func TestSuccessOnPartOfTheFleetMakesNoRevisionGood(t *testing.T) {
	r := newRig(t, placement.Options{})
	r.set(decision(0, "canary", "a"))
	assert.Empty(t, r.rollout(t, perGroup, slices.Concat(on("v2", rollout.Succeeded, "a"), on("v1", rollout.Succeeded, "moving"))...).LastGood)
}

func TestAClusterWithAWrongClockSoaksForTheUsualTime(t *testing.T) {
	soaked := rollout.Strategy{Type: rollout.ProgressivePerGroup, ProgressivePerGroup: &rollout.PerGroupSettings{Health: rollout.Health{MinSuccessTime: "10m"}}}
	r := settledRig(t, placement.Options{}, decision(0, "canary", "a"), decision(1, "prod", "b"))
	future := r.clock.Now().AddDate(30, 0, 0)
	statuses := []rollout.Status{{Name: "a", Revision: "v2", State: rollout.Succeeded, Since: future}}

	assert.Equal(t, 10*time.Minute, r.rollout(t, soaked, statuses...).RequeueAfter)
	r.clock.Step(9 * time.Minute)
	assert.Empty(t, r.rollout(t, soaked, statuses...).Start)
	r.clock.Step(time.Minute)
	assert.Equal(t, "b", starts(r.rollout(t, soaked, statuses...)))
	assert.Equal(t, future, statuses[0].Since, "the input changed")
}
