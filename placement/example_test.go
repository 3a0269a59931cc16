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

// Learn which clusters came and went since the last run. In these examples,
// decision(index, group, clusters...) stands for the scheduler's output.
func ExampleNewPlacementDecisionClustersTracker() {
	cluster := reconciletest.NewCluster(decision(0, "canary", "dev-1"), decision(1, "prod", "eu-1", "us-1"))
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
	// added [dev-1 us-1] deleted [ap-1]
	// prod is [eu-1 us-1]
}

// Keep a cluster while the scheduler moves it from one decision to another.
func ExampleNewTracker() {
	var decisions []*placement.PlacementDecision
	getter := placement.GetterFromFunc(func(labels.Selector, string) ([]*placement.PlacementDecision, error) {
		return decisions, nil
	})
	clock := clocktesting.NewFakeClock(time.Now())
	tracker, err := placement.NewTracker(types.NamespacedName{Namespace: "fleet", Name: "web"}, getter,
		placement.Options{SettleTime: 30 * time.Second, Clock: clock})
	if err != nil {
		log.Fatal(err)
	}
	pass := func(now ...*placement.PlacementDecision) {
		decisions = now
		added, deleted, err := tracker.GetClusterChanges()
		fmt.Println(sets.List(added), sets.List(deleted), err, tracker.RequeueAfter())
	}

	pass(decision(0, "", "eu-1", "eu-2"), decision(1, "", "us-1"))
	pass(decision(0, ""), decision(1, "", "us-1"))         // eu-1 and eu-2 are in neither
	pass(decision(0, ""), decision(1, "", "eu-1", "us-1")) // eu-1 was only moving
	clock.Step(tracker.RequeueAfter())
	pass(decisions...)
	// Output:
	// [eu-1 eu-2 us-1] [] <nil> 30s
	// [] [] <nil> 30s
	// [] [] <nil> 30s
	// [] [eu-2] <nil> 0s
}

// Roll a revision out over a placement, one decision group at a time.
func ExamplePlacementDecisionClustersTracker_Rollout() {
	cluster := reconciletest.NewCluster(decision(0, "canary", "dev-1"), decision(1, "prod", "eu-1", "us-1"))
	tracker, err := placement.NewTracker(types.NamespacedName{Namespace: "fleet", Name: "web"},
		placement.GetterFromReader(cluster), placement.Options{})
	if err != nil {
		log.Fatal(err)
	}
	if err := tracker.Refresh(); err != nil {
		log.Fatal(err)
	}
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

// Follow a placement through a lister. With Open Cluster Management's, pass
// lister.PlacementDecisions.
func ExampleGetterFromLister() {
	inNamespace := func(string) namespaceLister[*foreignDecision] {
		return listFunc[*foreignDecision](func(labels.Selector) ([]*foreignDecision, error) {
			return []*foreignDecision{{PlacementDecision: decision(0, "", "eu-1")}}, nil
		})
	}
	decisions, err := placement.GetterFromLister(inNamespace).List(labels.Everything(), "fleet")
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
