package placement_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/placement"
	"github.com/reconcilekit/reconcilekit/reconciletest"
	"github.com/reconcilekit/reconcilekit/rollout"
)

// Roll a change out group by group, and back when your own evidence fails it.
func ExampleSync() {
	ctx := context.Background()
	owner := &corev1.ConfigMap{ // in place of your custom resource
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"},
		ObjectMeta: metav1.ObjectMeta{Namespace: "fleet", Name: "app", UID: "1"},
	}
	// On a real hub, the scheduler writes the decisions of the Placement "web".
	group := func(index string, clusters ...string) *placement.PlacementDecision {
		d := &placement.PlacementDecision{
			TypeMeta: metav1.TypeMeta{APIVersion: placement.GroupVersion.String(), Kind: "PlacementDecision"},
			ObjectMeta: metav1.ObjectMeta{Namespace: "fleet", Name: "web-" + index, Labels: map[string]string{
				placement.PlacementLabel: "web", placement.DecisionGroupIndexLabel: index,
			}},
		}
		for _, name := range clusters {
			d.Status.Decisions = append(d.Status.Decisions, placement.ClusterDecision{ClusterName: name})
		}
		return d
	}
	hub := reconciletest.NewCluster(owner, group("0", "dev"), group("1", "eu", "us"))

	// Each cluster's namespace gets a ConfigMap.
	settings := func(_, level string) ([]children.Child, error) {
		return children.Of(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "settings"}, Data: map[string]string{"logLevel": level}}), nil
	}
	for _, level := range []string{"info", "debug"} {
		errorRate := func(_ context.Context, target rollout.Trial) (rollout.Verdict, string) {
			if level == "debug" && target.Name == "eu" {
				return rollout.Fail, "7% of requests fail"
			}
			return rollout.Pass, ""
		}
		var result placement.Result
		err := hub.Settle(ctx, func(ctx context.Context) (_ time.Duration, err error) {
			result, err = placement.Sync(ctx, hub, owner, placement.Delivery{
				Placement: types.NamespacedName{Name: "web"},
				Strategy:  rollout.Strategy{Type: rollout.ProgressivePerGroup, RollbackOnFailure: true},
				Template:  placement.Render(level, settings),
			}, placement.Options{Judge: errorRate, Clock: hub.Clock()})
			return result.RequeueAfter, err
		})
		var inDev corev1.ConfigMap
		if err = errors.Join(err, hub.Get(ctx, types.NamespacedName{Namespace: "dev", Name: "settings"}, &inDev)); err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%s: %s, and dev has %s\n", level, result.Rollout.Reason, inDev.Data["logLevel"])
	}
	// Output:
	// info: RolledOut, and dev has info
	// debug: RolledBack, and dev has info
}

// See which clusters a first pass would deliver to.
func ExamplePlan() {
	owner := &corev1.ConfigMap{ // in place of your custom resource
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"},
		ObjectMeta: metav1.ObjectMeta{Namespace: "fleet", Name: "app", UID: "1"},
	}
	seen := placement.Observed{Now: time.Date(2025, 3, 14, 9, 0, 0, 0, time.UTC)}
	for group, cluster := range []string{"dev", "eu"} {
		index := strconv.Itoa(group)
		seen.Decisions = append(seen.Decisions, &placement.PlacementDecision{
			ObjectMeta: metav1.ObjectMeta{Namespace: "fleet", Name: "web-" + index, Labels: map[string]string{
				placement.PlacementLabel: "web", placement.DecisionGroupIndexLabel: index,
			}},
			Status: placement.PlacementDecisionStatus{Decisions: []placement.ClusterDecision{{ClusterName: cluster}}},
		})
	}
	settings := func(_, level string) ([]children.Child, error) {
		return children.Of(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "settings"}, Data: map[string]string{"logLevel": level}}), nil
	}
	result, err := placement.Plan(owner, placement.Delivery{
		Placement: types.NamespacedName{Name: "web"},
		Strategy:  rollout.Strategy{Type: rollout.ProgressivePerGroup},
		Template:  placement.Render("info", settings),
	}, seen, placement.Options{})
	if err != nil {
		log.Fatal(err)
	}
	for _, cluster := range result.Status.Clusters {
		fmt.Println(cluster.Name, cluster.State)
	}
	// Output:
	// dev Progressing
	// eu ToApply
}

// Read SIG-Multicluster's decisions. For Sync, set Options.Getter to this function.
func ExampleMulticlusterGetter() {
	hub := reconciletest.NewCluster(&unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "multicluster.x-k8s.io/v1alpha1", "kind": "PlacementDecision",
		"metadata":  map[string]any{"namespace": "fleet", "name": "web-0", "labels": map[string]any{"multicluster.x-k8s.io/placement-key": "web"}},
		"decisions": []any{map[string]any{"clusterProfileRef": map[string]any{"name": "eu-1"}}},
	}})
	tracker, err := placement.NewTracker(types.NamespacedName{Namespace: "fleet", Name: "web"}, placement.MulticlusterGetter(hub), placement.Options{})
	if err != nil {
		log.Fatal(err)
	}
	added, _, err := tracker.GetClusterChanges()
	fmt.Println(added.UnsortedList(), err)
	// Output: [eu-1] <nil>
}

// Judge a ManifestWork by what its cluster has reported.
func ExampleManifestWorkHealth() {
	work := &unstructured.Unstructured{Object: map[string]any{
		"metadata": map[string]any{"generation": int64(2)},
		"status": map[string]any{"conditions": []any{
			map[string]any{"type": "Applied", "status": "True", "observedGeneration": int64(2)},
			map[string]any{"type": "Degraded", "status": "True", "observedGeneration": int64(2), "message": "its pods crash"},
		}},
	}}
	fmt.Println(placement.ManifestWorkHealth(work))
	// Output: Failed its pods crash
}
