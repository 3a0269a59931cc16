package placement_test

import (
	"context"
	"fmt"
	"log"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/reconcilekit/reconcilekit/placement"
	"github.com/reconcilekit/reconcilekit/reconciletest"
	"github.com/reconcilekit/reconcilekit/rollout"
)

// Learn which clusters came and went since the last run.
func ExampleNewPlacementDecisionClustersTracker() {
	cluster := reconciletest.NewCluster(&placement.PlacementDecision{
		TypeMeta: metav1.TypeMeta{APIVersion: placement.GroupVersion.String(), Kind: "PlacementDecision"},
		ObjectMeta: metav1.ObjectMeta{Namespace: "fleet", Name: "web-1", Labels: map[string]string{
			placement.PlacementLabel: "web", placement.DecisionGroupNameLabel: "prod",
		}},
		Status: placement.PlacementDecisionStatus{Decisions: []placement.ClusterDecision{{ClusterName: "eu-1"}, {ClusterName: "us-1"}}},
	})
	getter := placement.GetterFromReader(cluster).WithContext(context.Background())
	web := &placement.Placement{ObjectMeta: metav1.ObjectMeta{Namespace: "fleet", Name: "web"}}

	tracker := placement.NewPlacementDecisionClustersTracker(web, getter, sets.New("eu-1", "ap-1"))
	added, deleted, err := tracker.GetClusterChanges()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("added", sets.List(added), "deleted", sets.List(deleted))
	fmt.Println("prod is", sets.List(tracker.ExistingClusterGroups(placement.GroupKey{GroupName: "prod"}).GetClusters()))
	// Output:
	// added [us-1] deleted [ap-1]
	// prod is [eu-1 us-1]
}

// Keep a cluster while the scheduler moves it from one decision to another.
func ExampleNewTracker() {
	var first, second placement.PlacementDecision
	getter := placement.GetterFromFunc(func(labels.Selector, string) ([]*placement.PlacementDecision, error) {
		return []*placement.PlacementDecision{&first, &second}, nil
	})
	clock := clocktesting.NewFakeClock(time.Now())
	tracker, err := placement.NewTracker(types.NamespacedName{Namespace: "fleet", Name: "web"}, getter,
		placement.Options{SettleTime: 30 * time.Second, Clock: clock})
	if err != nil {
		log.Fatal(err)
	}
	reconcile := func() {
		added, deleted, err := tracker.GetClusterChanges()
		fmt.Println(sets.List(added), sets.List(deleted), err, tracker.RequeueAfter())
	}

	first.Status.Decisions = []placement.ClusterDecision{{ClusterName: "eu-1"}, {ClusterName: "eu-2"}}
	reconcile()
	first.Status.Decisions = []placement.ClusterDecision{} // both are in neither decision
	reconcile()
	second.Status.Decisions = []placement.ClusterDecision{{ClusterName: "eu-1"}} // eu-1 was only moving
	reconcile()
	clock.Step(tracker.RequeueAfter())
	reconcile()
	// Output:
	// [eu-1 eu-2] [] <nil> 30s
	// [] [] <nil> 30s
	// [] [] <nil> 30s
	// [] [eu-2] <nil> 0s
}

// Roll a revision out one decision group at a time. A controller's tracker has
// a getter, and is refreshed first.
func ExamplePlacementDecisionClustersTracker_Rollout() {
	tracker := placement.NewPlacementDecisionClustersTrackerWithGroups(nil, nil, placement.ClusterGroupsMap{
		{GroupName: "canary"}:              sets.New("dev-1"),
		{GroupName: "prod", GroupIndex: 1}: sets.New("eu-1", "us-1"),
	})
	result, err := tracker.Rollout(rollout.Strategy{Type: rollout.ProgressivePerGroup}, "v2", []rollout.Status{
		{Name: "dev-1", Revision: "v2", State: rollout.Succeeded},
		{Name: "eu-1", Revision: "v1", State: rollout.Succeeded},
		{Name: "ap-1", Revision: "v1", State: rollout.Succeeded},
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, target := range result.Start {
		fmt.Println("update", target.Name, "in", target.Group.GroupName)
	}
	fmt.Println("clean up", result.Removed)
	// Output:
	// update eu-1 in prod
	// update us-1 in prod
	// clean up [ap-1]
}

// Revert past a closed gate after a restart, with the last good revision from the owner's status.
func ExamplePlacementDecisionClustersTracker_RolloutFrom() {
	tracker := placement.NewPlacementDecisionClustersTrackerWithGroups(nil, nil, placement.ClusterGroupsMap{{GroupName: "prod"}: sets.New("eu-1")})
	gated := rollout.Strategy{Type: rollout.All, Gates: []rollout.Gate{{GroupName: "prod"}}}
	for _, lastGood := range []string{"", "v1"} {
		result, err := tracker.RolloutFrom(lastGood, gated, "v1", []rollout.Status{{Name: "eu-1", Revision: "v2", State: rollout.Failed}})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(len(result.Start), result.Reason)
	}
	// Output:
	// 0 AwaitingApproval
	// 1 Progressing
}

// Read decisions of any Go type that has a PlacementDecision's JSON.
func ExampleGetterFromFunc() {
	getter := placement.GetterFromFunc(func(labels.Selector, string) ([]map[string]any, error) {
		return []map[string]any{{"status": map[string]any{"decisions": []any{map[string]any{"clusterName": "eu-1"}}}}}, nil
	})
	decisions, err := getter.List(labels.Everything(), "fleet")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(decisions[0].Status.Decisions[0].ClusterName)
	// Output: eu-1
}

func ExampleClusterGroupsMap() {
	groups := placement.ClusterGroupsMap{
		{GroupName: "prod", GroupIndex: 5}: sets.New("eu-1", "us-1"),
		{GroupName: "canary"}:              sets.New("eu-1"),
	}
	fmt.Println(groups.GetOrderedGroupKeys())
	fmt.Println(sets.List(groups.GetClusters()))
	fmt.Println(groups.ClusterToGroupKey()["eu-1"].GroupName)
	// Output:
	// [{canary 0} {prod 5}]
	// [eu-1 us-1]
	// canary
}
