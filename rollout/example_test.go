package rollout_test

import (
	"context"
	"fmt"
	"log"
	"slices"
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

// Take every updated target back once one has failed, and keep them there.
func ExampleDecide_rollback() {
	strategy := rollout.Strategy{Type: rollout.Progressive, RollbackOnFailure: true}
	now := time.Date(2025, 3, 14, 9, 0, 0, 0, time.UTC)
	seen := rollout.Observed{
		Revision: "v2", LastGood: "v1", Now: now,
		Groups: []rollout.Group{{Targets: []string{"ap-1", "eu-1", "us-1"}}},
		Statuses: []rollout.Status{
			{Name: "ap-1", Revision: "v2", State: rollout.Succeeded, Since: now},
			{Name: "eu-1", Revision: "v2", State: rollout.Failed, Since: now},
			{Name: "us-1", Revision: "v1", State: rollout.Succeeded, Since: now},
		},
	}
	for range 2 {
		result, err := rollout.Decide(strategy, seen)
		if err != nil {
			log.Fatal(err)
		}
		// Store this before you revert. Afterwards nothing else shows that v2 failed.
		seen.Rollback = result.Rollback
		fmt.Printf("%s: %d to start, %d to revert\n", result.Reason, len(result.Start), len(result.Revert))
		for _, target := range result.Revert {
			fmt.Println(target.Name, "goes back to", seen.LastGood)
			i := slices.IndexFunc(seen.Statuses, func(s rollout.Status) bool { return s.Name == target.Name })
			seen.Statuses[i] = rollout.Status{Name: target.Name, Revision: seen.LastGood, State: rollout.Succeeded, Since: now}
		}
	}
	// Output:
	// RolledBack: 0 to start, 2 to revert
	// ap-1 goes back to v1
	// eu-1 goes back to v1
	// RolledBack: 0 to start, 0 to revert
}

// Fail a target that looks healthy, by its error rate.
func ExampleJudge() {
	errorRates := map[string]float64{"eu-1": 0.001, "us-1": 0.07}
	judge := rollout.Judge(func(_ context.Context, target rollout.Trial) (rollout.Verdict, string) {
		switch rate, known := errorRates[target.Name]; {
		case !known:
			return rollout.Unknown, "it reports no error rate"
		case rate > 0.01:
			return rollout.Fail, fmt.Sprintf("%.0f%% of requests fail", 100*rate)
		}
		return rollout.Pass, ""
	})

	strategy := rollout.Strategy{Type: rollout.Progressive}
	now := time.Date(2025, 3, 14, 9, 0, 0, 0, time.UTC)
	seen := rollout.Observed{
		Revision: "v2", LastGood: "v1", Now: now,
		Groups: []rollout.Group{{Targets: []string{"eu-1", "us-1"}}},
		Statuses: []rollout.Status{
			{Name: "eu-1", Revision: "v2", State: rollout.Succeeded, Since: now},
			{Name: "us-1", Revision: "v2", State: rollout.Succeeded, Since: now},
		},
		Evidence: &rollout.Evidence{}, // with no answers yet, Decide says whom to ask about
	}
	result, err := rollout.Decide(strategy, seen)
	if err != nil {
		log.Fatal(err)
	}
	seen.Evidence = judge.Hear(context.Background(), result.Trials)
	if result, err = rollout.Decide(strategy, seen); err != nil {
		log.Fatal(err)
	}
	for _, status := range seen.Statuses {
		// Store each judgement that has changed, and pass it back as Status.Judgement.
		if judgement, changed := result.Judgements[status.Name]; changed {
			fmt.Printf("%s: %s %q\n", status.Name, judgement.Verdict, judgement.Why)
		}
	}
	fmt.Println(result.Reason)
	// Output:
	// eu-1: Pass ""
	// us-1: Fail "7% of requests fail"
	// MaxFailuresBreached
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
