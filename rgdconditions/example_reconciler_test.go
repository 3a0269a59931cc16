package rgdconditions_test

import (
	"context"
	"fmt"
	"log"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilekit/reconcilekit/reconciletest"
	"github.com/reconcilekit/reconcilekit/rgdconditions"
	"github.com/reconcilekit/reconcilekit/rgdconditions/graphrevision"
)

// webApps is a builder and its graph, for one kind with no resources.
type webApps struct{}

func (w webApps) Build(context.Context, *unstructured.Unstructured, rgdconditions.RGDConfig) (rgdconditions.Graph, error) {
	return w, nil
}
func (webApps) TopologicalOrder() []string   { return nil }
func (webApps) Dependencies(string) []string { return nil }
func (webApps) CRD() *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{
		"metadata": map[string]any{"name": "webapps.kro.run"},
		"spec": map[string]any{
			"group": "kro.run", "scope": "Namespaced", "names": map[string]any{"kind": "WebApp", "plural": "webapps"},
			"versions": []any{map[string]any{"name": "v1", "served": true, "storage": true}},
		},
	}}
}

// announcer is a dynamic controller that only says what it is asked.
type announcer struct{}

func (announcer) Register(_ context.Context, r schema.GroupVersionResource, with rgdconditions.Registration) error {
	fmt.Println("serving", r.GroupResource(), "from revision", with.Serving.Revision)
	return nil
}
func (announcer) Deregister(context.Context, schema.GroupVersionResource) error { return nil }

// The calls that two controllers would make, made by hand on an in-memory cluster.
func ExampleResourceGraphDefinitionReconciler() {
	ctx := context.Background()
	definition := &rgdconditions.ResourceGraphDefinition{
		TypeMeta:   metav1.TypeMeta{APIVersion: "kro.run/v1alpha1", Kind: "ResourceGraphDefinition"},
		ObjectMeta: metav1.ObjectMeta{Name: "webapp"},
		Spec:       rgdconditions.ResourceGraphDefinitionSpec{Schema: &rgdconditions.Schema{APIVersion: "v1", Kind: "WebApp"}},
	}
	cluster := reconciletest.NewCluster(definition)

	registry, cfg := &rgdconditions.Registry{}, rgdconditions.Config{}
	compiler := rgdconditions.NewCompiler(cluster, webApps{}, registry, cfg)
	reconciler := rgdconditions.NewResourceGraphDefinitionReconciler(
		rgdconditions.APIClient{Client: cluster}, announcer{}, webApps{}, registry, cfg)

	pass := func() {
		result, err := reconciler.Reconcile(ctx, definition)
		if err != nil {
			log.Fatal(err)
		}
		ready := meta.FindStatusCondition(result.Status.Conditions, rgdconditions.Ready)
		fmt.Printf("Ready=%s (%s), requeue after %s\n", ready.Status, ready.Reason, result.RequeueAfter)
	}
	pass()
	if _, err := compiler.Reconcile(ctx, graphrevision.Name("webapp", 1)); err != nil {
		log.Fatal(err)
	}
	pass()
	if err := cluster.Advance(ctx, 0); err != nil { // the API server establishes the CRD
		log.Fatal(err)
	}
	pass()
	// Output:
	// Ready=Unknown (WaitingForGraphRevisionCompilation), requeue after 3s
	// Ready=Unknown (WaitingForEstablishment), requeue after 3s
	// serving webapps.kro.run from revision 1
	// Ready=True (Ready), requeue after 0s
}
