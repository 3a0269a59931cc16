package children_test

import (
	"context"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

func ExampleSync() {
	ctx := context.Background()
	owner := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "orders", UID: "7c9e6679"}} // your resource
	client := reconciletest.NewCluster(owner)

	config := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "orders"}, Data: map[string]string{"level": "info"}}
	service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: "orders"}}
	service.Spec.Ports = []corev1.ServicePort{{Port: 5432}}

	result, err := children.Sync(ctx, client, owner, children.Of(config, service), children.Options{})
	fmt.Println(result.Condition.Status, result.Condition.Message, err)

	result, _ = children.Sync(ctx, client, owner, children.Of(config, service), children.Options{})
	fmt.Println(result.Plan)

	config.Data["level"] = "debug"
	result, _ = children.Sync(ctx, client, owner, children.Of(config), children.Options{})
	fmt.Println(result.Plan)
	// Output:
	// True 2 of 2 children are healthy <nil>
	// nothing to do
	// patch ConfigMap shop/orders: changes data.level
	// delete Service shop/orders: it is no longer wanted
	// patch ServiceAccount shop/orders: notes where its children are
}

func ExamplePlan() {
	owner := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "orders"}} // your resource
	login := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "login"}, StringData: map[string]string{"password": "generated"}}
	migrate := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: "migrate"}}
	api := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: "api"}}
	api.Spec.Template.Spec.Containers = []corev1.Container{{Name: "api", Image: "orders:2"}}

	want := []children.Child{
		{Object: login, CreateOnce: true, Retention: children.Retain},
		{Object: migrate, After: []reconcilekit.Object{login}, Recreate: true},
		{Object: api, After: []reconcilekit.Object{migrate}, RestartOn: []reconcilekit.Object{login}},
	}
	result, err := children.Plan(owner, want, children.Observed{Now: time.Now()}, children.Options{})
	fmt.Printf("%v\nerror: %v\n", result.Plan, err)
	// Output:
	// patch ServiceAccount shop/orders: notes where its children are
	// create Secret shop/login: it does not exist
	// create Job shop/migrate: it does not exist
	// wait: Deployment shop/api: it waits for Secret shop/login
	// look again in 1s
	// error: <nil>
}

func ExampleObserve() {
	ctx := context.Background()
	owner := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "orders", UID: "7c9e6679"}} // your resource
	client := reconciletest.NewCluster(owner)
	config := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "orders"}, Data: map[string]string{"level": "info"}}
	_, _ = children.Sync(ctx, client, owner, children.Of(config), children.Options{})

	// What would an edit do? Nothing is written.
	config.Data["level"] = "debug"
	seen, err := children.Observe(ctx, client, owner, children.Of(config), children.Options{})
	fmt.Println(len(seen.Objects), err)
	result, _ := children.Plan(owner, children.Of(config), seen, children.Options{})
	fmt.Println(result.Steps[0])
	// Output:
	// 1 <nil>
	// patch ConfigMap shop/orders: changes data.level
}

func ExampleReleaseMarkers() {
	ctx := context.Background()
	owner := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "orders", UID: "7c9e6679"}} // your resource
	client := reconciletest.NewCluster(owner)
	reader := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "orders-reader"}}
	_, _ = children.Sync(ctx, client, owner, children.Of(reader), children.Options{})

	// Someone forces the owner's finalizer off, so it goes without a last pass.
	_ = client.Patch(ctx, owner, types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`))
	_ = client.Delete(ctx, owner)
	_ = client.Settle(ctx, nil) // the garbage collector cannot reach a ClusterRole
	fmt.Println(client.Get(ctx, types.NamespacedName{Name: reader.Name}, reader))

	err := children.ReleaseMarkers(ctx, client, corev1.SchemeGroupVersion.WithKind("ServiceAccount"), "shop")
	fmt.Println(err, apierrors.IsNotFound(client.Get(ctx, types.NamespacedName{Name: reader.Name}, reader)))
	// Output:
	// <nil>
	// <nil> true
}

func ExampleDigest() {
	config := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "orders"}, Data: map[string]string{"level": "info"}}
	before, _ := children.Digest(config)
	config.Labels = map[string]string{"team": "checkout"}
	relabelled, _ := children.Digest(config)
	config.Data["level"] = "debug"
	edited, _ := children.Digest(config)
	fmt.Println(relabelled == before, edited == before)
	// Output: true false
}

func ExampleResult_Digest() {
	owner := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "orders", UID: "7c9e6679"}} // your resource
	login := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "login"}, StringData: map[string]string{"password": "generated"}}
	result, _ := children.Sync(context.Background(), reconciletest.NewCluster(owner), owner, children.Of(login), children.Options{})

	var template corev1.PodTemplateSpec // of an instance set, or of a set of pools
	digest, err := result.Digest(login)
	if err != nil {
		return // a template without the digest would restart the pods
	}
	metav1.SetMetaDataAnnotation(&template.ObjectMeta, children.DigestAnnotation, digest)
	fmt.Println(len(template.Annotations))
	// Output: 1
}

func ExampleOwnerOf() {
	ctx := context.Background()
	owner := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "orders", UID: "7c9e6679"}} // your resource
	client := reconciletest.NewCluster(owner)
	want := children.Of(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "monitoring", Name: "dashboard"}})
	_, _ = children.Sync(ctx, client, owner, want, children.Options{})

	// A controller watches these kinds, through a cache that has this selector.
	kinds, _ := children.ChildKinds(want, children.Options{})
	fmt.Printf("%T %v\n", kinds[0], children.ChildSelector())

	// For each event, it reconciles this owner.
	_ = client.Get(ctx, types.NamespacedName{Namespace: "monitoring", Name: "dashboard"}, kinds[0])
	fmt.Println(children.OwnerOf(kinds[0], schema.GroupKind{Kind: "ServiceAccount"}))
	fmt.Println(owner.Finalizers[0] == children.Finalizer(children.Options{}))
	// Output:
	// *v1.ConfigMap reconcilekit.io/child-of
	// shop/orders true
	// true
}

func ExampleSelectorOf() {
	ctx := context.Background()
	owner := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "orders", UID: "7c9e6679"}} // your resource
	client := reconciletest.NewCluster(owner, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "unrelated"}})
	_, _ = children.Sync(ctx, client, owner, children.Of(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "settings"}}), children.Options{})

	var found corev1.ConfigMapList
	selector, _ := children.SelectorOf(owner, children.Options{})
	err := client.List(ctx, "shop", selector, &found)
	fmt.Println(len(found.Items), found.Items[0].Name, err)
	// Output: 1 settings <nil>
}

func ExampleJoinConditions() {
	ctx := context.Background()
	owner := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "orders", UID: "7c9e6679"}} // your resource
	client := reconciletest.NewCluster(owner, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "dashboard"}})
	settings := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "settings"}}
	dashboard := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "dashboard"}} // someone else has this name

	app, _ := children.Sync(ctx, client, owner, children.Of(settings), children.Options{Name: "app"})
	monitoring, _ := children.Sync(ctx, client, owner, children.Of(dashboard), children.Options{Name: "monitoring"})
	ready := children.JoinConditions(app.Condition, monitoring.Condition)
	fmt.Println(ready.Type, ready.Status, ready.Reason)
	// Output: ChildrenReady False NameTaken
}
