//go:build e2e

package e2e

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/examples/operator/api/v1alpha1"
	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/rollout"
)

// confinePools gives each pool the nodes that have its name under the namespace's, and no other test's pods.
func confinePools(app *v1alpha1.PooledApp) {
	for i := range app.Spec.Topology.Pools {
		p := &app.Spec.Topology.Pools[i]
		p.NodeSelectorTerm.MatchExpressions = []corev1.NodeSelectorRequirement{{Key: app.Namespace, Operator: corev1.NodeSelectorOpIn, Values: []string{p.Name}}}
		p.Tolerations = []corev1.Toleration{{Key: app.Namespace, Operator: corev1.TolerationOpExists}}
	}
}

// addPoolNode adds a node for [confinePools] that has room for so many pods.
func addPoolNode(t *testing.T, ns, name, poolName string, pods int64) {
	node := readyNode(ns+"-"+name, map[string]string{ns: poolName}, corev1.Taint{Key: ns, Effect: corev1.TaintEffectNoSchedule})
	node.Status.Allocatable["pods"] = *resource.NewQuantity(pods, resource.DecimalSI)
	require.NoError(t, admin.Create(t.Context(), node))
	t.Cleanup(func() { assert.NoError(t, admin.Delete(context.Background(), node)) })
}

func newSpreadApp(ns string, kind pool.TemplateType, spread pool.ReplicaSpread, pools ...string) *v1alpha1.PooledApp {
	app := newPooledApp(ns, kind, pools...)
	for i := range pools {
		app.Spec.Topology.Pools[i].Replicas = nil
	}
	app.Spec.Spread = &spread
	return app
}

// watchPods shows check the namespace's pods after each change, until the test ends.
func watchPods(t *testing.T, ns string, check func(map[string]*corev1.Pod)) {
	var list corev1.PodList
	require.NoError(t, admin.List(t.Context(), &list, client.InNamespace(ns)))
	pods := map[string]*corev1.Pod{}
	for i := range list.Items {
		pods[list.Items[i].Name] = &list.Items[i]
	}
	w, err := admin.Watch(t.Context(), &corev1.PodList{}, &client.ListOptions{Namespace: ns, Raw: &metav1.ListOptions{ResourceVersion: list.ResourceVersion}})
	require.NoError(t, err)
	changes := make(chan int)
	go func() {
		n := 0
		for event := range w.ResultChan() {
			if pod, ok := event.Object.(*corev1.Pod); ok {
				if pods[pod.Name] = pod; event.Type == watch.Deleted {
					delete(pods, pod.Name)
				}
				check(pods)
				n++
			}
		}
		changes <- n
	}()
	t.Cleanup(func() {
		w.Stop()
		assert.Positive(t, <-changes, "changes that the watch saw")
	})
}

func TestPoolsOverflowAndReturn(t *testing.T) { forBothKinds(t, testPoolsOverflowAndReturn) }

func testPoolsOverflowAndReturn(t *testing.T, kind pool.TemplateType) {
	ns := newNamespace(t)
	startOperator(t, ns)
	addPoolNode(t, ns, "spot", "spot", 2)
	addPoolNode(t, ns, "steady", "steady", 100)
	spread := pool.ReplicaSpread{Replicas: 4, Strategy: pool.Ordered, Overflow: true, RescheduleCriticalSeconds: new(int32(2))}
	app := newSpreadApp(ns, kind, spread, "spot", "steady")
	confinePools(app)
	require.NoError(t, admin.Create(t.Context(), app))
	awaitCondition(t, app, pool.ConditionShortOfNodes, metav1.ConditionTrue, "room for 2 of 4")
	awaitReady(t, app)
	eventually(t, func(c *assert.CollectT) {
		var nodes []string
		for _, pod := range listPods(c, ns) {
			if podIsReady(&pod) {
				nodes = append(nodes, pod.Spec.NodeName)
			}
		}
		assert.ElementsMatch(c, []string{ns + "-spot", ns + "-spot", ns + "-steady", ns + "-steady"}, nodes)
	})

	t.Log("the replicas return to a new node, and four serve throughout")
	watchPods(t, ns, func(pods map[string]*corev1.Pod) {
		serving := 0
		for _, pod := range pods {
			if podIsReady(pod) {
				serving++
			}
		}
		assert.GreaterOrEqual(t, serving, 4)
	})
	addPoolNode(t, ns, "more", "spot", 2)
	awaitPods(t, ns, "spot web:1 on spot", "spot web:1 on spot", "spot web:1 on more", "spot web:1 on more")
	awaitReady(t, app)
	assertSettled(t, ns, app.Name)
}

func TestPoolsFollowKubectlScale(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t)
	startOperator(t, ns)
	app := newSpreadApp(ns, pool.DeploymentTemplateType, pool.ReplicaSpread{Replicas: 1, Pools: []pool.Weight{{Name: "a", Weight: new(int32(3))}}}, "a", "b")
	require.NoError(t, admin.Create(t.Context(), app))
	awaitPods(t, ns, "a web:1")
	require.NoError(t, runToEnd(asset("kubectl"), "--kubeconfig="+filepath.Join(scratch, "kubeconfig"), "--cache-dir="+t.TempDir(),
		"--namespace="+ns, "scale", "pooledapp/web", "--replicas=4"))
	awaitPods(t, ns, "a web:1", "a web:1", "a web:1", "b web:1")

	t.Log("an autoscaler finds the count and the pods of all pools")
	eventually(t, func(c *assert.CollectT) {
		var scale autoscalingv1.Scale
		require.NoError(c, admin.SubResource("scale").Get(t.Context(), app, &scale))
		assert.EqualValues(c, 4, scale.Status.Replicas)
		selector, err := labels.Parse(scale.Status.Selector)
		require.NoError(c, err)
		require.False(c, selector.Empty())
		var pods corev1.PodList
		require.NoError(c, admin.List(t.Context(), &pods, client.InNamespace(ns), client.MatchingLabelsSelector{Selector: selector}))
		assert.Len(c, pods.Items, 4)
	})
}

func TestPoolsAdoptAPlainWorkload(t *testing.T) { forBothKinds(t, testPoolsAdoptAPlainWorkload) }

func testPoolsAdoptAPlainWorkload(t *testing.T, kind pool.TemplateType) {
	ns := newNamespace(t)
	startOperator(t, ns)
	addPoolNode(t, ns, "a", "a", 100)
	app := newPooledApp(ns, kind, "a")
	confinePools(app)
	var plain client.Object
	if named, template := (metav1.ObjectMeta{Namespace: ns, Name: "plain"}), &app.Spec.WorkloadTemplate; kind == pool.DeploymentTemplateType {
		plain = &appsv1.Deployment{ObjectMeta: named, Spec: *template.DeploymentTemplate.Spec.DeepCopy()}
	} else {
		template.StatefulSetTemplate.Spec.VolumeClaimTemplates = []corev1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Name: "data"}, Spec: corev1.PersistentVolumeClaimSpec{
			StorageClassName: new(expandableClass), AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources: corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{"storage": resource.MustParse("1Gi")}},
		}}}
		plain = &appsv1.StatefulSet{ObjectMeta: named, Spec: *template.StatefulSetTemplate.Spec.DeepCopy()}
	}
	require.NoError(t, admin.Create(t.Context(), plain))
	awaitPods(t, ns, " web:1")
	before := listPods(t, ns)

	t.Log("it is reported, and then adopted with its pods untouched")
	require.NoError(t, admin.Create(t.Context(), app))
	awaitCondition(t, app, conditions.Stalled, metav1.ConditionTrue, "would double those of "+string(kind)+" plain")
	edit(t, app, func() { app.Spec.Topology.Pools[0].Adopt = "plain" })
	awaitReady(t, app)
	assert.Equal(t, plain.GetUID(), workloadOf(t, ns, kind, "a").GetUID())
	assertSettled(t, ns, app.Name)

	if kind == pool.StatefulSetTemplateType {
		t.Log("its PVC grows")
		edit(t, app, func() {
			app.Spec.WorkloadTemplate.StatefulSetTemplate.Spec.VolumeClaimTemplates[0].Spec.Resources.Requests["storage"] = resource.MustParse("2Gi")
		})
		awaitReady(t, app)
		var pvc corev1.PersistentVolumeClaim
		require.NoError(t, admin.Get(t.Context(), client.ObjectKey{Namespace: ns, Name: "data-plain-0"}, &pvc))
		assert.Equal(t, "2Gi", pvc.Status.Capacity.Storage().String())
	}
	assert.Equal(t, before, listPods(t, ns))

	t.Log("the next update moves it into the pool")
	edit(t, app, func() { app.Spec.Topology.Pools[0].Patch = rawImagePatch("web:2") })
	awaitPods(t, ns, "a web:2 on a")
	awaitReady(t, app)
}

func TestPoolsRollBackFromTheSecondStage(t *testing.T) {
	forBothKinds(t, testPoolsRollBackFromTheSecondStage)
}

func testPoolsRollBackFromTheSecondStage(t *testing.T, kind pool.TemplateType) {
	ns := newNamespace(t)
	operator := startOperator(t, ns)
	app := newPooledApp(ns, kind, "dev", "staging", "production")
	app.Spec.RolloutStrategy = &pool.Rollout{
		Strategy: rollout.Strategy{Type: rollout.ProgressivePerGroup, ProgressivePerGroup: &rollout.PerGroupSettings{}, RollbackOnFailure: true},
		Groups:   []pool.Group{{Name: "dev", Pools: []string{"dev"}}, {Name: "staging", Pools: []string{"staging"}}},
	}
	require.NoError(t, admin.Create(t.Context(), app))
	awaitReady(t, app)
	production := podUIDs(t, ns, "production")
	awaitImage := func(image string) {
		eventually(t, func(c *assert.CollectT) {
			assert.True(c, slices.ContainsFunc(listPods(c, ns), func(pod corev1.Pod) bool { return pod.Spec.Containers[0].Image == image }))
		})
	}

	edit(t, app, func() {
		app.Spec.WorkloadTemplate, app.Spec.Topology.Pools[1].Patch = workloadTemplate(kind, "web", "web:2"), rawImagePatch("web:bad")
	})
	awaitImage("web:bad")
	awaitImage("web:2")
	// Only now, since dev might miss so short a deadline on a loaded machine.
	edit(t, app, func() { app.Spec.RolloutStrategy.ProgressivePerGroup.ProgressDeadline = "2s" })
	awaitCondition(t, app, conditions.Stalled, metav1.ConditionTrue, "rolled back")
	awaitPods(t, ns, "dev web:1", "staging web:1", "production web:1")
	assert.Equal(t, production, podUIDs(t, ns, "production"))

	t.Log("it stands through a restart and a lost status")
	operator.kill()
	pods := podUIDs(t, ns)
	require.NoError(t, admin.Status().Patch(t.Context(), app, client.RawPatch(types.MergePatchType, []byte(`{"status":null}`))))
	startOperator(t, ns)
	awaitCondition(t, app, conditions.Ready, metav1.ConditionFalse, "rolled back")
	assertSettled(t, ns, app.Name)
	assert.Equal(t, pods, podUIDs(t, ns))

	edit(t, app, func() {
		app.Spec.Topology.Pools[1].Patch, app.Spec.RolloutStrategy.ProgressivePerGroup.ProgressDeadline = nil, ""
	})
	awaitPods(t, ns, "dev web:2", "staging web:2", "production web:2")
	awaitReady(t, app)
}

// It is not parallel, since other tests' nodes may have zones.
func TestPoolsOfTheZoneController(t *testing.T) {
	ns, binary := newNamespace(t), filepath.Join(scratch, "zones")
	_, err := createManifests("../config/rbac/zones/role.yaml", "")
	require.NoError(t, errors.Join(err, runToEnd("go", "build", "-o", binary, "../zones"), admin.Create(t.Context(), &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: ns}, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "zones"}, Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: ns}},
	})))
	addZone := func(name string) { addNode(t, ns+"-"+name, map[string]string{corev1.LabelTopologyZone: name}) }
	addZone("north")
	startBinary(t, binary, proxyAs(t, adminConfig, ns, false), "-namespace="+ns)
	created, err := createManifests("../config/samples/zonedapp.yaml", ns)
	require.NoError(t, err)
	const north, south = "north nginx:1.27 on north", "south nginx:1.27 on south"
	awaitPods(t, ns, north, north, north, north)
	addZone("south")
	awaitPods(t, ns, north, north, south, south)
	awaitCache(t, created[0], status.CurrentStatus, "")
	for _, zone := range []string{"north", "south"} {
		var service corev1.Service
		require.NoError(t, admin.Get(t.Context(), client.ObjectKey{Namespace: ns, Name: "shop-" + zone}, &service))
		var pods corev1.PodList
		require.NoError(t, admin.List(t.Context(), &pods, client.InNamespace(ns), client.MatchingLabels(service.Spec.Selector)))
		require.Len(t, pods.Items, 2)
		assert.Equal(t, []string{ns + "-" + zone, ns + "-" + zone}, []string{pods.Items[0].Spec.NodeName, pods.Items[1].Spec.NodeName})
	}

	t.Log("an invalid spec stalls it, and prunes no Service")
	require.NoError(t, admin.Patch(t.Context(), created[0], client.RawPatch(types.MergePatchType, []byte(`{"spec":{"adopt":{"north":"Not a name"}}}`))))
	awaitCache(t, created[0], status.FailedStatus, "spec.adopt[north]")
	var services corev1.ServiceList
	require.NoError(t, admin.List(t.Context(), &services, client.InNamespace(ns)))
	assert.Len(t, services.Items, 2)
}

func rawImagePatch(image string) *runtime.RawExtension {
	return &runtime.RawExtension{Raw: []byte(imagePatch(image))}
}
