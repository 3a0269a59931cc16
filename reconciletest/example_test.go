package reconciletest_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func inShop(name string) types.NamespacedName {
	return types.NamespacedName{Namespace: "shop", Name: name}
}

func podsOf(app, image string) (*metav1.LabelSelector, corev1.PodTemplateSpec) {
	labels := map[string]string{"app": app}
	return &metav1.LabelSelector{MatchLabels: labels}, corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: labels},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: app, Image: image}}},
	}
}

func settings(image string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "settings"}, Data: map[string]string{"image": image}}
}

// operator returns the reconciler under test, which keeps a Deployment on the
// image that a ConfigMap names.
func operator(c reconcilekit.Client) reconciletest.ReconcileFunc {
	return func(ctx context.Context) (time.Duration, error) {
		var config corev1.ConfigMap
		if err := c.Get(ctx, inShop("settings"), &config); err != nil {
			return 0, err
		}
		web := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"}}
		web.Spec.Replicas = ptr.To[int32](2)
		web.Spec.Selector, web.Spec.Template = podsOf("web", "")
		err := c.Get(ctx, inShop("web"), web)
		container, image := &web.Spec.Template.Spec.Containers[0], config.Data["image"]
		switch {
		case apierrors.IsNotFound(err):
			container.Image = image
			return 0, c.Create(ctx, web)
		case err == nil && container.Image != image:
			container.Image = image
			return 0, c.Update(ctx, web)
		}
		return 0, err
	}
}

func ExampleNewCluster() {
	ctx := context.Background()
	cluster := reconciletest.NewCluster(settings("shop:1"))
	check(cluster.Settle(ctx, operator(cluster)))

	var web appsv1.Deployment
	check(cluster.Get(ctx, types.NamespacedName{Namespace: "shop", Name: "web"}, &web))
	fmt.Println(web.Status.AvailableReplicas, "available after", cluster.Writes())
	// Output: 2 available after [create Deployment shop/web]
}

func ExampleCluster_NeverReady() {
	ctx := context.Background()
	cluster := reconciletest.NewCluster(settings("shop:bad"))
	cluster.NeverReady(func(pod *corev1.Pod) bool { return pod.Spec.Containers[0].Image == "shop:bad" })
	check(cluster.Settle(ctx, operator(cluster)))

	var web appsv1.Deployment
	check(cluster.Get(ctx, inShop("web"), &web))
	for _, condition := range web.Status.Conditions {
		fmt.Println(condition.Type, condition.Status, condition.Reason)
	}
	// Output:
	// Available False MinimumReplicasUnavailable
	// Progressing False ProgressDeadlineExceeded
}

func ExampleCluster_Advance() {
	ctx := context.Background()
	db := &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "db"}}
	db.Spec.Replicas, db.Spec.MinReadySeconds = ptr.To[int32](3), 60
	db.Spec.Selector, db.Spec.Template = podsOf("db", "db:1")
	cluster := reconciletest.NewCluster(db)
	for range 3 {
		check(cluster.Advance(ctx, time.Minute))
		check(cluster.Get(ctx, inShop("db"), db))
		fmt.Println(cluster.Clock().Now().Format(time.TimeOnly), db.Status.AvailableReplicas)
	}
	// Output:
	// 00:01:00 1
	// 00:02:00 2
	// 00:03:00 3
}

func ExampleCluster_AddWebhook() {
	cluster := reconciletest.NewCluster()
	cluster.AddWebhook(func(obj, old reconcilekit.Object) error {
		if pod, ok := obj.(*corev1.Pod); ok && old == nil {
			pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: "proxy", Image: "proxy:1"})
		}
		return nil
	})
	db := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "db"}}
	db.Spec.Containers = []corev1.Container{{Name: "db", Image: "db:1"}}
	check(cluster.Create(context.Background(), db))
	fmt.Println(db.Spec.Containers[1].Name, db.Spec.Containers[1].ImagePullPolicy)
	// Output: proxy IfNotPresent
}

func ExampleCluster_AddStandIn() {
	ctx := context.Background()
	shop := &networkingv1.Ingress{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "shop"}}
	cluster := reconciletest.NewCluster(shop)
	cluster.AddStandIn("ingress controller", func(ctx context.Context, c *reconciletest.Client) (time.Duration, error) {
		var all networkingv1.IngressList
		err := c.List(ctx, "", nil, &all)
		for _, ingress := range all.Items {
			ingress.Status.LoadBalancer.Ingress = []networkingv1.IngressLoadBalancerIngress{{Hostname: ingress.Name + ".example.com"}}
			err = errors.Join(err, c.UpdateStatus(ctx, &ingress))
		}
		return 0, err
	})
	check(cluster.Advance(ctx, 0))
	check(cluster.Get(ctx, inShop("shop"), shop))
	fmt.Println(shop.Status.LoadBalancer.Ingress[0].Hostname)
	// Output: shop.example.com
}

func ExampleClient_Lagging() {
	ctx := context.Background()
	cluster := reconciletest.NewCluster(settings("shop:1"))
	reconcile := operator(cluster.Lagging(&appsv1.Deployment{}))
	for range 2 {
		_, err := reconcile(ctx)
		fmt.Println(err)
	}
	// Output:
	// <nil>
	// deployments.apps "web" already exists
}

func ExampleClient_Intercept() {
	cluster := reconciletest.NewCluster(settings("shop:1"))
	faulty := cluster.Intercept(func(call reconciletest.Call, do func() error) error {
		if call.Verb == reconciletest.Get && call.Kind == "Deployment" {
			return errors.New("connection refused")
		}
		return do()
	})
	_, err := operator(faulty)(context.Background())
	fmt.Println(err, cluster.Writes())
	// Output: connection refused []
}

func upgrade() reconciletest.Scenario {
	return reconciletest.Scenario{
		Setup: func() *reconciletest.Cluster { return reconciletest.NewCluster(settings("shop:1")) },
		Start: func(env reconciletest.Env) reconciletest.ReconcileFunc { return operator(env.Client) },
		Steps: []reconciletest.Action{{Name: "upgrade", Do: func(ctx context.Context, c *reconciletest.Cluster) error {
			return c.Update(ctx, settings("shop:2"))
		}}},
		Invariant: func(_ context.Context, _ *reconciletest.Cluster, w reconciletest.Write) error {
			if w.By == reconciletest.Reconciler && w.Verb == reconciletest.Delete {
				return errors.New("an upgrade must delete nothing")
			}
			return nil
		},
		Check: func(ctx context.Context, c *reconciletest.Cluster) error {
			var web appsv1.Deployment
			if err := c.Get(ctx, inShop("web"), &web); err != nil || web.Spec.Template.Spec.Containers[0].Image != "shop:2" {
				return errors.Join(errors.New("not upgraded"), err)
			}
			return nil
		},
	}
}

func ExampleScenario_Explore() {
	report, err := upgrade().Explore(context.Background())
	fmt.Println(report.Histories > 100, err)
	// Output: true <nil>
}

func ExampleScenario_Soak() {
	report, err := upgrade().Soak(context.Background(), 1, 50)
	fmt.Println(report.Histories, err)
	// Output: 50 <nil>
}

// This reconciler creates a pod under a generated name whenever it lists none.
func ExampleScenario_Replay() {
	scenario := reconciletest.Scenario{
		Setup: func() *reconciletest.Cluster { return reconciletest.NewCluster() },
		Start: func(env reconciletest.Env) reconciletest.ReconcileFunc {
			return func(ctx context.Context) (time.Duration, error) {
				var have corev1.PodList
				if err := env.Client.List(ctx, "shop", nil, &have); err != nil || len(have.Items) > 0 {
					return 0, err
				}
				worker := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", GenerateName: "worker-"}}
				worker.Spec.Containers = []corev1.Container{{Name: "worker", Image: "worker:1"}}
				return 0, env.Client.Create(ctx, worker)
			}
		},
	}
	_, err := scenario.Explore(context.Background())
	fmt.Println(err)

	var failure *reconciletest.HistoryError
	if errors.As(err, &failure) {
		cluster, _ := scenario.Replay(context.Background(), failure.Seed)
		fmt.Println(len(cluster.Writes()), "writes on replay")
	}
	// Output:
	// at the end, the cluster differs from an undisturbed one:
	// 	Pod shop/worker-#2 should not exist
	// 	Pod shop/worker-#3 should not exist
	// 	Pod shop/worker-#4 should not exist
	// seed "lag@3":
	// 	  reconciler: create Pod shop/worker-cdn6r
	// 	fault "lag" at call 3 (list Pod shop)
	// 	  reconciler: create Pod shop/worker-dg2zb
	// 	  reconciler: create Pod shop/worker-fjfvs
	// 	  reconciler: create Pod shop/worker-glrqc
	// 4 writes on replay
}

func ExampleDiff() {
	ctx := context.Background()
	fresh := reconciletest.NewCluster(settings("shop:2"))
	check(fresh.Settle(ctx, operator(fresh)))
	upgraded, err := upgrade().Run(ctx)
	check(err)
	fmt.Println(reconciletest.Diff(fresh, upgraded, nil))

	check(upgraded.Update(ctx, settings("shop:3")))
	fmt.Println(reconciletest.Diff(fresh, upgraded, nil))
	// Output:
	// []
	// [ConfigMap shop/settings: data.image is "shop:3", want "shop:2"]
}
