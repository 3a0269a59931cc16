package placement_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/placement"
	"github.com/reconcilekit/reconcilekit/rollout"
)

func TestOnlyAnEmptyListRemovesEveryCluster(t *testing.T) {
	const (
		withA     = `{"status": {"decisions": [{"clusterName": "a"}]}}`
		empty     = `{"status": {"decisions": []}}`
		unwritten = `{"metadata": {"namespace": "fleet", "name": "web-2", "resourceVersion": "7"}}`
		none      = "no PlacementDecision lists its clusters"
	)
	for _, c := range []struct{ reason, decisions, complaint string }{
		{"an empty list", empty, ""},
		{"no decision", ``, none},
		{"a decision that has yet to be written", unwritten, none},
		{"one beside an empty list", empty + "," + unwritten, "PlacementDecision fleet/web-2 has no status.decisions"},
		{"only places that are not filled", `{"status": {"decisions": [{"clusterName": ""}]}}`, none},
		{"clusters at the top level", `{"decisions": [{"clusterProfileRef": {"name": "a"}}]}`, `it has "decisions" and no status.decisions`},
		{"clusters elsewhere in the status", empty + `, {"status": {"clusters": ["a"]}}`, `it has "status.clusters" and no status.decisions`},
		{"entries of another shape", `{"status": {"decisions": [{"clusterName": "b"}, {"name": "a"}]}}`, "status.decisions[1] has no clusterName"},
	} {
		t.Run(c.reason, func(t *testing.T) {
			stored, clock := withA, clocktesting.NewFakeClock(time.Now())
			tracker, err := placement.NewTracker(web, placement.GetterFromFunc(func(labels.Selector, string) (items []map[string]any, err error) {
				err = json.Unmarshal([]byte("["+stored+"]"), &items)
				return items, err
			}), placement.Options{Clock: clock})
			require.NoError(t, err)
			pass := func() (sets.Set[string], rollout.Result, error) {
				clock.Step(time.Hour)
				_, deleted, refreshErr := tracker.GetClusterChanges()
				result, err := tracker.Rollout(rollout.Strategy{Type: rollout.All}, "v1", on("v1", rollout.Succeeded, "a"))
				require.Equal(t, refreshErr, err)
				return deleted, result, err
			}
			require.NoError(t, tracker.Refresh())

			stored = c.decisions
			deleted, _, _ := pass()
			require.Empty(t, deleted)
			deleted, result, err := pass()
			if c.complaint == "" {
				assert.Equal(t, sets.New("a"), deleted)
				assert.Equal(t, []string{"a"}, result.Removed)
				return
			}
			assert.Empty(t, deleted)
			assert.Empty(t, result.Removed)
			assert.False(t, result.Done)
			assert.Equal(t, sets.New("a"), tracker.ExistingClusterGroupsBesides().GetClusters())
			if err != nil {
				assert.ErrorContains(t, err, c.complaint)
				assert.False(t, reconcilekit.IsTerminal(err))
			} else {
				assert.Equal(t, c.complaint, result.Message)
				assert.Equal(t, time.Minute, result.RequeueAfter)
			}

			stored = withA
			_, result, err = pass()
			require.NoError(t, err)
			assert.Equal(t, rollout.ReasonRolledOut, result.Reason)
		})
	}
}

func TestNoDecisionIsWorthARetry(t *testing.T) {
	err := newRig(t, placement.Options{}).Refresh()
	assert.ErrorIs(t, err, placement.ErrNoDecisions)
	assert.ErrorIs(t, err, reconcilekit.ErrNotYet)
	assert.ErrorContains(t, err, "Placement fleet/web")
}
