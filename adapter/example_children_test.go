package adapter_test

import (
	"context"
	"fmt"
	"log"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/reconcilekit/reconcilekit/adapter"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

// A Service for each site.
func ExampleResult_Children() {
	var set adapter.YurtAppSet
	if err := yaml.Unmarshal([]byte(`
apiVersion: apps.openyurt.io/v1alpha1
kind: YurtAppSet
metadata: {name: checkout, namespace: shop, uid: 5c1f0e2a}
spec:
  selector: {matchLabels: {app: checkout}}
  workloadTemplate:
    deploymentTemplate:
      spec:
        template:
          metadata: {labels: {app: checkout}}
          spec: {containers: [{name: web, image: "checkout:1"}]}
  topology:
    pools: [{name: lyon, replicas: 2}, {name: oslo, replicas: 1}]
`), &set); err != nil {
		log.Fatal(err)
	}
	ctx, cluster := context.Background(), reconciletest.NewCluster(&set)

	result, err := adapter.Sync(ctx, cluster, &set, adapter.Options{})
	if err != nil {
		log.Print(err) // it may be about one pool, and the others still need their Services
	}
	want, err := result.Children(func(site pool.Info) []children.Child {
		return children.Of(&corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Name: site.ObjectName()},
			Spec:       corev1.ServiceSpec{Selector: site.PodLabels, Ports: []corev1.ServicePort{{Port: 80}}},
		})
	})
	if err != nil {
		log.Fatal(err)
	}
	synced, err := children.Sync(ctx, cluster, &set, want, children.Options{})
	if err != nil {
		log.Fatal(err)
	}
	for _, service := range synced.Children {
		fmt.Println(service.Key, service.Health)
	}
	// Output:
	// shop/checkout-lyon Healthy
	// shop/checkout-oslo Healthy
}
