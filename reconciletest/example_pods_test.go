package reconciletest_test

import (
	"context"
	"fmt"
	"log"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/reconciletest"
)

func ExampleCluster_Drain() {
	mustSucceed := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	databasePod := func(name string) *corev1.Pod {
		return &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "db", Image: "db:1"}}},
		}
	}
	ctx := context.Background()
	cluster := reconciletest.NewCluster(
		databasePod("db-0"), databasePod("db-1"), databasePod("db-2"),
		&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "east"}},
		&policyv1.PodDisruptionBudget{
			ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "db"},
			Spec:       policyv1.PodDisruptionBudgetSpec{MinAvailable: ptr.To(intstr.FromInt32(2)), Selector: &metav1.LabelSelector{}},
		},
	)
	cluster.SpreadOver("east", "west")
	mustSucceed(cluster.Advance(ctx, 0))

	kept, err := cluster.Drain(ctx, "east")
	fmt.Println("kept", kept, err)

	replacement := databasePod("db-3")
	mustSucceed(cluster.Create(ctx, replacement))
	mustSucceed(cluster.Advance(ctx, 0))
	mustSucceed(cluster.Get(ctx, types.NamespacedName{Namespace: "shop", Name: "db-3"}, replacement))
	kept, err = cluster.Drain(ctx, "east")
	fmt.Println("with a replacement on", replacement.Spec.NodeName, "kept", kept, err)
	// Output:
	// kept [shop/db-2] <nil>
	// with a replacement on west kept [] <nil>
}

func ExampleCluster_AnswerResizes() {
	mustSucceed := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	ctx, pod := context.Background(), &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "db-0"}}
	pod.Spec.Containers = []corev1.Container{{Name: "db", Image: "db:1"}}
	pod.Spec.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1")}
	cluster := reconciletest.NewCluster(pod)
	mustSucceed(cluster.Advance(ctx, 0))

	for _, answer := range []reconciletest.ResizeAnswer{
		reconciletest.ResizeUnsupported, reconciletest.ResizeRefused, reconciletest.ResizeDeferred, reconciletest.ResizeDone,
	} {
		cluster.AnswerResizes(func(*corev1.Pod) reconciletest.ResizeAnswer { return answer })
		err := cluster.ResizePod(ctx, pod, []byte(`{"spec":{"containers":[{"name":"db","resources":{"requests":{"cpu":"2"}}}]}}`))
		mustSucceed(cluster.Advance(ctx, 0))
		mustSucceed(cluster.Get(ctx, types.NamespacedName{Namespace: "shop", Name: "db-0"}, pod))
		fmt.Println("asks for", pod.Spec.Containers[0].Resources.Requests.Cpu(), "and has", pod.Status.ContainerStatuses[0].Resources.Requests.Cpu(), err)
	}
	// Output:
	// asks for 1 and has 1 the server could not find the requested resource (patch pods db-0)
	// asks for 1 and has 1 pods "db-0" is forbidden: the node is too small
	// asks for 2 and has 1 <nil>
	// asks for 2 and has 2 <nil>
}
