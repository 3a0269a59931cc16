package ctrlkit_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/ctrlkit"
	"github.com/reconcilekit/reconcilekit/ctrlkit/ctrltest"
	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/workload"
)

// Gateway is a custom resource that runs an image in every zone.
type Gateway struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Image    string `json:"image"`
		Replicas int32  `json:"replicas"`
	} `json:"spec"`
	Status workload.YurtAppDaemonStatus `json:"status"`
}

// DeepCopyObject is what controller-gen would write.
func (g *Gateway) DeepCopyObject() runtime.Object {
	return &Gateway{TypeMeta: g.TypeMeta, ObjectMeta: *g.DeepCopy(), Spec: g.Spec, Status: *g.Status.DeepCopy()}
}

func reconcileGateway(ctx context.Context, pass *ctrlkit.Pass, gateway *Gateway) error {
	podLabels := map[string]string{"gateway": gateway.Name}
	deployment := &pool.DeploymentTemplateSpec{}
	deployment.Spec.Template.Labels = podLabels
	deployment.Spec.Template.Spec.Containers = []corev1.Container{{Name: "proxy", Image: gateway.Spec.Image}}
	daemon := &workload.YurtAppDaemon{Spec: workload.YurtAppDaemonSpec{
		Selector:         &metav1.LabelSelector{MatchLabels: podLabels},
		NodePoolSelector: &metav1.LabelSelector{}, // every zone
		WorkloadTemplate: pool.WorkloadTemplate{DeploymentTemplate: deployment},
		Spread:           &pool.ReplicaSpread{Replicas: gateway.Spec.Replicas},
	}}
	_, err := pass.SyncYurtAppDaemon(ctx, daemon, listZones, &gateway.Status, workload.Options{})
	return err
}

func listZones(ctx context.Context, r reconcilekit.Reader) ([]workload.NodePool, error) {
	var nodes corev1.NodeList
	err := r.List(ctx, "", labels.Everything(), &nodes)
	return workload.PoolsFromNodes(nodes.Items, corev1.LabelTopologyZone), err
}

// Divide six replicas among the cluster's zones, with a Deployment in each.
func ExamplePass_SyncYurtAppDaemon() {
	ctx := context.Background()
	kind := schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Gateway"}
	gateway := &Gateway{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "edge"}}
	gateway.SetGroupVersionKind(kind)
	gateway.Spec.Image, gateway.Spec.Replicas = "proxy:1", 6
	node := func(zone string) *corev1.Node {
		return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: zone + "-1", Labels: map[string]string{corev1.LabelTopologyZone: zone}}}
	}
	cluster := ctrltest.NewCluster(nil, gateway, node("east"), node("west"))
	c := ctrltest.NewClient(&cluster.Client, ctrltest.Options{})
	operator := c.ReconcileEach(&metav1.PartialObjectMetadata{TypeMeta: gateway.TypeMeta}, ctrlkit.For(kind, reconcileGateway).Reconciler(c))
	if err := errors.Join(cluster.Settle(ctx, operator), cluster.Get(ctx, client.ObjectKeyFromObject(gateway), gateway)); err != nil {
		log.Fatal(err)
	}

	for _, zone := range gateway.Status.WorkloadSummary {
		fmt.Println(zone.Pool, zone.State, zone.ReadyReplicas)
	}
	fmt.Println("Ready:", meta.IsStatusConditionTrue(gateway.Status.Conditions, conditions.Ready))
	// Output:
	// east RolledOut 3
	// west RolledOut 3
	// Ready: true
}
