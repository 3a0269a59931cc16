package ctrlkit_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/ctrlkit"
	"github.com/reconcilekit/reconcilekit/ctrlkit/ctrltest"
	"github.com/reconcilekit/reconcilekit/placement"
	"github.com/reconcilekit/reconcilekit/rollout"
)

// Logging is a custom resource that sets the log level of many clusters.
type Logging struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Level string `json:"level"`
	} `json:"spec"`
	Status placement.Status `json:"status"`
}

// DeepCopyObject is what controller-gen would write.
func (l *Logging) DeepCopyObject() runtime.Object {
	return &Logging{TypeMeta: l.TypeMeta, ObjectMeta: *l.DeepCopy(), Spec: l.Spec, Status: *l.Status.DeepCopy()}
}

func reconcileLogging(ctx context.Context, pass *ctrlkit.Pass, logging *Logging) error {
	_, err := pass.SyncPlacement(ctx, placement.Delivery{
		Placement: client.ObjectKey{Name: "web"},
		Strategy:  rollout.Strategy{Type: rollout.All},
		Template: placement.Render(logging.Spec.Level, func(_, level string) ([]children.Child, error) {
			return children.Of(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "logging"}, Data: map[string]string{"level": level}}), nil
		}),
	}, &logging.Status, placement.Options{})
	return err
}

// Put a ConfigMap into the namespace of each cluster that a Placement chose.
func ExamplePass_SyncPlacement() {
	ctx := context.Background()
	kind := schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Logging"}
	logging := &Logging{ObjectMeta: metav1.ObjectMeta{Namespace: "fleet", Name: "web"}}
	logging.SetGroupVersionKind(kind)
	logging.Spec.Level = "info"
	decision := &unstructured.Unstructured{Object: map[string]any{ // the scheduler writes this
		"apiVersion": placement.GroupVersion.String(), "kind": "PlacementDecision",
		"metadata": map[string]any{"namespace": "fleet", "name": "web-1", "labels": map[string]any{placement.PlacementLabel: "web"}},
		"status":   map[string]any{"decisions": []any{map[string]any{"clusterName": "lima"}, map[string]any{"clusterName": "oslo"}}},
	}}
	hub := ctrltest.NewCluster(nil, logging, decision)
	c := ctrltest.NewClient(&hub.Client, ctrltest.Options{})
	operator := c.ReconcileEach(&metav1.PartialObjectMetadata{TypeMeta: logging.TypeMeta}, ctrlkit.For(kind, reconcileLogging).Reconciler(c))
	if err := errors.Join(hub.Settle(ctx, operator), hub.Get(ctx, client.ObjectKeyFromObject(logging), logging)); err != nil {
		log.Fatal(err)
	}

	for _, cluster := range logging.Status.Clusters {
		var delivered corev1.ConfigMap
		if err := hub.Get(ctx, client.ObjectKey{Namespace: cluster.Name, Name: "logging"}, &delivered); err != nil {
			log.Fatal(err)
		}
		fmt.Println(cluster.Name, cluster.State, delivered.Data["level"])
	}
	fmt.Println("Ready:", meta.IsStatusConditionTrue(logging.Status.Conditions, conditions.Ready))
	// Output:
	// lima Succeeded info
	// oslo Succeeded info
	// Ready: true
}
