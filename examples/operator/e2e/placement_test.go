//go:build e2e

package e2e

//go:generate controller-gen crd:maxDescLen=0 paths=github.com/reconcilekit/reconcilekit/placement output:crd:dir=testdata/placement

import (
	"context"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"
	clocktesting "k8s.io/utils/clock/testing"
	ocmclient "open-cluster-management.io/api/client/cluster/clientset/versioned"
	ocminformers "open-cluster-management.io/api/client/cluster/informers/externalversions/cluster/v1beta1"
	ocmlisters "open-cluster-management.io/api/client/cluster/listers/cluster/v1beta1"
	ocm "open-cluster-management.io/api/cluster/v1beta1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/bridge"
	"github.com/reconcilekit/reconcilekit/placement"
	"github.com/reconcilekit/reconcilekit/rollout"
)

func TestPlacement(t *testing.T) {
	t.Parallel()
	for name, crds := range map[string]func(*testing.T) crdSet{
		"upstream CRDs": func(t *testing.T) crdSet { return upstreamCRDs(t, "ocm") },
		"our CRDs": func(t *testing.T) crdSet {
			crds, err := readCRDs("testdata/placement")
			require.NoError(t, err)
			return crds
		},
	} {
		t.Run(name, func(t *testing.T) {
			useCRDs(t, crds(t))
			t.Run("our types read what upstream's wrote", placementFieldsSurvive)
			t.Run("a settled refresh behind a cache sends no request", placementCacheIsSilent)
			for source, newGetter := range placementGetters {
				t.Run("the tracker follows through "+source, func(t *testing.T) { placementIsFollowed(t, newGetter(t)) })
			}
		})
	}
}

// Every scheme here has upstream's types and not ours.
var placementGetters = map[string]func(*testing.T) placement.PlacementDecisionGetter{
	"the bridged client": func(t *testing.T) placement.PlacementDecisionGetter {
		return placement.GetterFromReader(bridge.NewClient(newClient(t, adminConfig, newScheme(ocm.Install)))).WithContext(t.Context())
	},
	"the bridged cache": func(t *testing.T) placement.PlacementDecisionGetter {
		mgr := newManager(t, adminConfig, ctrl.Options{Scheme: newScheme(ocm.Install)})
		startManager(t, mgr)
		return placement.GetterFromReader(bridge.NewReader(mgr.GetCache())).WithContext(t.Context())
	},
	"upstream's lister": func(t *testing.T) placement.PlacementDecisionGetter {
		clientset, err := ocmclient.NewForConfig(adminConfig)
		require.NoError(t, err)
		informer := ocminformers.NewPlacementDecisionInformer(clientset, metav1.NamespaceAll, 0,
			cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc})
		go informer.RunWithContext(t.Context())
		require.True(t, cache.WaitForCacheSync(t.Context().Done(), informer.HasSynced))
		return placement.GetterFromLister(ocmlisters.NewPlacementDecisionLister(informer.GetIndexer()).PlacementDecisions)
	},
}

// placementScheduler writes one Placement's decisions through upstream's types.
type placementScheduler struct {
	t         *testing.T
	client    client.Client
	placement *ocm.Placement
}

func newPlacementScheduler(t *testing.T, namespace, name string) placementScheduler {
	s := placementScheduler{t, newClient(t, adminConfig, newScheme(ocm.Install)), &ocm.Placement{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec:       ocm.PlacementSpec{ClusterSets: []string{"all"}},
	}}
	require.NoError(t, s.client.Create(t.Context(), s.placement))
	return s
}

// decide makes the clusters the whole of one group.
func (s placementScheduler) decide(index int, group string, clusters ...string) *ocm.PlacementDecision {
	d := &ocm.PlacementDecision{ObjectMeta: metav1.ObjectMeta{
		Namespace: s.placement.Namespace, Name: s.placement.Name + "-" + group,
		Labels: map[string]string{
			ocm.PlacementLabel:          s.placement.Name,
			ocm.DecisionGroupIndexLabel: strconv.Itoa(index),
			ocm.DecisionGroupNameLabel:  group,
		},
	}}
	ctx := s.t.Context()
	require.NoError(s.t, client.IgnoreAlreadyExists(s.client.Create(ctx, d)))
	require.NoError(s.t, s.client.Get(ctx, client.ObjectKeyFromObject(d), d))
	d.Status.Decisions = []ocm.ClusterDecision{}
	for _, name := range clusters {
		d.Status.Decisions = append(d.Status.Decisions, ocm.ClusterDecision{ClusterName: name, Reason: "nearest"})
	}
	require.NoError(s.t, s.client.Status().Update(ctx, d))
	return d
}

func placementIsFollowed(t *testing.T, getter placement.PlacementDecisionGetter) {
	namespace := newNamespace(t)
	newPlacementScheduler(t, namespace, "db").decide(0, "canary", "another-placements")
	newPlacementScheduler(t, newNamespace(t), "web").decide(0, "canary", "another-namespaces")
	scheduler, clock := newPlacementScheduler(t, namespace, "web"), clocktesting.NewFakeClock(time.Now())
	tracker, err := placement.NewTracker(client.ObjectKeyFromObject(scheduler.placement), getter,
		placement.Options{SettleTime: time.Minute, Clock: clock})
	require.NoError(t, err)

	canary, prod := placement.GroupKey{GroupName: "canary"}, placement.GroupKey{GroupName: "prod", GroupIndex: 5}
	var news []string
	reach := func(want placement.ClusterGroupsMap, wantNews ...string) {
		t.Helper()
		eventually(t, func(c *assert.CollectT) {
			added, deleted, err := tracker.GetClusterChanges()
			require.NoError(c, err)
			for name := range added {
				news = append(news, "+"+name)
			}
			for name := range deleted {
				news = append(news, "-"+name)
			}
			assert.Equal(c, want, tracker.ExistingClusterGroupsBesides())
		})
		assert.ElementsMatch(t, wantNews, news)
		news = nil
	}
	statuses := []rollout.Status{{Name: "us", Revision: "v1", State: rollout.Succeeded}}
	decide := func() rollout.Result {
		result, err := tracker.Rollout(rollout.Strategy{Type: rollout.ProgressivePerGroup}, "v2", statuses)
		require.NoError(t, err)
		return result
	}

	scheduler.decide(0, "canary", "dev", "eu")
	last := scheduler.decide(5, "prod", "us")
	reach(placement.ClusterGroupsMap{canary: sets.New("dev", "eu"), prod: sets.New("us")}, "+dev", "+eu", "+us")
	assert.Equal(t, []rollout.Target{
		{Name: "dev", Group: canary, State: rollout.ToApply}, {Name: "eu", Group: canary, State: rollout.ToApply},
	}, decide().Start)

	// eu moves by way of neither decision. The arrival of lab shows that a cache has seen it leave.
	scheduler.decide(0, "canary", "dev", "lab")
	reach(placement.ClusterGroupsMap{canary: sets.New("dev", "eu", "lab"), prod: sets.New("us")}, "+lab")
	scheduler.decide(5, "prod", "eu", "us")
	reach(placement.ClusterGroupsMap{canary: sets.New("dev", "lab"), prod: sets.New("eu", "us")})
	clock.Step(time.Minute)
	reach(placement.ClusterGroupsMap{canary: sets.New("dev", "lab"), prod: sets.New("eu", "us")})

	require.NoError(t, scheduler.client.Delete(t.Context(), last))
	eventually(t, func(c *assert.CollectT) {
		require.NoError(c, tracker.Refresh())
		assert.Equal(c, time.Minute, tracker.RequeueAfter())
	})
	assert.Empty(t, decide().Removed)
	clock.Step(time.Minute)
	reach(placement.ClusterGroupsMap{canary: sets.New("dev", "lab")}, "-eu", "-us")
	assert.Equal(t, []string{"us"}, decide().Removed)

	// Neither the loss of the last decision nor one that has no status yet is a choice of no clusters.
	lost := scheduler.decide(0, "canary", "dev", "lab")
	require.NoError(t, scheduler.client.Delete(t.Context(), lost))
	eventually(t, func(c *assert.CollectT) { assert.ErrorIs(c, tracker.Refresh(), placement.ErrNoDecisions) })
	require.NoError(t, scheduler.client.Create(t.Context(), &ocm.PlacementDecision{
		ObjectMeta: metav1.ObjectMeta{Namespace: lost.Namespace, Name: lost.Name, Labels: lost.Labels},
	}))
	eventually(t, func(c *assert.CollectT) {
		listed, err := getter.List(labels.SelectorFromSet(lost.Labels), namespace)
		require.NoError(c, err)
		assert.Len(c, listed, 1)
	})
	clock.Step(time.Hour)
	assert.ErrorIs(t, tracker.Refresh(), placement.ErrNoDecisions)

	scheduler.decide(0, "canary")
	eventually(t, func(c *assert.CollectT) { assert.NoError(c, tracker.Refresh()) })
	clock.Step(time.Minute)
	reach(placement.ClusterGroupsMap{canary: sets.New[string]()}, "-dev", "-lab")
}

func placementFieldsSurvive(t *testing.T) {
	scheduler := newPlacementScheduler(t, newNamespace(t), "web")
	written := scheduler.decide(2, "prod", "eu")
	written.Status.Decisions[0].Score = 90
	require.NoError(t, scheduler.client.Status().Update(t.Context(), written))

	reader := bridge.NewClient(newClient(t, adminConfig, newScheme(placement.AddToScheme)))
	var decision placement.PlacementDecision
	require.NoError(t, reader.Get(t.Context(), client.ObjectKeyFromObject(written), &decision))
	assert.Equal(t, written.ObjectMeta, decision.ObjectMeta)
	assert.Equal(t, []placement.ClusterDecision{{ClusterName: "eu", Reason: "nearest", Score: 90}}, decision.Status.Decisions)

	var read placement.Placement
	require.NoError(t, reader.Get(t.Context(), client.ObjectKeyFromObject(scheduler.placement), &read))
	assert.Equal(t, scheduler.placement.ObjectMeta, read.ObjectMeta)

	converted, err := reconcilekit.Convert[placement.Placement](scheduler.placement)
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	tracker := placement.NewPlacementDecisionClustersTracker(converted, placement.GetterFromReader(reader).WithContext(ctx), nil)
	require.NoError(t, tracker.Refresh())
	cancel()
	assert.ErrorIs(t, tracker.Refresh(), context.Canceled)
	assert.Equal(t, placement.ClusterGroupsMap{{GroupName: "prod", GroupIndex: 2}: sets.New("eu")}, tracker.ExistingClusterGroupsBesides())
}

func placementCacheIsSilent(t *testing.T) {
	scheduler := newPlacementScheduler(t, newNamespace(t), "web")
	scheduler.decide(0, "canary", "dev")
	config, calls := countCalls(adminConfig)
	mgr := newManager(t, config, ctrl.Options{Scheme: newScheme(ocm.Install)})
	startManager(t, mgr)
	tracker, err := placement.NewTracker(client.ObjectKeyFromObject(scheduler.placement),
		placement.GetterFromReader(bridge.NewReader(mgr.GetCache())).WithContext(t.Context()), placement.Options{})
	require.NoError(t, err)
	require.NoError(t, tracker.Refresh())

	reads, _ := calls.take()
	require.NotEmpty(t, reads, "filling the cache is counted")
	require.NoError(t, tracker.Refresh())
	reads, writes := calls.take()
	assert.Empty(t, reads)
	assert.Empty(t, writes)
	assert.Equal(t, sets.New("dev"), tracker.ExistingClusterGroupsBesides().GetClusters())
}
