//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/adapter"
	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/examples/operator/api/v1alpha1"
	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/rollout"
)

func forBothKinds(t *testing.T, test func(t *testing.T, kind pool.TemplateType)) {
	t.Parallel()
	for _, kind := range []pool.TemplateType{pool.DeploymentTemplateType, pool.StatefulSetTemplateType} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			test(t, kind)
		})
	}
}

// newPooledApp returns an app with one replica in each of some pools that may run anywhere.
func newPooledApp(namespace string, kind pool.TemplateType, pools ...string) *v1alpha1.PooledApp {
	app := &v1alpha1.PooledApp{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "web"},
		Spec:       adapter.YurtAppSetSpec{Selector: selectApp("web"), WorkloadTemplate: workloadTemplate(kind, "web", "web:1")},
	}
	for _, name := range pools {
		app.Spec.Topology.Pools = append(app.Spec.Topology.Pools, adapter.Pool{Name: name, Replicas: new(int32(1))})
	}
	return app
}

// workloadOf returns the one workload of a pool.
func workloadOf(t *testing.T, namespace string, kind pool.TemplateType, name string) client.Object {
	t.Helper()
	var list client.ObjectList = &appsv1.DeploymentList{}
	if kind == pool.StatefulSetTemplateType {
		list = &appsv1.StatefulSetList{}
	}
	require.NoError(t, admin.List(t.Context(), list, client.InNamespace(namespace), client.MatchingLabels{pool.PoolLabel: name}))
	items, err := meta.ExtractList(list)
	require.NoError(t, err)
	require.Len(t, items, 1)
	return items[0].(client.Object)
}

func patchObject(t *testing.T, obj client.Object, patch string) {
	t.Helper()
	require.NoError(t, admin.Patch(t.Context(), obj, client.RawPatch(types.StrategicMergePatchType, []byte(patch))))
}

func imagePatch(image string) string {
	return fmt.Sprintf(`{"spec":{"template":{"spec":{"containers":[{"name":"main","image":%q}]}}}}`, image)
}

func awaitNoChildren(t *testing.T, namespace string) {
	t.Helper()
	eventually(t, func(c *assert.CollectT) {
		for _, list := range []client.ObjectList{&appsv1.DeploymentList{}, &appsv1.StatefulSetList{}, &appsv1.ControllerRevisionList{}, &corev1.PodList{}} {
			require.NoError(c, admin.List(context.Background(), list, client.InNamespace(namespace)))
			assert.Zero(c, meta.LenList(list), "%T", list)
		}
	})
}

func TestPooledAppLifecycle(t *testing.T) { forBothKinds(t, testPooledAppLifecycle) }

func testPooledAppLifecycle(t *testing.T, kind pool.TemplateType) {
	ns := newNamespace(t) // also the key of the nodes' label and taint
	startOperator(t, ns)
	app := newPooledApp(ns, kind, "a", "b", "edge")
	addNode(t, ns+"-a", map[string]string{ns: "a"})
	addNode(t, ns+"-b", map[string]string{ns: "b"})
	addNode(t, ns+"-edge", map[string]string{ns: "edge"}, corev1.Taint{Key: ns, Effect: corev1.TaintEffectNoSchedule})
	pools := app.Spec.Topology.Pools
	for i, p := range pools {
		pools[i].NodeSelectorTerm.MatchExpressions = []corev1.NodeSelectorRequirement{{Key: ns, Operator: corev1.NodeSelectorOpIn, Values: []string{p.Name}}}
	}
	pools[2].Tolerations = []corev1.Toleration{{Key: ns, Operator: corev1.TolerationOpExists}}
	setPools := func(pools ...adapter.Pool) { edit(t, app, func() { app.Spec.Topology.Pools = slices.Clone(pools) }) }

	t.Log("pods land in their pools, and pools come and go")
	require.NoError(t, admin.Create(t.Context(), app))
	awaitPods(t, ns, "a web:1 on a", "b web:1 on b", "edge web:1 on edge")
	others := podUIDs(t, ns, "a", "edge")
	setPools(pools[0], pools[2])
	awaitPods(t, ns, "a web:1 on a", "edge web:1 on edge")
	setPools(pools...)
	awaitPods(t, ns, "a web:1 on a", "b web:1 on b", "edge web:1 on edge")

	t.Log("a patch restarts its own pool alone")
	pools[1].Patch = &runtime.RawExtension{Raw: []byte(imagePatch("web:patched"))}
	setPools(pools...)
	awaitPods(t, ns, "a web:1 on a", "b web:patched on b", "edge web:1 on edge")
	awaitReady(t, app)
	assert.Equal(t, others, podUIDs(t, ns, "a", "edge"))

	t.Log("an autoscaler's count and a rollout restart survive an update")
	pools[0].Replicas = nil
	setPools(pools...)
	awaitReady(t, app)
	a := workloadOf(t, ns, kind, "a")
	patchObject(t, a, `{"spec":{"template":{"metadata":{"annotations":{"kubectl.kubernetes.io/restartedAt":"2025-03-04T05:06:07Z"}}}}}`)
	scale := &autoscalingv1.Scale{Spec: autoscalingv1.ScaleSpec{Replicas: 2}}
	require.NoError(t, admin.SubResource("scale").Update(t.Context(), a, client.WithSubResourceBody(scale)))
	edit(t, app, func() { app.Spec.WorkloadTemplate = workloadTemplate(kind, "web", "web:2") })
	awaitPods(t, ns, "a web:2 on a", "a web:2 on a", "b web:patched on b", "edge web:2 on edge")
	for _, pod := range listPods(t, ns) {
		assert.Equal(t, pod.Labels[pool.PoolLabel] == "a", pod.Annotations["kubectl.kubernetes.io/restartedAt"] != "", pod.Name)
	}
	awaitReady(t, app)
	assert.Equal(t, map[string]int32{"a": 2, "b": 1, "edge": 1}, app.Status.PoolReplicas)

	t.Log("an edited image is put back")
	edge := workloadOf(t, ns, kind, "edge")
	patchObject(t, edge, imagePatch("web:drifted"))
	eventually(t, func(c *assert.CollectT) {
		require.NoError(c, admin.Get(t.Context(), client.ObjectKeyFromObject(edge), edge))
		assert.NotContains(c, fmt.Sprint(edge), "web:drifted")
	})
	awaitPods(t, ns, "a web:2 on a", "a web:2 on a", "b web:patched on b", "edge web:2 on edge")
	awaitReady(t, app)
	assertSettled(t, ns, app.Name)

	t.Log("deleting the owner collects everything")
	require.NoError(t, admin.Delete(t.Context(), app))
	awaitNoChildren(t, ns)
}

func TestPooledAppCanary(t *testing.T) { forBothKinds(t, testPooledAppCanary) }

func testPooledAppCanary(t *testing.T, kind pool.TemplateType) {
	ns := newNamespace(t)
	startOperator(t, ns)
	app := newPooledApp(ns, kind, "a", "b", "canary") // last by name, so only its group puts it first
	app.Spec.RolloutStrategy = &pool.Rollout{
		Strategy: rollout.Strategy{Type: rollout.ProgressivePerGroup, ProgressivePerGroup: &rollout.PerGroupSettings{}},
		Groups:   []pool.Group{{Name: "first", Pools: []string{"canary"}}},
	}
	require.NoError(t, admin.Create(t.Context(), app))
	awaitReady(t, app)
	others := podUIDs(t, ns, "a", "b")
	awaitStates := func(want map[string]pool.State) {
		t.Helper()
		eventually(t, func(c *assert.CollectT) {
			assert.NotEqual(c, metav1.ConditionTrue, currentCondition(c, app, conditions.Ready).Status)
			got := map[string]pool.State{}
			for _, summary := range app.Status.WorkloadSummary {
				got[summary.Pool] = summary.State
			}
			assert.Equal(c, want, got)
			assert.True(c, slices.ContainsFunc(listPods(c, ns), func(pod corev1.Pod) bool {
				return pod.Spec.Containers[0].Image == "web:bad" && pod.Status.Phase == corev1.PodRunning
			}), "the canary runs the bad image")
		})
	}

	t.Log("a bad image stops at the canary")
	edit(t, app, func() { app.Spec.WorkloadTemplate = workloadTemplate(kind, "web", "web:bad") })
	awaitStates(map[string]pool.State{"a": pool.Held, "b": pool.Held, "canary": pool.Progressing})

	t.Log("the deadline fails it, with no event to wake the operator")
	edit(t, app, func() { app.Spec.RolloutStrategy.ProgressivePerGroup.ProgressDeadline = "3s" })
	awaitStates(map[string]pool.State{"a": pool.Held, "b": pool.Held, "canary": pool.Failed})
	assert.Equal(t, others, podUIDs(t, ns, "a", "b"))

	t.Log("a held pool scales on its old image")
	edit(t, app, func() { app.Spec.Topology.Pools[0].Replicas = new(int32(2)) })
	eventually(t, func(c *assert.CollectT) { assert.Len(c, podUIDs(c, ns, "a"), 2) })
	for _, pod := range listPods(t, ns) {
		if pod.Labels[pool.PoolLabel] != "canary" {
			assert.Equal(t, "web:1", pod.Spec.Containers[0].Image, pod.Name)
		}
	}

	t.Log("the fix rolls everywhere")
	edit(t, app, func() {
		app.Spec.WorkloadTemplate = workloadTemplate(kind, "web", "web:2")
		app.Spec.RolloutStrategy.ProgressivePerGroup.ProgressDeadline = "" // a loaded machine would miss it
	})
	awaitPods(t, ns, "a web:2", "a web:2", "b web:2", "canary web:2")
	awaitReady(t, app)
}

func TestPooledAppSaysWhatIsWrong(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t)
	startOperator(t, ns)
	app := newPooledApp(ns, pool.StatefulSetTemplateType, "a", "b")
	app.Spec.Topology.Pools[0].Patch = &runtime.RawExtension{Raw: []byte(`{"spec":{"replicaz":2}}`)}
	require.NoError(t, admin.Create(t.Context(), app))
	awaitCondition(t, app, conditions.Stalled, metav1.ConditionTrue, "spec.topology.pools[0].patch")
	awaitPods(t, ns, "b web:1")
	edit(t, app, func() { app.Spec.Topology.Pools[0].Patch = nil })
	awaitReady(t, app)
	pods := podUIDs(t, ns)

	edit(t, app, func() { app.Spec.WorkloadTemplate.StatefulSetTemplate.Spec.ServiceName = "other" })
	awaitCondition(t, app, conditions.Stalled, metav1.ConditionTrue, "serviceName")
	assert.Equal(t, pods, podUIDs(t, ns))

	t.Log("a change of kind is no such error")
	edit(t, app, func() { app.Spec.WorkloadTemplate = workloadTemplate(pool.DeploymentTemplateType, "web", "web:2") })
	awaitPods(t, ns, "a web:2", "b web:2")
	awaitReady(t, app)

	t.Log("the server checks the types inside a template")
	mistyped := client.RawPatch(types.MergePatchType, []byte(`{"spec":{"workloadTemplate":{"deploymentTemplate":{"spec":{"replicas":"three"}}}}}`))
	assert.ErrorContains(t, admin.Patch(t.Context(), app, mistyped, client.DryRunAll), "must be of type integer")
}

func TestPooledAppFailsClosed(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t)
	startOperator(t, ns)
	app := newPooledApp(ns, pool.StatefulSetTemplateType, "a")
	require.NoError(t, admin.Create(t.Context(), app))
	awaitReady(t, app)
	pods := podUIDs(t, ns)

	t.Log("the server's refusal is passed on without its value")
	edit(t, app, func() {
		app.Spec.Topology.Pools[0].Patch = &runtime.RawExtension{Raw: []byte(`{"spec":{"template":{"metadata":{"labels":{"token":"open sesame"}}}}}`)}
	})
	awaitCondition(t, app, adapter.ConditionPoolFailure, metav1.ConditionTrue, "labels: Invalid value")
	assert.NotContains(t, fmt.Sprint(app.Status), "sesame")

	t.Log("leaving the pools out removes nothing, and an empty list everything")
	edit(t, app, func() { app.Spec.Topology.Pools = nil })
	awaitCondition(t, app, conditions.Stalled, metav1.ConditionTrue, "picks no pool")
	assert.Equal(t, pods, podUIDs(t, ns))
	edit(t, app, func() { app.Spec.Topology.Pools = []adapter.Pool{} })
	awaitPods(t, ns)
	awaitReady(t, app)
}
