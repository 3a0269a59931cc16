package v1beta1_test

import (
	"context"
	"fmt"
	"log"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/reconcilekit/reconcilekit/reconciletest"
	"github.com/reconcilekit/reconcilekit/workload/v1beta1"
)

// Tweaks give the edge pools another image and the cloud more replicas.
func ExamplePlan() {
	var set v1beta1.YurtAppSet
	if err := yaml.Unmarshal([]byte(`
apiVersion: apps.openyurt.io/v1beta1
kind: YurtAppSet
metadata: {name: till, namespace: shop, uid: 9d3a5d1c}
spec:
  nodepoolSelector: {matchLabels: {tier: edge}}
  pools: [cloud]
  workload:
    workloadTemplate:
      deploymentTemplate:
        spec:
          replicas: 1
          selector: {matchLabels: {app: till}}
          template:
            metadata: {labels: {app: till}}
            spec:
              initContainers: [{name: migrate, image: "migrate:1"}]
              containers: [{name: main, image: "till:1", args: [--site=none]}]
    workloadTweaks:
    - nodepoolSelector: {matchLabels: {tier: edge}}
      tweaks:
        containerImages: [{name: main, targetImage: "till:1-arm"}]
        patches:
        - {operation: replace, path: /spec/template/spec/containers/0/args/0, value: "--site={{nodepool-name}}"}
    - pools: [cloud]
      tweaks: {replicas: 3}
`), &set); err != nil {
		log.Fatal(err)
	}
	pools := []v1beta1.NodePool{
		{ObjectMeta: metav1.ObjectMeta{Name: "cloud"}},
		{ObjectMeta: metav1.ObjectMeta{Name: "lab"}},
		{ObjectMeta: metav1.ObjectMeta{Name: "lyon", Labels: map[string]string{"tier": "edge"}}},
	}
	result, err := v1beta1.Plan(&set, v1beta1.Observed{Pools: pools}, v1beta1.Options{})
	if err != nil {
		log.Fatal(err)
	}
	for _, step := range result.Steps {
		if d, ok := step.Object.(*appsv1.Deployment); ok {
			pod := d.Spec.Template.Spec
			fmt.Println(pod.NodeSelector, *d.Spec.Replicas, pod.Containers[0].Image, pod.Containers[0].Args)
		}
	}
	// Output:
	// map[apps.openyurt.io/nodepool:cloud] 3 till:1 [--site=none]
	// map[apps.openyurt.io/nodepool:lyon] 1 till:1-arm [--site=lyon]
}

func ExampleSync() {
	var set v1beta1.YurtAppSet
	if err := yaml.Unmarshal([]byte(`
apiVersion: apps.openyurt.io/v1beta1
kind: YurtAppSet
metadata: {name: till, namespace: shop, uid: 9d3a5d1c}
spec:
  pools: [cloud, lyon]
  workload:
    workloadTemplate:
      deploymentTemplate:
        spec:
          selector: {matchLabels: {app: till}}
          template:
            metadata: {labels: {app: till}}
            spec: {containers: [{name: main, image: "till:1"}]}
`), &set); err != nil {
		log.Fatal(err)
	}
	pools := []v1beta1.NodePool{{ObjectMeta: metav1.ObjectMeta{Name: "cloud"}}, {ObjectMeta: metav1.ObjectMeta{Name: "lyon"}}}
	ctx, cluster := context.Background(), reconciletest.NewCluster(&set)
	for range 2 {
		result, err := v1beta1.Sync(ctx, cluster, &set, pools, v1beta1.Options{})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%d writes, %d workloads ready\n", len(result.Steps), result.Status.ReadyWorkloads)
		if err := cluster.Advance(ctx, 0); err != nil { // the pods start
			log.Fatal(err)
		}
	}
	// Output:
	// 3 writes, 0 workloads ready
	// 0 writes, 2 workloads ready
}
