package reconciletest_test

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit/reconciletest"
)

func ExampleClient_Send() {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "db-0"}}
	cluster := reconciletest.NewCluster(pod)

	err := cluster.Send(context.Background(), reconciletest.Request{
		Verb: reconciletest.Patch, Subresource: "status", Object: pod,
		PatchType: types.MergePatchType, Patch: []byte(`{"status":{"message":"restoring"}}`),
	})
	fmt.Println(cluster.Writes(), err)
	// Output: [patch status Pod shop/db-0 (status.message)] <nil>
}
