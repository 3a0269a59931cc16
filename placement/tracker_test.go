package placement_test

import (
	"context"
	"math/big"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/placement"
	"github.com/reconcilekit/reconcilekit/rollout"
)

// randomDecisions draws on few names, so that clusters repeat, move and return.
func randomDecisions(rng *rand.Rand) (decisions []*placement.PlacementDecision) {
	for range rng.IntN(5) {
		clusters := make([]string, rng.IntN(4))
		for i := range clusters {
			clusters[i] = []string{"", "a", "b", "c", "d", "e", "f"}[rng.IntN(7)]
		}
		decisions = append(decisions, decision(rng.IntN(3), []string{"", "prod"}[rng.IntN(2)], clusters...))
	}
	return decisions
}

// groupsFromScratch is the slow twin of the tracker's incremental bookkeeping.
func groupsFromScratch(t *testing.T, decisions []*placement.PlacementDecision) placement.ClusterGroupsMap {
	groups := placement.ClusterGroupsMap{}
	for _, d := range decisions {
		index, err := strconv.Atoi(d.Labels[placement.DecisionGroupIndexLabel])
		require.NoError(t, err)
		key := placement.GroupKey{GroupName: d.Labels[placement.DecisionGroupNameLabel], GroupIndex: int32(index)}
		groups[key] = groups[key].Clone()
		for _, entry := range d.Status.Decisions {
			groups[key].Insert(entry.ClusterName).Delete("")
		}
	}
	return groups
}

func TestChangesAgreeWithRebuildingFromScratch(t *testing.T) {
	for seed := range uint64(500) {
		rng := rand.New(rand.NewPCG(seed, 0))
		before := groupsFromScratch(t, randomDecisions(rng))
		r := upstreamRig(before)
		for range 20 {
			// Keep some of the decisions, so that pages are reused as well as replaced.
			r.set(append(r.decisions[:rng.IntN(len(r.decisions)+1)], randomDecisions(rng)...)...)
			after := groupsFromScratch(t, r.decisions)
			added, deleted, err := r.GetClusterChanges()
			require.NoError(t, err)
			require.Equal(t, after.GetClusters().Difference(before.GetClusters()), added, "seed %d", seed)
			require.Equal(t, before.GetClusters().Difference(after.GetClusters()), deleted, "seed %d", seed)
			require.Equal(t, after, r.ExistingClusterGroupsBesides(), "seed %d", seed)
			before = after
		}
	}
}

func TestAGetterMayEditItsObjectsInPlace(t *testing.T) {
	r, d := upstreamRig(nil), decision(0, "", "a", "b")
	r.set(d)
	require.Equal(t, []string{"+a", "+b"}, r.changes(t))

	d.Status.Decisions[1].ClusterName = "c"
	assert.Equal(t, sets.New("a", "b"), r.ExistingClusterGroupsBesides().GetClusters(), "the tracker has its own copy")
	assert.Equal(t, []string{"+c", "-b"}, r.changes(t))

	d.Labels[placement.DecisionGroupNameLabel] = "canary"
	assert.Empty(t, r.changes(t))
	assert.Equal(t, placement.ClusterGroupsMap{{GroupName: "canary"}: sets.New("a", "c")}, r.ExistingClusterGroupsBesides())
}

func TestARefreshListsOnceAndLeavesTheAnswerAlone(t *testing.T) {
	r := newRig(t, placement.Options{})
	r.set(decision(1, "", "z", "", "y"), nil, decision(0, "", "x"))
	require.NoError(t, r.Refresh())
	r.ExistingClusterGroups(placement.GroupKey{})
	assert.Equal(t, 1, r.calls)
	assert.Equal(t, []*placement.PlacementDecision{decision(1, "", "z", "", "y"), nil, decision(0, "", "x")}, r.decisions)
}

func TestExactlyOneCallerHearsOfEachChange(t *testing.T) {
	const callers, rounds = 8, 100
	lists := 0 // Unguarded: the race detector checks that lists never overlap.
	tracker := placement.NewPlacementDecisionClustersTracker(&placement.Placement{}, placement.GetterFromFunc(func(labels.Selector, string) ([]*placement.PlacementDecision, error) {
		lists++
		return []*placement.PlacementDecision{decision(0, "", strconv.Itoa(lists))}, nil
	}), sets.New("0"))

	heard := make([][]string, callers)
	var wg sync.WaitGroup
	for i := range callers {
		wg.Add(1)
		go func() {
			defer wg.Done()
			for range rounds {
				added, deleted, err := tracker.GetClusterChanges()
				assert.NoError(t, err)
				assert.Len(t, added, 1)
				assert.Len(t, deleted, 1)
				assert.Len(t, tracker.ExistingClusterGroupsBesides().GetClusters(), 1)
				heard[i] = append(heard[i], added.UnsortedList()...)
			}
		}()
	}
	wg.Wait()
	all := sets.New[string]()
	for _, names := range heard {
		all.Insert(names...)
	}
	assert.Len(t, all, callers*rounds)
}

func TestReadersDoNotWaitForTheGetter(t *testing.T) {
	var tracker *placement.PlacementDecisionClustersTracker
	var during sets.Set[string]
	getter := placement.GetterFromFunc(func(labels.Selector, string) ([]*placement.PlacementDecision, error) {
		during = tracker.ExistingClusterGroupsBesides().GetClusters()
		return nil, nil
	})
	tracker = placement.NewPlacementDecisionClustersTracker(&placement.Placement{}, getter, sets.New("a"))
	require.NoError(t, tracker.Refresh())
	assert.Equal(t, sets.New("a"), during)
}

func TestNewTrackerRefuses(t *testing.T) {
	for _, c := range []struct {
		key    types.NamespacedName
		getter placement.PlacementDecisionGetter
		opts   placement.Options
		want   string
	}{
		{types.NamespacedName{Namespace: "fleet"}, &store{}, placement.Options{}, "placement.name: Required"},
		{types.NamespacedName{Name: "web"}, &store{}, placement.Options{}, "placement.namespace: Required"},
		{types.NamespacedName{Namespace: "fleet", Name: strings.Repeat("w", 64)}, &store{}, placement.Options{}, "placement.name: Invalid"},
		{web, nil, placement.Options{}, "getter: Required"},
		{web, &store{}, placement.Options{Judge: func(context.Context, rollout.Trial) (rollout.Verdict, string) { return rollout.Pass, "" }}, "options.judge"},
		{web, &store{}, placement.Options{SettleTime: -1}, "options.settleTime"},
		{web, &store{}, placement.Options{MaxHold: -1}, "options.maxHold"},
		{web, &store{}, placement.Options{SettleTime: time.Minute, MaxHold: time.Second}, "options.maxHold"},
	} {
		tracker, err := placement.NewTracker(c.key, c.getter, c.opts)
		assert.ErrorContains(t, err, c.want)
		assert.True(t, reconcilekit.IsTerminal(err), c.want)
		assert.Nil(t, tracker, c.want)
	}
}

func TestANameNeverBecomesSelectorSyntax(t *testing.T) {
	getter := &store{}
	p := &placement.Placement{ObjectMeta: metav1.ObjectMeta{Namespace: "fleet", Name: "web,tier!=db"}}
	err := placement.NewPlacementDecisionClustersTracker(p, getter, nil).Refresh()
	assert.ErrorContains(t, err, "placement.name: Invalid")
	assert.Zero(t, getter.calls)
}

func TestABadIndexNamesTheDecisionAndIsRetried(t *testing.T) {
	const path = "PlacementDecision fleet/web-1: metadata.labels[cluster.open-cluster-management.io/decision-group-index]: "
	r, bad := newRig(t, placement.Options{}), decision(1, "", "b")
	r.set(decision(0, "", "a"), bad)

	bad.Labels[placement.DecisionGroupIndexLabel] = "one"
	assert.ErrorContains(t, r.Refresh(), path+"Invalid")
	delete(bad.Labels, placement.DecisionGroupIndexLabel)
	assert.ErrorContains(t, r.Refresh(), path+"Required")
	assert.False(t, reconcilekit.IsTerminal(r.Refresh()))
}

func TestTheZeroTrackerFollowsNothing(t *testing.T) {
	var tracker placement.PlacementDecisionClustersTracker
	require.NoError(t, tracker.Refresh())
	assert.Empty(t, tracker.ExistingClusterGroupsBesides())
	assert.Zero(t, tracker.RequeueAfter())
	_, err := tracker.Rollout(rollout.Strategy{Type: rollout.All}, "", nil)
	assert.ErrorIs(t, err, reconcilekit.ErrNotYet)
}

func TestAddToScheme(t *testing.T) {
	scheme := runtime.NewScheme()
	require.NoError(t, placement.AddToScheme(scheme))
	for _, kind := range []string{"Placement", "PlacementList", "PlacementDecision", "PlacementDecisionList"} {
		assert.True(t, scheme.Recognizes(placement.GroupVersion.WithKind(kind)), kind)
	}
}

func FuzzDecisionLabels(f *testing.F) {
	for _, index := range []string{"0", "007", "-3", "+1", "", "1_0", "0x1", " 1", "2147483647", "2147483648", "-2147483648"} {
		f.Add(index, "canary")
	}
	f.Fuzz(func(t *testing.T, index, name string) {
		before := placement.ClusterGroupsMap{{GroupIndex: 9}: sets.New("old")}
		r, d := upstreamRig(before), decision(0, name, "new")
		d.Labels[placement.DecisionGroupIndexLabel] = index
		r.set(d)
		err := r.Refresh()

		n, ok := new(big.Int).SetString(index, 10)
		if !ok || n.Cmp(big.NewInt(int64(int32(n.Int64())))) != 0 {
			require.Error(t, err)
			require.Equal(t, before, r.ExistingClusterGroupsBesides())
			return
		}
		require.NoError(t, err)
		key := placement.GroupKey{GroupName: name, GroupIndex: int32(n.Int64())}
		require.Equal(t, placement.ClusterGroupsMap{key: sets.New("new")}, r.ExistingClusterGroups(key))
	})
}
