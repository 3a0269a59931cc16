package instanceset_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/instanceset"
)

// storeBudget writes the budget for the spec as it is now, over any other.
func (s *story) storeBudget(edit func(*policyv1.PodDisruptionBudget)) {
	s.opts.Evictor = s.Cluster
	budget, err := instanceset.DisruptionBudget(s.set(), s.opts)
	require.NoError(s.t, err)
	if edit != nil {
		edit(budget)
	}
	if old := new(policyv1.PodDisruptionBudget); s.Get(s.t.Context(), key("db"), old) == nil {
		require.NoError(s.t, s.Delete(s.t.Context(), old))
	}
	require.NoError(s.t, s.Create(s.t.Context(), budget))
}

func TestASetGrowsOnlyAsFarAsItsStoredBudgetKeepsTheQuorum(t *testing.T) {
	for name, start := range map[string]func(*testing.T) *story{
		"in order":          func(t *testing.T) *story { return running(t, storage("1Gi")) },
		"in parallel":       func(t *testing.T) *story { return running(t, storage("1Gi"), parallel) },
		"with a Membership": func(t *testing.T) *story { return runningRaft(t).story },
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t)
			s.storeBudget(nil)
			s.edit(replicas(5))
			s.drain("db-1")
			s.run(time.Minute)
			require.Len(t, s.pods(), 3, "a lost pod comes back, and none is added")
			s.requireCondition("Ready", "False", "db-3 is added once the PodDisruptionBudget db keeps 3 pods")
			s.run(31 * time.Minute)
			s.requireCondition("Stalled", "True", instanceset.ReasonDisruptionBudget)

			s.storeBudget(nil)
			s.settle()
			require.Len(t, s.pods(), 5)
			s.requireCondition("Ready", "True", "")
		})
	}
}

// unreadableBudget answers a read of a budget with an error.
type unreadableBudget struct {
	reconcilekit.Reader
	err error
}

func (r unreadableBudget) Get(ctx context.Context, key types.NamespacedName, into reconcilekit.Object) error {
	if _, ok := into.(*policyv1.PodDisruptionBudget); ok && r.err != nil {
		return r.err
	}
	return r.Reader.Get(ctx, key, into)
}

func TestWhichBudgetsHoldGrowth(t *testing.T) {
	keeping := func(n int32) func(*policyv1.PodDisruptionBudget) {
		return func(b *policyv1.PodDisruptionBudget) { b.Spec.MinAvailable.IntVal = n }
	}
	for name, c := range map[string]struct {
		edit func(*policyv1.PodDisruptionBudget)
		read error
		want int
	}{
		"one with room for one more":  {edit: keeping(3), want: 4},
		"one with room for both":      {edit: keeping(4), want: 5},
		"one that is not ours":        {edit: func(b *policyv1.PodDisruptionBudget) { b.Spec.Selector.MatchExpressions = nil }, want: 5},
		"none of the set's name":      {edit: func(b *policyv1.PodDisruptionBudget) { b.Name = "other" }, want: 5},
		"no right to keep one":        {read: apierrors.NewForbidden(policyv1.Resource("poddisruptionbudgets"), "db", errors.New("no")), want: 5},
		"one that cannot be read now": {edit: keeping(4), read: apierrors.NewTimeoutError("slow", 1), want: 3},
	} {
		t.Run(name, func(t *testing.T) {
			s := running(t, parallel)
			s.storeBudget(c.edit)
			s.edit(replicas(5))
			opts := instanceset.Options{Clock: s.Clock(), Evictor: s.Cluster, Live: unreadableBudget{s.Cluster, c.read}}
			_, err := instanceset.Sync(t.Context(), s.Cluster, s.set(), opts)
			require.Equal(t, apierrors.IsTimeout(c.read), err != nil, "%v", err)
			require.Len(t, s.pods(), c.want)
		})
	}
}
