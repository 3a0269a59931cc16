package adapter_test

import (
	"context"
	"fmt"
	"log"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/adapter"
	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/reconciletest"
	"github.com/reconcilekit/reconcilekit/rollout"
)

// checkoutSet runs a shop's checkout at two sites.
func checkoutSet() *adapter.YurtAppSet {
	site := func(name string, replicas int32) adapter.Pool {
		return adapter.Pool{Name: name, Replicas: &replicas, NodeSelectorTerm: corev1.NodeSelectorTerm{
			MatchExpressions: []corev1.NodeSelectorRequirement{{Key: "example.com/site", Operator: "In", Values: []string{name}}},
		}}
	}
	return &adapter.YurtAppSet{
		TypeMeta:   metav1.TypeMeta{APIVersion: "apps.openyurt.io/v1alpha1", Kind: "YurtAppSet"},
		ObjectMeta: metav1.ObjectMeta{Name: "checkout", Namespace: "shop", UID: "5d1c7a2e"},
		Spec: adapter.YurtAppSetSpec{
			Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "checkout"}},
			WorkloadTemplate: adapter.WorkloadTemplate{DeploymentTemplate: &adapter.DeploymentTemplateSpec{
				Spec: appsv1.DeploymentSpec{Template: corev1.PodTemplateSpec{
					ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": "checkout"}},
					Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "checkout:1"}}},
				}},
			}},
			Topology: adapter.Topology{Pools: []adapter.Pool{site("lyon", 2), site("oslo", 1)}},
		},
	}
}

func ExampleSync() {
	ctx, set := context.Background(), checkoutSet()
	cluster := reconciletest.NewCluster(set)
	pass := func() {
		result, err := adapter.Sync(ctx, cluster, set, adapter.Options{})
		set.Status = result.Status // an operator publishes it, even beside an error
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(result.Plan)
		fmt.Println("Ready:", meta.IsStatusConditionTrue(set.Status.Conditions, "Ready"))
	}

	pass()
	if err := cluster.Advance(ctx, 0); err != nil { // the pods start
		log.Fatal(err)
	}
	pass()
	set.Spec.Topology.Pools[1].Replicas = ptr.To[int32](3)
	pass()
	// Output:
	// create ControllerRevision shop/checkout-3dilqn4k: the template is new
	// create Deployment shop/checkout-lyon-ntn306ie: pool lyon has no Deployment
	// create Deployment shop/checkout-oslo-7slccrq7: pool oslo has no Deployment
	// Ready: false
	// nothing to do
	// Ready: true
	// patch Deployment shop/checkout-oslo-7slccrq7: pool oslo goes from 1 to 3 replicas
	// Ready: false
}

// The canary takes a new image first, and the other pools wait for it.
func ExampleSync_rollout() {
	ctx, set := context.Background(), checkoutSet()
	set.Spec.RolloutStrategy = &pool.Rollout{
		Strategy: rollout.Strategy{Type: rollout.ProgressivePerGroup},
		Groups:   []pool.Group{{Name: "canary", Pools: []string{"oslo"}}},
	}
	cluster := reconciletest.NewCluster(set)
	for _, image := range []string{"checkout:1", "checkout:2", "checkout:2", "checkout:2"} {
		set.Spec.WorkloadTemplate.DeploymentTemplate.Spec.Template.Spec.Containers[0].Image = image
		result, err := adapter.Sync(ctx, cluster, set, adapter.Options{})
		if err != nil {
			log.Fatal(err)
		}
		a, b := result.Status.WorkloadSummary[0], result.Status.WorkloadSummary[1]
		fmt.Printf("%s: %s is %s, %s is %s\n", image, a.Pool, a.State, b.Pool, b.State)
		if err := cluster.Advance(ctx, 0); err != nil {
			log.Fatal(err)
		}
	}
	// Output:
	// checkout:1: lyon is Missing, oslo is Missing
	// checkout:2: oslo is Progressing, lyon is Held
	// checkout:2: lyon is Progressing, oslo is RolledOut
	// checkout:2: lyon is RolledOut, oslo is RolledOut
}

// Seven replicas are spread two to one, and no cluster is needed to see it.
func ExamplePlan() {
	set := checkoutSet()
	set.Spec.Topology.Pools[0].Replicas, set.Spec.Topology.Pools[1].Replicas = nil, nil
	set.Spec.Spread = &pool.ReplicaSpread{Replicas: 7, Pools: []pool.Weight{{Name: "lyon", Weight: ptr.To[int32](2)}}}

	result, err := adapter.Plan(set, adapter.Observed{}, adapter.Options{})
	if err != nil {
		log.Fatal(err)
	}
	for _, step := range result.Steps {
		if deployment, ok := step.Object.(*appsv1.Deployment); ok {
			fmt.Println(deployment.Labels[pool.PoolLabel], *deployment.Spec.Replicas)
		}
	}
	// Output:
	// lyon 5
	// oslo 2
}

// What a controller watches, and whom a child's event wakes.
func ExampleOwnerOf() {
	for _, kind := range adapter.ChildKinds(adapter.Options{}) {
		fmt.Printf("%T\n", kind)
	}
	result, err := adapter.Plan(checkoutSet(), adapter.Observed{}, adapter.Options{})
	if err != nil {
		log.Fatal(err)
	}
	child := result.Steps[0].Object
	fmt.Println(adapter.ChildSelector(adapter.Options{}).Matches(labels.Set(child.GetLabels())))
	fmt.Println(adapter.OwnerOf(child, schema.GroupKind{Group: "apps.openyurt.io", Kind: "YurtAppSet"}))
	// Output:
	// *v1.Deployment
	// *v1.StatefulSet
	// *v1.ControllerRevision
	// true
	// shop/checkout true
}

func ExampleDeploymentAdapter_ApplyPoolTemplate() {
	set := checkoutSet()
	set.Spec.Topology.Pools[1].Patch = &runtime.RawExtension{
		Raw: []byte(`{"spec":{"template":{"spec":{"containers":[{"name":"main","image":"checkout:1-arm"}]}}}}`),
	}

	var a adapter.DeploymentAdapter
	var deployment appsv1.Deployment
	if err := a.ApplyPoolTemplate(set, "oslo", "r1", 3, &deployment); err != nil {
		log.Fatal(err)
	}
	fmt.Println(*deployment.Spec.Replicas, deployment.Spec.Template.Spec.Containers[0].Image)
	fmt.Println(metav1.FormatLabelSelector(deployment.Spec.Selector))
	fmt.Println(a.IsExpected(&deployment, "r1"))
	// Output:
	// 3 checkout:1-arm
	// app=checkout,apps.openyurt.io/pool-name=oslo
	// true
}

func ExampleStrategicMergeByPatches() {
	old := corev1.Container{Name: "main", Env: []corev1.EnvVar{{Name: "LOG", Value: "info"}, {Name: "SITE", Value: "none"}}}
	for _, patch := range []string{`{"env":[{"name":"SITE","value":"oslo"}]}`, `{"env":[{"name":"SITE","valeu":"oslo"}]}`} {
		var patched corev1.Container
		if err := adapter.StrategicMergeByPatches(old, &runtime.RawExtension{Raw: []byte(patch)}, &patched); err != nil {
			fmt.Println(err)
			continue
		}
		fmt.Println(patched.Env[0].Value, patched.Env[1].Value)
	}
	// Output:
	// info oslo
	// invalid spec: patch.env[0].valeu: Forbidden: unknown field
}
