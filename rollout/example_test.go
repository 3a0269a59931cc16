package rollout_test

import (
	"fmt"
	"log"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit/rollout"
)

// Update a canary, let it soak, and then update the rest.
func ExampleDecide() {
	strategy := rollout.Strategy{
		Type:                rollout.ProgressivePerGroup,
		ProgressivePerGroup: &rollout.PerGroupSettings{Health: rollout.Health{MinSuccessTime: "10m"}},
	}
	seen := rollout.Observed{
		Revision: "v2",
		Groups: []rollout.Group{
			{Key: rollout.GroupKey{GroupName: "canary"}, Targets: []string{"dev-1"}},
			{Key: rollout.GroupKey{GroupName: "prod", GroupIndex: 1}, Targets: []string{"eu-1", "us-1"}},
		},
		Now: time.Date(2025, 3, 14, 9, 0, 0, 0, time.UTC),
	}
	for {
		result, err := rollout.Decide(strategy, seen)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(seen.Now.Format("15:04"), result.Message)
		if result.Done {
			break
		}
		for _, target := range result.Start {
			// A controller would update the target here, and hear of its success later.
			seen.Statuses = append(seen.Statuses, rollout.Status{Name: target.Name, Revision: "v2", State: rollout.Succeeded, Since: seen.Now})
		}
		seen.Now = seen.Now.Add(result.RequeueAfter)
	}
	// Output:
	// 09:00 0 of 3 targets succeeded; updating dev-1
	// 09:00 0 of 3 targets succeeded; soaking dev-1 for 10m0s
	// 09:10 1 of 3 targets succeeded; updating eu-1, us-1
	// 09:10 1 of 3 targets succeeded; soaking eu-1, us-1 for 10m0s
	// 09:20 3 of 3 targets succeeded
}

// Wait for a person before production, and show that in the owner's status.
func ExampleResult_Conditions() {
	strategy := rollout.Strategy{Type: rollout.All, Gates: []rollout.Gate{{GroupName: "prod", ApprovedRevision: "v1"}}}
	result, err := rollout.Decide(strategy, rollout.Observed{
		Revision: "v2",
		Groups:   []rollout.Group{{Key: rollout.GroupKey{GroupName: "prod"}, Targets: []string{"eu-1", "us-1"}}},
		Now:      time.Now(),
	})
	if err != nil {
		log.Fatal(err)
	}
	var conditions []metav1.Condition // the owner's status.conditions
	for _, c := range result.Conditions(1) {
		meta.SetStatusCondition(&conditions, c)
		fmt.Println(c.Type, c.Status, c.Reason)
	}
	fmt.Println(result.Message)
	// Output:
	// RolledOut False AwaitingApproval
	// RolloutHalted True AwaitingApproval
	// 2 of 2 targets wait at the gate before "prod": set its approvedRevision to "v2" to go on
}

// Check a strategy in an admission webhook.
func ExampleStrategy_Validate() {
	strategy := rollout.Strategy{Type: rollout.All, All: &rollout.AllSettings{ProgressDeadline: "1d"}}
	for _, err := range strategy.Validate(field.NewPath("spec", "rollout")) {
		fmt.Println(err.Field, err.BadValue)
	}
	// Output: spec.rollout.all.progressDeadline 1d
}

func ExampleMatcher() {
	matches := rollout.Matcher(rollout.GroupKey{GroupName: "prod"}, rollout.GroupKey{GroupIndex: 1})
	fmt.Println(matches(rollout.GroupKey{GroupName: "prod", GroupIndex: 7}))
	fmt.Println(matches(rollout.GroupKey{GroupName: "staging", GroupIndex: 1}))
	fmt.Println(matches(rollout.GroupKey{GroupName: "canary"}))
	// Output:
	// true
	// true
	// false
}
