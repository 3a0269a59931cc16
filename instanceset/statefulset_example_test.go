package instanceset_test

import (
	"context"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/instanceset"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

func ExampleFromStatefulSet() {
	orPanic := func(err error) {
		if err != nil {
			panic(err)
		}
	}
	app := map[string]string{"app": "orders"}
	sts := &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "orders"}, Spec: appsv1.StatefulSetSpec{
		Replicas: ptr.To[int32](2), ServiceName: "orders", Selector: &metav1.LabelSelector{MatchLabels: app},
		Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: app},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "postgres", Image: "postgres:16"}}},
		},
	}}
	ctx, cluster := context.Background(), reconciletest.NewCluster()
	orPanic(cluster.Create(ctx, sts.DeepCopy()))
	orPanic(cluster.Settle(ctx, nil))

	spec, opts, err := instanceset.FromStatefulSet(sts)
	orPanic(err)
	set := &instanceset.InstanceSet{ObjectMeta: metav1.ObjectMeta{Namespace: sts.Namespace, Name: sts.Name}, Spec: spec}

	set.SetGroupVersionKind(instanceset.GroupVersion.WithKind("InstanceSet"))
	orPanic(cluster.Create(ctx, set))
	orPanic(cluster.DeleteWith(ctx, sts, metav1.DeletePropagationOrphan))
	opts.Clock = cluster.Clock()
	orPanic(cluster.Settle(ctx, func(ctx context.Context) (time.Duration, error) {
		result, err := instanceset.Sync(ctx, cluster, set, opts)
		for _, step := range result.Steps {
			if _, ok := step.Object.(*corev1.Pod); ok {
				fmt.Println(step)
			}
		}
		return result.RequeueAfter, err
	}))
	// Output:
	// patch Pod shop/orders-0: takes over a pod that is up to date
	// patch Pod shop/orders-1: takes over a pod that is up to date
}

func ExampleToStatefulSet() {
	orPanic := func(err error) {
		if err != nil {
			panic(err)
		}
	}
	set := &instanceset.InstanceSet{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "orders"}}
	set.SetGroupVersionKind(instanceset.GroupVersion.WithKind("InstanceSet"))
	set.Spec.Replicas = ptr.To[int32](3)
	set.Spec.Template.Spec.Containers = []corev1.Container{{Name: "postgres", Image: "postgres:16"}}

	set.Spec.OfflineInstances = []string{"orders-0"}
	sts, err := instanceset.ToStatefulSet(set, instanceset.Options{})
	orPanic(err)
	fmt.Println(*sts.Spec.Replicas, "pods from", sts.Spec.Ordinals.Start, "in", sts.Spec.ServiceName)

	set.Spec.OfflineInstances = []string{"orders-1"}
	_, err = instanceset.ToStatefulSet(set, instanceset.Options{})
	fmt.Println(err)
	// Output:
	// 3 pods from 1 in orders-headless
	// invalid spec: spec.offlineInstances: Forbidden: a StatefulSet cannot skip an ordinal
}

func ExampleHandBack() {
	orPanic := func(err error) {
		if err != nil {
			panic(err)
		}
	}
	set := &instanceset.InstanceSet{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "orders", UID: "7c9e6679"}}
	set.SetGroupVersionKind(instanceset.GroupVersion.WithKind("InstanceSet"))
	set.Spec.Replicas = ptr.To[int32](2)
	set.Spec.Template.Spec.Containers = []corev1.Container{{Name: "postgres", Image: "postgres:16"}}
	ctx, cluster := context.Background(), reconciletest.NewCluster(set)
	opts := instanceset.Options{Clock: cluster.Clock()}
	orPanic(cluster.Settle(ctx, func(ctx context.Context) (time.Duration, error) {
		result, err := instanceset.Sync(ctx, cluster, set, opts)
		return result.RequeueAfter, err
	}))

	done := false
	orPanic(cluster.Settle(ctx, func(ctx context.Context) (time.Duration, error) {
		sts, err := instanceset.ToStatefulSet(set, opts)
		if err != nil {
			return 0, err
		}
		result, err := instanceset.HandBack(ctx, cluster, set, sts, opts) // in place of Sync
		for _, step := range result.Steps {
			if _, ok := step.Object.(*appsv1.ControllerRevision); !ok {
				fmt.Println(step)
			}
		}
		done = result.Done
		return result.RequeueAfter, err
	}))
	fmt.Println("done:", done)
	// Output:
	// create StatefulSet shop/orders: restarts and deletes nothing until it has all pods
	// patch Pod shop/orders-0: releases a pod that is up to date
	// patch Pod shop/orders-1: releases a pod that is up to date
	// patch StatefulSet shop/orders: gets its update strategy and retention policy
	// done: true
}
