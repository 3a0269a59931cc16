package poolsync_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/reconcilekit/reconcilekit/internal/poolsync"
	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/rollout"
)

func TestAWrongNameInTheSpreadIsReported(t *testing.T) {
	for name, test := range map[string]struct {
		strategy pool.SpreadStrategy
		entries  []pool.Weight
		ready    string
	}{
		"by weight":           {pool.Weighted, []pool.Weight{{Name: "b"}, {Name: "typo"}}, "True/Ready"},
		"in order":            {pool.Ordered, []pool.Weight{{Name: "b"}, {Name: "typo"}}, "False/UnknownPool"},
		"in order, left over": {pool.Ordered, []pool.Weight{{Name: "b"}, {Name: "typo"}, {Name: "a"}}, "True/Ready"},
	} {
		t.Run(name, func(t *testing.T) {
			w := spreadWorld(t, poolsync.Deployment, pool.ReplicaSpread{Replicas: 2, Strategy: test.strategy, Pools: test.entries}, "a", "b")
			w.settle()
			assert.Equal(t, test.ready, w.condition("Ready"))
			require.Equal(t, "True/UnknownPool", w.condition(pool.ConditionUnknownPool))
			assert.Contains(t, meta.FindStatusCondition(w.last.Status.Conditions, pool.ConditionUnknownPool).Message, `spec.spread.pools[1].name is "typo"`)

			w.set.Spec.Spread.Pools = test.entries[:1]
			w.settle()
			assert.Equal(t, "True/Ready", w.condition("Ready"))
			assert.Empty(t, w.condition(pool.ConditionUnknownPool))
		})
	}
}

func TestAWrongNameInAGroupSkipsNoStage(t *testing.T) {
	for name, test := range map[string]struct {
		strategy rollout.Type
		groups   []pool.Group
		want     string
	}{
		"a stage is lost":        {rollout.ProgressivePerGroup, []pool.Group{{Name: "staging", Pools: []string{"typo"}}}, "web:1"},
		"one with no name":       {rollout.ProgressivePerGroup, []pool.Group{{Pools: []string{"typo"}}}, "web:1"},
		"one pool at a time":     {rollout.Progressive, []pool.Group{{Name: "staging", Pools: []string{"typo"}}}, "web:1"},
		"the stage has another":  {rollout.ProgressivePerGroup, []pool.Group{{Pools: []string{"typo", "stage"}}}, "web:2"},
		"every pool has a stage": {rollout.ProgressivePerGroup, []pool.Group{{Pools: []string{"typo"}}, {Pools: []string{"stage", "prod"}}}, "web:2"},
	} {
		t.Run(name, func(t *testing.T) {
			strategy := &pool.Rollout{Strategy: rollout.Strategy{Type: test.strategy}, Groups: append(canaryFirst("").Groups, test.groups...)}
			w := stagedWorld(t, poolsync.Deployment, strategy, "canary", "prod", "stage")
			assert.Equal(t, "True/Ready", w.condition("Ready"))
			w.setImage("web:2")
			w.settle()
			assert.Equal(t, test.want, w.container("prod").Image)
			assert.Equal(t, test.want == "web:1", w.condition(rollout.ConditionHalted) == "True/"+rollout.ReasonNoCanary)
			require.Equal(t, "True/UnknownPool", w.condition(pool.ConditionUnknownPool))
			assert.Contains(t, meta.FindStatusCondition(w.last.Status.Conditions, pool.ConditionUnknownPool).Message, `spec.rolloutStrategy.groups[1].pools[0] is "typo"`)

			strategy.Groups[1].Pools = []string{"stage"}
			w.settle()
			assert.Equal(t, "canary=web:2 prod=web:2 stage=web:2", w.images())
		})
	}
}
