package workload_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/reconciletest"
	"github.com/reconcilekit/reconcilekit/workload"
)

func named(names ...string) (pools []workload.NodePool) {
	for _, name := range names {
		pools = append(pools, workload.NodePool{ObjectMeta: metav1.ObjectMeta{Name: name}})
	}
	return pools
}

// syncTwice returns the Deployments by pool, and the status of the silent second pass.
func syncTwice(t *testing.T, c *reconciletest.Cluster, daemon *workload.YurtAppDaemon, pools []workload.NodePool, opts workload.Options) (map[string]appsv1.Deployment, workload.YurtAppDaemonStatus) {
	t.Helper()
	_, err := workload.Sync(t.Context(), c, daemon, pools, opts)
	require.NoError(t, err)
	require.NoError(t, c.Advance(t.Context(), 0))
	result, err := workload.Sync(t.Context(), c, daemon, pools, opts)
	require.NoError(t, err)
	require.Empty(t, result.Steps)

	var list appsv1.DeploymentList
	require.NoError(t, c.List(t.Context(), "net", nil, &list))
	byPool := map[string]appsv1.Deployment{}
	for _, d := range list.Items {
		byPool[d.Annotations[pool.PoolAnnotation]] = d
	}
	return byPool, result.Status
}

func TestNodePoolsComeAndGo(t *testing.T) {
	daemon := cacheDaemon()
	daemon.Spec.WorkloadTemplate.DeploymentTemplate.Spec.Selector = &metav1.LabelSelector{}
	cluster, pools := reconciletest.NewCluster(daemon), named("oslo", "lyon")
	before, status := syncTwice(t, cluster, daemon, pools, workload.Options{})
	assert.Equal(t, []string{"lyon", "oslo"}, status.NodePools)
	assert.EqualValues(t, 2, status.ReadyReplicas, "with no count given, each has the server's default")
	assert.Equal(t, "dns", before["lyon"].Spec.Selector.MatchLabels["app"], "an empty selector means the daemon's")

	pools[0].Spec.Taints = []corev1.Taint{{Key: "edge", Effect: corev1.TaintEffectNoSchedule}}
	after, _ := syncTwice(t, cluster, daemon, pools, workload.Options{})
	assert.Equal(t, before["lyon"], after["lyon"])
	assert.Equal(t, workload.TaintsToTolerations(pools[0].Spec.Taints), after["oslo"].Spec.Template.Spec.Tolerations)

	after, _ = syncTwice(t, cluster, daemon, pools[1:], workload.Options{})
	assert.Equal(t, map[string]appsv1.Deployment{"lyon": before["lyon"]}, after)
}

func TestAZoneThatLosesItsNodes(t *testing.T) {
	daemon := cacheDaemon()
	cluster := reconciletest.NewCluster(daemon)
	nodes := []corev1.Node{nodeIn("n1", "a"), nodeIn("n2", "b"), nodeIn("n3", "c")}
	nodes[0].Spec.Taints = []corev1.Taint{{Key: "cordoned", Effect: corev1.TaintEffectNoSchedule}}
	pools := workload.PoolsFromNodes(nodes, corev1.LabelTopologyZone)
	before, _ := syncTwice(t, cluster, daemon, pools, workload.Options{})
	assert.Empty(t, before["a"].Spec.Template.Spec.Tolerations)

	after, _ := syncTwice(t, cluster, daemon, nil, workload.Options{})
	assert.Equal(t, before, after, "not even the last zone's workload goes")

	daemon.Spec.NodePoolSelector.MatchLabels = map[string]string{corev1.LabelTopologyZone: "a"}
	after, status := syncTwice(t, cluster, daemon, pools[:2], workload.Options{})
	assert.Equal(t, map[string]appsv1.Deployment{"a": before["a"], "c": before["c"]}, after, "one that is no longer selected does")
	assert.Equal(t, pool.Vacant, status.WorkloadSummary[0].State)
	assert.EqualValues(t, 1, status.Replicas)

	after, _ = syncTwice(t, cluster, daemon, pools[:2], workload.Options{PruneEmptyPools: true})
	assert.Equal(t, map[string]appsv1.Deployment{"a": before["a"]}, after)
}

func TestSpreadReplacesTheTemplatesCount(t *testing.T) {
	daemon := cacheDaemon()
	daemon.Spec.WorkloadTemplate.DeploymentTemplate.Spec.Replicas = ptr.To[int32](9)
	daemon.Spec.Spread = &pool.ReplicaSpread{Replicas: 6}
	cluster := reconciletest.NewCluster(daemon)
	for _, pools := range [][]workload.NodePool{named("a", "b"), named("a", "b", "c")} {
		// A new pool has to serve before the others shrink.
		_, err := workload.Sync(t.Context(), cluster, daemon, pools, workload.Options{})
		require.NoError(t, errors.Join(err, cluster.Advance(t.Context(), 0)))
		deployments, status := syncTwice(t, cluster, daemon, pools, workload.Options{})
		assert.EqualValues(t, 6, status.Replicas)
		assert.EqualValues(t, 6/len(pools), *deployments["a"].Spec.Replicas)
	}
	deployments, _ := syncTwice(t, cluster, daemon, nil, workload.Options{})
	assert.Len(t, deployments, 3, "a nil list says nothing")
	deployments, _ = syncTwice(t, cluster, daemon, []workload.NodePool{}, workload.Options{})
	assert.Empty(t, deployments)
}

func TestKeysMoveToAnotherDomain(t *testing.T) {
	opts := workload.Options{Keys: pool.Keys{PoolLabel: "x.io/pool", RevisionLabel: "x.io/revision", NodeLabel: "x.io/site", PoolAnnotation: "x.io/of"}}
	result, err := workload.Plan(cacheDaemon(), workload.Observed{Pools: named("lyon")}, opts)
	require.NoError(t, err)
	require.Len(t, result.Steps, 2)
	for _, step := range result.Steps {
		child := step.Object
		key, owned := workload.OwnerOf(child, schema.GroupKind{Group: "apps.openyurt.io", Kind: "YurtAppDaemon"})
		assert.Equal(t, "net/dns true", fmt.Sprint(key, owned))
		child.SetOwnerReferences(nil)
		delete(child.GetAnnotations(), "reconcilekit.io/owner") // it names the owner too
		assert.NotContains(t, fmt.Sprint(child), "openyurt")
		assert.Contains(t, child.GetLabels(), workload.ChildSelector(opts).String())
	}
	assert.Len(t, workload.ChildKinds(opts), 3)
}

func TestABadDaemonPlansNothing(t *testing.T) {
	tooMany := make([]workload.NodePool, 10_001)
	for want, edit := range map[string]func(**workload.YurtAppDaemon, *workload.Observed){
		"set: Required":                   func(d **workload.YurtAppDaemon, _ *workload.Observed) { *d = nil },
		"spec.nodepoolSelector: Required": func(d **workload.YurtAppDaemon, _ *workload.Observed) { (*d).Spec.NodePoolSelector = nil },
		"spec.nodepoolSelector: Invalid": func(d **workload.YurtAppDaemon, _ *workload.Observed) {
			(*d).Spec.NodePoolSelector.MatchLabels = map[string]string{"a b": "c"}
		},
		"deploymentTemplate.spec.selector: Invalid": func(d **workload.YurtAppDaemon, _ *workload.Observed) {
			(*d).Spec.WorkloadTemplate.DeploymentTemplate.Spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"a b": "c"}}
		},
		"nodePools[lyon].name: Duplicate": func(_ **workload.YurtAppDaemon, seen *workload.Observed) { seen.Pools = named("lyon", "lyon") },
		"nodePools: Too many":             func(_ **workload.YurtAppDaemon, seen *workload.Observed) { seen.Pools = tooMany },
	} {
		daemon, seen := cacheDaemon(), workload.Observed{Pools: named("lyon")}
		edit(&daemon, &seen)
		planned, planErr := workload.Plan(daemon, seen, workload.Options{})
		synced, syncErr := workload.Sync(t.Context(), reconciletest.NewCluster(), daemon, seen.Pools, workload.Options{})
		assert.ErrorContains(t, planErr, want)
		assert.Equal(t, planErr, syncErr)
		assert.Empty(t, append(planned.Steps, synced.Steps...), want)
	}
}

func TestListNodePoolsReadsAnyVersion(t *testing.T) {
	cluster := reconciletest.NewCluster(&unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "apps.openyurt.io/v1beta2", "kind": "NodePool", "metadata": map[string]any{"name": "lyon"},
		"spec": map[string]any{"enableLeaderElection": true, "taints": []any{map[string]any{"key": "edge", "effect": "NoSchedule"}}},
	}})
	pools, err := workload.ListNodePools(t.Context(), cluster, "v1beta2")
	require.NoError(t, err)
	require.Len(t, pools, 1)
	assert.Equal(t, "lyon edge", pools[0].Name+" "+pools[0].Spec.Taints[0].Key)

	_, err = workload.ListNodePools(t.Context(), cluster, "")
	assert.ErrorContains(t, err, "version: Required")
	_, err = workload.ListNodePools(t.Context(), cluster.Intercept(func(reconciletest.Call, func() error) error { return errors.New("down") }), "v1beta2")
	assert.EqualError(t, err, "listing NodePools: down")
}

func TestTheControllorsWrites(t *testing.T) {
	daemon, lyon := cacheDaemon(), named("lyon")[0]
	cluster := reconciletest.NewCluster(daemon)
	c := &workload.DeploymentControllor{Client: cluster}
	require.NoError(t, c.CreateWorkload(daemon, lyon, "r1"))
	loads, err := c.GetAllWorkloads(daemon)
	require.NoError(t, err)
	load := loads[0]

	for want, failure := range map[int]error{1: errors.New("refused"), 5: apierrors.NewConflict(schema.GroupResource{}, "dns", errors.New("lost"))} {
		updates := 0
		failing := &workload.DeploymentControllor{Client: cluster.Intercept(func(call reconciletest.Call, do func() error) error {
			if call.Verb != reconciletest.Update {
				return do()
			}
			updates++
			return failure
		})}
		assert.ErrorIs(t, failing.UpdateWorkload(load, daemon, lyon, "r2"), failure)
		assert.Equal(t, want, updates, "only conflicts are retried")
	}

	stranger := cacheDaemon()
	stranger.UID = "another"
	assert.ErrorContains(t, c.DeleteWorkload(stranger, load), "is controlled by")
	require.NoError(t, cluster.Advance(t.Context(), 0))
	require.NoError(t, c.DeleteWorkload(daemon, load), "a newer status is no obstacle")
	require.NoError(t, c.CreateWorkload(daemon, lyon, "r1"))
	assert.True(t, apierrors.IsConflict(c.DeleteWorkload(daemon, load)), "its successor is spared")
}

func TestTheControllorsRefuseNil(t *testing.T) {
	daemon, cluster := cacheDaemon(), reconciletest.NewCluster()
	c := &workload.StatefulSetControllor{Client: cluster}
	_, listErr := c.GetAllWorkloads(nil)
	for _, err := range []error{
		listErr, c.CreateWorkload(nil, workload.NodePool{}, ""), c.UpdateWorkload(nil, nil, workload.NodePool{}, ""), c.DeleteWorkload(nil, nil),
		c.UpdateWorkload(nil, daemon, workload.NodePool{}, ""), c.DeleteWorkload(daemon, nil), c.DeleteWorkload(daemon, &workload.Workload{}),
		(&workload.DeploymentControllor{}).CreateWorkload(daemon, named("lyon")[0], "r1"),
	} {
		assert.True(t, reconcilekit.IsTerminal(err), "%v", err)
	}
	assert.Zero(t, c.ObjectKey(nil))

	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := c.WithContext(cancelled).GetAllWorkloads(daemon)
	assert.ErrorIs(t, err, context.Canceled)
}

// cacheDaemon runs a DNS cache in every pool.
func cacheDaemon() *workload.YurtAppDaemon {
	app := map[string]string{"app": "dns"}
	return &workload.YurtAppDaemon{
		TypeMeta:   metav1.TypeMeta{APIVersion: "apps.openyurt.io/v1alpha1", Kind: "YurtAppDaemon"},
		ObjectMeta: metav1.ObjectMeta{Name: "dns", Namespace: "net", UID: "0b0e7d0c"},
		Spec: workload.YurtAppDaemonSpec{
			Selector:         &metav1.LabelSelector{MatchLabels: app},
			NodePoolSelector: &metav1.LabelSelector{},
			WorkloadTemplate: workload.WorkloadTemplate{DeploymentTemplate: &workload.DeploymentTemplateSpec{
				Spec: appsv1.DeploymentSpec{Template: corev1.PodTemplateSpec{
					ObjectMeta: metav1.ObjectMeta{Labels: app},
					Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "cache", Image: "dns-cache:1"}}},
				}},
			}},
		},
	}
}

func nodeIn(name, zone string) corev1.Node {
	return corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelTopologyZone: zone}}}
}
