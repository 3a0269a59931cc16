package instances_test

import (
	"context"
	"fmt"
	"log"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/reconciletest"
	"github.com/reconcilekit/reconcilekit/rgdconditions"
	"github.com/reconcilekit/reconcilekit/rgdconditions/instances"
)

// site is a graph of one ConfigMap, named after the instance, and its own evaluation.
type site struct{ name string }

func (site) TopologicalOrder() []string      { return []string{"settings"} }
func (site) Dependencies(string) []string    { return nil }
func (site) CRD() *unstructured.Unstructured { return nil }
func (site) Resource(string) instances.Resource {
	return instances.Resource{Kind: schema.GroupVersionKind{Version: "v1", Kind: "ConfigMap"}, Namespaced: true}
}

func (site) Evaluate(instance *unstructured.Unstructured) (instances.Evaluation, error) {
	return site{instance.GetName()}, nil
}

func (s site) Render(string) ([]*unstructured.Unstructured, error) {
	return []*unstructured.Unstructured{{Object: map[string]any{
		"apiVersion": "v1", "kind": "ConfigMap", "metadata": map[string]any{"name": s.name + "-settings"},
	}}}, nil
}
func (site) Included(string) (bool, error)                             { return true, nil }
func (site) Observe(string, []*unstructured.Unstructured) error        { return nil }
func (site) Status() (map[string]any, error)                           { return nil, nil }
func (site) Conditions([]metav1.Condition) ([]metav1.Condition, error) { return nil, nil }

// printingPass stands in for a *ctrlkit.Pass.
type printingPass struct {
	client   reconcilekit.Client
	instance reconcilekit.Object
}

func (p printingPass) SyncChildren(ctx context.Context, want []children.Child, opts children.Options) (children.Result, error) {
	return children.Sync(ctx, p.client, p.instance, want, opts)
}

func (printingPass) Mark(conditionType string, _ metav1.ConditionStatus, reason, message string) {
	if conditionType == instances.ResourcesReady {
		fmt.Printf("%s: %s\n", reason, message)
	}
}

func ExampleSync() {
	ctx := context.Background()
	instance := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "kro.run/v1alpha1", "kind": "Site", "metadata": map[string]any{"namespace": "prod", "name": "shop"},
	}}
	cluster := reconciletest.NewCluster(instance)
	registration := rgdconditions.Registration{Serving: rgdconditions.Entry{Revision: 1, Graph: site{}}}

	for range 2 { // the ConfigMap's creation brings the second pass
		if err := cluster.Get(ctx, types.NamespacedName{Namespace: "prod", Name: "shop"}, instance); err != nil {
			log.Fatal(err)
		}
		if err := instances.Sync(ctx, printingPass{cluster, instance}, cluster, instance, registration, instances.Options{}); err != nil {
			log.Fatal(err)
		}
		state, _, _ := unstructured.NestedString(instance.Object, "status", "state")
		fmt.Println(state, instance.GetFinalizers())
	}
	// Output:
	// NotReady: settings: ConfigMap prod/shop-settings does not exist yet
	// IN_PROGRESS [kro.run/finalizer]
	// AllResourcesReady: every resource is up to date and ready
	// ACTIVE [kro.run/finalizer]
}
