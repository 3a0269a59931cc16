package placement_test

import (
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
