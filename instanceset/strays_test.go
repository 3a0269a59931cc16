package instanceset_test

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reconcilekit/reconcilekit/instanceset"
)

func TestAMemberThatNoTemplateNamesCountsAsDown(t *testing.T) {
	r := runningRaft(t)
	r.members["db-a-0"], r.members["db-a-1"] = instanceset.MemberJoined, instanceset.MemberJoined
	r.opts.Evictor = r.Cluster
	r.edit(image("db:2"))
	r.run(10 * time.Minute)
	r.requireLog("")
	r.requireCondition("Stalled", "True", "UnknownMember: db-a-")
	budget, err := instanceset.DisruptionBudget(r.set(), r.opts)
	require.NoError(t, err)
	require.GreaterOrEqual(t, budget.Spec.MinAvailable.IntValue(), 3)

	r.settle(templates(named("a", 0)))
	r.requireCondition("Ready", "True", "")
	require.Equal(t, []string{"db-0", "db-1", "db-2"}, slices.Sorted(maps.Keys(r.members)))
}

func TestALearnerLeavesIfItsTemplateGoesBeforeItsPodIsMade(t *testing.T) {
	r := runningRaft(t)
	r.edit(replicas(4), templates(named("a", 1)))
	r.pass()
	r.requireLog("Prepare db-a-0")
	r.settle(replicas(3), templates())
	r.requireLog("Leave db-a-0")
	r.requireCondition("Ready", "True", "")
}
