package ctrltest_test

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/ctrlkit/ctrltest"
)

func ExampleNewClient() {
	ctx := context.Background()
	cluster := ctrltest.NewCluster(nil)
	c := ctrltest.NewClient(&cluster.Client, ctrltest.Options{})

	settings := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "settings"}, Data: map[string]string{"mode": "slow"}}
	fmt.Println(c.Create(ctx, settings, client.FieldOwner("kubectl")))
	fmt.Println(c.Apply(ctx, coreac.ConfigMap("settings", "shop").WithData(map[string]string{"mode": "fast"}), client.FieldOwner("operator")))
	// Output:
	// <nil>
	// Apply failed with 1 conflict: conflict with "kubectl" using v1: .data.mode
}

func ExampleClient_IndexField() {
	ctx := context.Background()
	cluster := ctrltest.NewCluster(nil,
		&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "db-0"}, Spec: corev1.PodSpec{NodeName: "east"}},
		&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "db-1"}, Spec: corev1.PodSpec{NodeName: "west"}})
	c := ctrltest.NewClient(&cluster.Client, ctrltest.Options{})

	var pods corev1.PodList
	err := errors.Join(
		c.IndexField(ctx, &corev1.Pod{}, "node", func(pod client.Object) []string { return []string{pod.(*corev1.Pod).Spec.NodeName} }),
		c.List(ctx, &pods, client.MatchingFields{"node": "west"}))
	fmt.Println(len(pods.Items), pods.Items[0].Name, err)
	// Output: 1 db-1 <nil>
}
