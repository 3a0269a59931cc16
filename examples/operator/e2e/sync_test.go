//go:build e2e

package e2e

import (
	"context"
	"errors"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/adapter"
	"github.com/reconcilekit/reconcilekit/bridge"
	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/instanceset"
	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/workload"
	"github.com/reconcilekit/reconcilekit/workload/v1beta1"
)

// These tests call each Sync by hand, for owners other than the example's.

// pass is one call of a Sync. It returns the conditions of the status.
type pass func(ctx context.Context, c reconcilekit.Client) ([]metav1.Condition, error)

// converge repeats a pass until it reports Ready and writes nothing.
func converge(t *testing.T, sync pass) {
	t.Helper()
	config, calls := countCalls(adminConfig)
	c := bridge.NewClient(newClient(t, config, newScheme()))
	eventually(t, func(collect *assert.CollectT) {
		list, err := sync(t.Context(), c)
		_, writes := calls.take()
		require.NoError(collect, err)
		assert.True(collect, meta.IsStatusConditionTrue(list, conditions.Ready), "%v", list)
		assert.Empty(collect, writes)
	})
}

// createAs stores one of our types as an object of an upstream CRD.
func createAs(t *testing.T, kind schema.GroupVersionKind, obj client.Object) *unstructured.Unstructured {
	t.Helper()
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
	require.NoError(t, err)
	stored := &unstructured.Unstructured{Object: content}
	stored.SetGroupVersionKind(kind)
	require.NoError(t, admin.Create(t.Context(), stored))
	t.Cleanup(func() { assert.NoError(t, client.IgnoreNotFound(admin.Delete(context.Background(), stored))) })
	return stored
}

// upstreamPass is the pass of a controller for an upstream CRD. It publishes the
// status as unstructured data, which upstream's schema must accept.
func upstreamPass[T any](owner *unstructured.Unstructured, sync func(context.Context, reconcilekit.Client, *T) (status any, err error)) pass {
	return func(ctx context.Context, c reconcilekit.Client) ([]metav1.Condition, error) {
		if err := admin.Get(ctx, client.ObjectKeyFromObject(owner), owner); err != nil {
			return nil, err
		}
		ours, err := reconcilekit.Convert[T](owner)
		if err != nil {
			return nil, err
		}
		status, syncErr := sync(ctx, c, ours)
		if owner.Object["status"], err = runtime.DefaultUnstructuredConverter.ToUnstructured(status); err != nil {
			return nil, err
		}
		if err := errors.Join(syncErr, admin.Status().Update(ctx, owner)); err != nil {
			return nil, err
		}
		published, err := reconcilekit.Convert[conditions.Status](owner.Object["status"])
		if err != nil {
			return nil, err
		}
		return published.Conditions, nil
	}
}

// addNodePool adds one of OpenYurt's NodePools, with a Node and the label namespace=yes.
func addNodePool(t *testing.T, namespace, name string, taints ...corev1.Taint) *unstructured.Unstructured {
	addNode(t, namespace+"-"+name, workload.CreateNodeSelectorByNodepoolName(name), taints...)
	return createAs(t, v1beta1.GroupVersion.WithKind("NodePool"), &workload.NodePool{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{namespace: "yes"}},
		Spec:       workload.NodePoolSpec{Type: workload.Edge, Taints: taints},
	})
}

func TestSyncUpstreamDaemon(t *testing.T) {
	t.Parallel()
	useCRDs(t, upstreamCRDs(t, "openyurt-1.4.4"))
	ns := newNamespace(t)
	addNodePool(t, ns, "east")
	west := addNodePool(t, ns, "west")
	daemon := createAs(t, workload.GroupVersion.WithKind("YurtAppDaemon"), &workload.YurtAppDaemon{
		ObjectMeta: metav1.ObjectMeta{Namespace: ns, Name: "web"},
		Spec: workload.YurtAppDaemonSpec{
			Selector: selectApp("web"), WorkloadTemplate: workloadTemplate(pool.DeploymentTemplateType, "web", "web:1"),
			NodePoolSelector: &metav1.LabelSelector{MatchLabels: west.GetLabels()},
		},
	})
	sync := upstreamPass(daemon, func(ctx context.Context, c reconcilekit.Client, daemon *workload.YurtAppDaemon) (any, error) {
		pools, err := workload.ListNodePools(ctx, c, "v1beta1")
		if err != nil {
			return &daemon.Status, err
		}
		result, err := workload.Sync(ctx, c, daemon, pools, workload.Options{})
		return &result.Status, err
	})
	converge(t, sync)
	awaitPods(t, ns, "east web:1 on east", "west web:1 on west")
	east := podUIDs(t, ns, "east")

	addNodePool(t, ns, "edge", corev1.Taint{Key: ns, Effect: corev1.TaintEffectNoSchedule})
	require.NoError(t, admin.Delete(t.Context(), west))
	converge(t, sync)
	awaitPods(t, ns, "east web:1 on east", "edge web:1 on edge")
	assert.Equal(t, east, podUIDs(t, ns, "east"))
}

func TestSyncUpstreamSets(t *testing.T) {
	t.Parallel()
	t.Run("v1alpha1", func(t *testing.T) {
		useCRDs(t, upstreamCRDs(t, "openyurt-1.4.4"))
		app := newPooledApp(newNamespace(t), pool.StatefulSetTemplateType, "a", "b")
		set := createAs(t, adapter.GroupVersion.WithKind("YurtAppSet"), app)
		converge(t, upstreamPass(set, func(ctx context.Context, c reconcilekit.Client, set *adapter.YurtAppSet) (any, error) {
			result, err := adapter.Sync(ctx, c, set, adapter.Options{})
			return &result.Status, err
		}))
		awaitPods(t, app.Namespace, "a web:1", "b web:1")
	})
	t.Run("v1beta1", func(t *testing.T) {
		crds := upstreamCRDs(t, "openyurt-1.4.4") // for its NodePool
		maps.Copy(crds, upstreamCRDs(t, "openyurt-1.7"))
		useCRDs(t, crds)
		ns := newNamespace(t)
		addNodePool(t, ns, "north")
		addNodePool(t, ns, "south")
		set := createAs(t, v1beta1.GroupVersion.WithKind("YurtAppSet"), &v1beta1.YurtAppSet{
			ObjectMeta: metav1.ObjectMeta{Namespace: ns, Name: "web"},
			Spec: v1beta1.YurtAppSetSpec{Pools: []string{"north", "south"}, Workload: v1beta1.Workload{
				WorkloadTemplate: workloadTemplate(pool.DeploymentTemplateType, "web", "web:1"),
				WorkloadTweaks: []v1beta1.WorkloadTweak{{Pools: []string{"south"}, Tweaks: v1beta1.Tweaks{
					Replicas: new(int32(2)),
					Patches:  []v1beta1.Patch{{Operation: v1beta1.Replace, Path: "/spec/template/spec/containers/0/image", Value: []byte(`"web:{{nodepool-name}}"`)}},
				}}},
			}},
		})
		converge(t, upstreamPass(set, func(ctx context.Context, c reconcilekit.Client, set *v1beta1.YurtAppSet) (any, error) {
			pools, err := workload.ListNodePools(ctx, c, "v1beta1")
			if err != nil {
				return &set.Status, err
			}
			result, err := v1beta1.Sync(ctx, c, set, pools, v1beta1.Options{})
			return &result.Status, err
		}))
		awaitPods(t, ns, "north web:1 on north", "south web:south on south", "south web:south on south")
	})
	t.Run("InstanceSet", func(t *testing.T) {
		useCRDs(t, upstreamCRDs(t, "kubeblocks"))
		db := newDatabase(newNamespace(t), 2)
		db.Spec.FlatInstanceOrdinal, db.Spec.Instances = true, []instanceset.InstanceTemplate{{Name: "ro"}}
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(db)
		require.NoError(t, err)
		// KubeBlocks requires a selector, which we do not model.
		require.NoError(t, unstructured.SetNestedStringMap(content, db.Spec.Template.Labels, "spec", "selector", "matchLabels"))
		set := createAs(t, instanceset.GroupVersion.WithKind("InstanceSet"), &unstructured.Unstructured{Object: content})
		converge(t, upstreamPass(set, func(ctx context.Context, c reconcilekit.Client, set *instanceset.InstanceSet) (any, error) {
			result, err := instanceset.Sync(ctx, c, set, instanceset.Options{})
			return &result.Status, err
		}))
		assert.ElementsMatch(t, []string{"db-0", "db-1"}, slices.Collect(maps.Keys(podUIDs(t, db.Namespace))))
	})
}

func TestSyncOneWorkloadPerZone(t *testing.T) {
	t.Parallel()
	daemon := &workload.YurtAppDaemon{Spec: workload.YurtAppDaemonSpec{
		Selector: selectApp("web"), NodePoolSelector: &metav1.LabelSelector{},
		WorkloadTemplate: workloadTemplate(pool.DeploymentTemplateType, "web", "web:1"),
		Spread:           &pool.ReplicaSpread{Replicas: 3, Pools: []pool.Weight{{Name: "a", Weight: new(int32(2))}}},
	}}
	daemon.TypeMeta, daemon.ObjectMeta = newOwner(t, "web")
	ns, opts := daemon.Namespace, workload.Options{} // the namespace is also the key of the zone label
	addNode(t, ns+"-a", map[string]string{ns: "a"})
	b := addNode(t, ns+"-b", map[string]string{ns: "b"})
	sync := func(ctx context.Context, c reconcilekit.Client) ([]metav1.Condition, error) {
		var nodes corev1.NodeList
		if err := c.List(ctx, "", nil, &nodes); err != nil {
			return nil, err
		}
		result, err := workload.Sync(ctx, c, daemon, workload.PoolsFromNodes(nodes.Items, ns), opts)
		return result.Status.Conditions, err
	}
	converge(t, sync)
	awaitPods(t, ns, "a web:1 on a", "a web:1 on a", "b web:1 on b")

	require.NoError(t, admin.Delete(t.Context(), b))
	converge(t, sync)
	assert.Nil(t, workloadOf(t, ns, pool.DeploymentTemplateType, "b").GetDeletionTimestamp(), "the zone may come back")
	opts.PruneEmptyPools = true
	converge(t, sync)
	awaitPods(t, ns, "a web:1 on a", "a web:1 on a", "a web:1 on a")
}

func TestSyncOutlivesARefusedExpansion(t *testing.T) {
	t.Parallel()
	set := &instanceset.InstanceSet{Spec: newDatabase("", 1).Spec.InstanceSetSpec}
	set.TypeMeta, set.ObjectMeta = newOwner(t, "db")
	claim := &set.Spec.VolumeClaimTemplates[0].Spec
	claim.StorageClassName = nil
	c := newDynamicClient(t, adminConfig, newScheme())
	converge(t, func(ctx context.Context, c reconcilekit.Client) ([]metav1.Condition, error) {
		result, err := instanceset.Sync(ctx, c, set, instanceset.Options{})
		return result.Status.Conditions, err
	})

	claim.Resources.Requests["storage"], set.Spec.Template.Spec.Containers[0].Image = resource.MustParse("2Gi"), "db:2"
	eventually(t, func(collect *assert.CollectT) {
		result, err := instanceset.Sync(t.Context(), c, set, instanceset.Options{})
		require.NoError(collect, err)
		resized := meta.FindStatusCondition(result.Status.Conditions, instanceset.ConditionClaimsResized)
		require.NotNil(collect, resized)
		assert.Equal(collect, instanceset.ReasonExpansionRefused, resized.Reason)
		assert.True(collect, meta.IsStatusConditionTrue(result.Status.Conditions, instanceset.ConditionInstancesReady))
		assert.True(collect, meta.IsStatusConditionTrue(result.Status.Conditions, instanceset.ConditionInstancesUpdated))
		assert.True(collect, meta.IsStatusConditionTrue(result.Status.Conditions, conditions.Stalled))
	})
	assert.Equal(t, "db:2", listPods(t, set.Namespace)[0].Spec.Containers[0].Image)
}
