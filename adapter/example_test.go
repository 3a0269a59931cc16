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
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/adapter"
	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

// A shop's checkout runs at two sites.
func ExampleSync() {
	var set adapter.YurtAppSet
	if err := yaml.Unmarshal([]byte(`
apiVersion: apps.openyurt.io/v1alpha1
kind: YurtAppSet
metadata: {name: checkout, namespace: shop, uid: 5d1c7a2e}
spec:
  selector: {matchLabels: {app: checkout}}
  workloadTemplate:
    deploymentTemplate:
      spec:
        template:
          metadata: {labels: {app: checkout}}
          spec: {containers: [{name: main, image: "checkout:1"}]}
  topology:
    pools:
    - name: lyon
      replicas: 2
      nodeSelectorTerm: {matchExpressions: [{key: example.com/site, operator: In, values: [lyon]}]}
    - name: oslo
      replicas: 1
      nodeSelectorTerm: {matchExpressions: [{key: example.com/site, operator: In, values: [oslo]}]}
`), &set); err != nil {
		log.Fatal(err)
	}
	ctx, cluster := context.Background(), reconciletest.NewCluster(&set)
	pass := func() {
		result, err := adapter.Sync(ctx, cluster, &set, adapter.Options{})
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
	var set adapter.YurtAppSet
	if err := yaml.Unmarshal([]byte(`
apiVersion: apps.openyurt.io/v1alpha1
kind: YurtAppSet
metadata: {name: checkout, namespace: shop, uid: 5d1c7a2e}
spec:
  selector: {matchLabels: {app: checkout}}
  workloadTemplate:
    deploymentTemplate:
      spec:
        template:
          metadata: {labels: {app: checkout}}
          spec: {containers: [{name: main, image: "checkout:1"}]}
  topology:
    pools:
    - {name: lyon, replicas: 2}
    - {name: oslo, replicas: 1}
  rolloutStrategy:
    type: ProgressivePerGroup
    groups: [{name: canary, pools: [oslo]}]
`), &set); err != nil {
		log.Fatal(err)
	}
	ctx, cluster := context.Background(), reconciletest.NewCluster(&set)
	for _, image := range []string{"checkout:1", "checkout:2", "checkout:2", "checkout:2"} {
		set.Spec.WorkloadTemplate.DeploymentTemplate.Spec.Template.Spec.Containers[0].Image = image
		result, err := adapter.Sync(ctx, cluster, &set, adapter.Options{})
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
	var set adapter.YurtAppSet
	if err := yaml.Unmarshal([]byte(`
apiVersion: apps.openyurt.io/v1alpha1
kind: YurtAppSet
metadata: {name: checkout, namespace: shop, uid: 5d1c7a2e}
spec:
  selector: {matchLabels: {app: checkout}}
  workloadTemplate:
    deploymentTemplate:
      spec:
        template:
          metadata: {labels: {app: checkout}}
          spec: {containers: [{name: main, image: "checkout:1"}]}
  topology:
    pools:
    - name: lyon
    - name: oslo
  spread: {replicas: 7, pools: [{name: lyon, weight: 2}]}
`), &set); err != nil {
		log.Fatal(err)
	}

	result, err := adapter.Plan(&set, adapter.Observed{}, adapter.Options{})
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
	child := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{
		Namespace: "shop", Name: "checkout-lyon-ntn306ie", Labels: map[string]string{pool.PoolLabel: "lyon"},
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps.openyurt.io/v1alpha1", Kind: "YurtAppSet", Name: "checkout", Controller: ptr.To(true)}},
	}}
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
	var set adapter.YurtAppSet
	if err := yaml.Unmarshal([]byte(`
apiVersion: apps.openyurt.io/v1alpha1
kind: YurtAppSet
metadata: {name: checkout, namespace: shop, uid: 5d1c7a2e}
spec:
  selector: {matchLabels: {app: checkout}}
  workloadTemplate:
    deploymentTemplate:
      spec:
        template:
          metadata: {labels: {app: checkout}}
          spec: {containers: [{name: main, image: "checkout:1"}]}
  topology:
    pools:
    - name: oslo
      patch: {spec: {template: {spec: {containers: [{name: main, image: "checkout:1-arm"}]}}}}
`), &set); err != nil {
		log.Fatal(err)
	}

	var a adapter.DeploymentAdapter
	var deployment appsv1.Deployment
	if err := a.ApplyPoolTemplate(&set, "oslo", "r1", 3, &deployment); err != nil {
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
