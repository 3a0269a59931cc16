package ctrlkit_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/adapter"
	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/ctrlkit"
	"github.com/reconcilekit/reconcilekit/ctrlkit/ctrltest"
	"github.com/reconcilekit/reconcilekit/pool"
)

// Till is a custom resource that runs at the sites that it lists.
type Till struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Sites []string `json:"sites"`
	} `json:"spec"`
	Status adapter.YurtAppSetStatus `json:"status"`
}

// DeepCopyObject is what controller-gen would write.
func (t *Till) DeepCopyObject() runtime.Object {
	out := &Till{TypeMeta: t.TypeMeta, ObjectMeta: *t.DeepCopy(), Status: *t.Status.DeepCopy()}
	out.Spec.Sites = append(out.Spec.Sites, t.Spec.Sites...)
	return out
}

func reconcileTill(ctx context.Context, pass *ctrlkit.Pass, till *Till) error {
	podLabels := map[string]string{"till": till.Name}
	deployment := &pool.DeploymentTemplateSpec{}
	deployment.Spec.Template.Labels = podLabels
	deployment.Spec.Template.Spec.Containers = []corev1.Container{{Name: "till", Image: "till:1"}}
	set := &adapter.YurtAppSet{}
	set.Spec.Selector = &metav1.LabelSelector{MatchLabels: podLabels}
	set.Spec.WorkloadTemplate.DeploymentTemplate = deployment
	for _, site := range till.Spec.Sites {
		nodes := corev1.NodeSelectorRequirement{Key: "example.com/site", Operator: corev1.NodeSelectorOpIn, Values: []string{site}}
		set.Spec.Topology.Pools = append(set.Spec.Topology.Pools, adapter.Pool{
			Name: site, Replicas: ptr.To[int32](2),
			NodeSelectorTerm: corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{nodes}},
		})
	}
	_, err := pass.SyncYurtAppSet(ctx, set, &till.Status, adapter.Options{})
	return err
}

// Run two replicas at each site that the owner lists.
func ExamplePass_SyncYurtAppSet() {
	ctx := context.Background()
	kind := schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Till"}
	till := &Till{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "checkout"}}
	till.SetGroupVersionKind(kind)
	till.Spec.Sites = []string{"lyon", "oslo"}
	cluster := ctrltest.NewCluster(nil, till)
	c := ctrltest.NewClient(&cluster.Client, ctrltest.Options{})
	operator := c.ReconcileEach(&metav1.PartialObjectMetadata{TypeMeta: till.TypeMeta}, ctrlkit.For(kind, reconcileTill).Reconciler(c))
	if err := errors.Join(cluster.Settle(ctx, operator), cluster.Get(ctx, client.ObjectKeyFromObject(till), till)); err != nil {
		log.Fatal(err)
	}

	fmt.Println(till.Status.ReadyReplicas, "ready")
	fmt.Println("Ready:", meta.IsStatusConditionTrue(till.Status.Conditions, conditions.Ready))
	// Output:
	// 4 ready
	// Ready: true
}
