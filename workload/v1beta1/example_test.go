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

const manifest = `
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
`

func tillSet() *v1beta1.YurtAppSet {
	var set v1beta1.YurtAppSet
	if err := yaml.Unmarshal([]byte(manifest), &set); err != nil {
		log.Fatal(err)
	}
	return &set
}

func nodePools() []v1beta1.NodePool {
	return []v1beta1.NodePool{
		{ObjectMeta: metav1.ObjectMeta{Name: "cloud"}},
		{ObjectMeta: metav1.ObjectMeta{Name: "lab"}},
		{ObjectMeta: metav1.ObjectMeta{Name: "lyon", Labels: map[string]string{"tier": "edge"}}},
	}
}

func ExamplePlan() {
	result, err := v1beta1.Plan(tillSet(), v1beta1.Observed{Pools: nodePools()}, v1beta1.Options{})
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
	ctx, set := context.Background(), tillSet()
	cluster := reconciletest.NewCluster(set)
	for range 2 {
		result, err := v1beta1.Sync(ctx, cluster, set, nodePools(), v1beta1.Options{})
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
