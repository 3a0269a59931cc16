//go:build e2e

package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/adapter"
	"github.com/reconcilekit/reconcilekit/bridge"
	"github.com/reconcilekit/reconcilekit/instanceset"
	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/workload"
)

// These tests call the API that ported code uses, with no Sync.

// newOwner stores a ConfigMap, whose identity a set or daemon can borrow: the
// garbage collector deletes the children of an owner that does not exist.
func newOwner(t *testing.T, name string) (metav1.TypeMeta, metav1.ObjectMeta) {
	t.Helper()
	owner := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: newNamespace(t), Name: name}}
	require.NoError(t, admin.Create(t.Context(), owner))
	return metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}, owner.ObjectMeta
}

func TestPostUpdateHealsAStuckStatefulSet(t *testing.T) {
	t.Parallel()
	set := &adapter.YurtAppSet{Spec: adapter.YurtAppSetSpec{Selector: selectApp("db"), Topology: adapter.Topology{Pools: []adapter.Pool{{Name: "a"}}}}}
	set.TypeMeta, set.ObjectMeta = newOwner(t, "db")
	config, calls := countCalls(adminConfig)
	ctx, sts := t.Context(), &appsv1.StatefulSet{}
	a := &adapter.StatefulSetAdapter{Client: bridge.NewClient(newClient(t, config, newScheme()))}

	// rollTo gives the StatefulSet an image, and waits until its pods run these.
	rollTo := func(image, revision string, running ...string) {
		set.Spec.WorkloadTemplate = workloadTemplate(pool.StatefulSetTemplateType, "db", image)
		edit(t, sts, func() { require.NoError(t, a.ApplyPoolTemplate(set, "a", revision, 3, sts)) })
		awaitStatefulSet(t, sts, running)
		assert.True(t, a.IsExpected(sts, revision))
	}
	postUpdate := func(revision string) []string {
		calls.take()
		require.NoError(t, a.PostUpdate(set, sts, revision))
		_, writes := calls.take()
		return writes
	}

	set.Spec.WorkloadTemplate = workloadTemplate(pool.StatefulSetTemplateType, "db", "db:1")
	require.NoError(t, a.ApplyPoolTemplate(set, "a", "r1", 3, sts))
	require.NoError(t, a.Create(ctx, sts))
	awaitStatefulSet(t, sts, []string{"db:1", "db:1", "db:1"})
	available, err := a.GetAvailableStatus(sts)
	require.NoError(t, err)
	assert.Equal(t, corev1.ConditionTrue, available)

	for _, mend := range []struct{ name, image, revision string }{{"revert", "db:1", "r1"}, {"fix", "db:2", "r3"}} {
		rollTo("bad", "r2", "db:1", "db:1", "bad")
		assert.Empty(t, postUpdate("r2"), "the bad template is still in force")

		rollTo(mend.image, mend.revision, "db:1", "db:1", "bad")
		assert.Equal(t, []string{"DELETE /api/v1/namespaces/" + sts.Namespace + "/pods/" + sts.Name + "-2"}, postUpdate(mend.revision), mend.name)
		awaitStatefulSet(t, sts, []string{mend.image, mend.image, mend.image})
		assert.Empty(t, postUpdate(mend.revision), "healed")
	}
}

// awaitStatefulSet waits until the controller has seen the spec of sts and its
// pods run images, by ordinal. All but those on the bad image must be ready.
func awaitStatefulSet(t *testing.T, sts *appsv1.StatefulSet, images []string) {
	t.Helper()
	eventually(t, func(c *assert.CollectT) {
		require.NoError(c, admin.Get(t.Context(), client.ObjectKeyFromObject(sts), sts))
		var running []string
		var ready int32
		for _, pod := range listPods(c, sts.Namespace) {
			image := pod.Spec.Containers[0].Image
			running = append(running, image)
			assert.Equal(c, corev1.PodRunning, pod.Status.Phase, pod.Name)
			if image != "bad" && assert.True(c, podIsReady(&pod), pod.Name) {
				ready++
			}
		}
		assert.Equal(c, images, running)
		assert.Equal(c, sts.Generation, sts.Status.ObservedGeneration)
		assert.Equal(c, ready, sts.Status.AvailableReplicas)
	})
}

func TestWorkloadControllors(t *testing.T) {
	t.Parallel()
	taint := corev1.Taint{Key: "controllor", Effect: corev1.TaintEffectNoSchedule}
	node := addNode(t, "controllor", workload.CreateNodeSelectorByNodepoolName("controllor"), taint)
	nodePool := workload.NodePool{ObjectMeta: metav1.ObjectMeta{Name: "controllor"}, Spec: workload.NodePoolSpec{Taints: []corev1.Taint{taint}}}
	for _, w := range []workload.WorkloadControllor{
		&workload.DeploymentControllor{Client: bridge.NewClient(admin)},
		&workload.StatefulSetControllor{Client: newDynamicClient(t, adminConfig, newScheme())},
	} {
		t.Run(string(w.GetTemplateType()), func(t *testing.T) {
			t.Parallel()
			daemon := &workload.YurtAppDaemon{Spec: workload.YurtAppDaemonSpec{Selector: selectApp("web")}}
			daemon.TypeMeta, daemon.ObjectMeta = newOwner(t, "web")
			runs := func(image, revision string) *workload.Workload {
				awaitPods(t, daemon.Namespace, "controllor "+image+" on "+node.Name)
				loads, err := w.GetAllWorkloads(daemon)
				require.NoError(t, err)
				require.Len(t, loads, 1)
				assert.Equal(t, []string{string(w.GetTemplateType()), "controllor", revision}, []string{loads[0].GetKind(), loads[0].GetNodePoolName(), loads[0].GetRevision()})
				return loads[0]
			}

			daemon.Spec.WorkloadTemplate = workloadTemplate(w.GetTemplateType(), "web", "web:1")
			require.NoError(t, w.CreateWorkload(daemon, nodePool, "r1"))
			require.NoError(t, client.IgnoreAlreadyExists(w.CreateWorkload(daemon, nodePool, "r1")))
			load := runs("web:1", "r1")

			daemon.Spec.WorkloadTemplate = workloadTemplate(w.GetTemplateType(), "web", "web:2")
			require.NoError(t, w.UpdateWorkload(load, daemon, nodePool, "r2"))
			runs("web:2", "r2")

			eventually(t, func(c *assert.CollectT) { // a status write in between is a conflict
				loads, err := w.GetAllWorkloads(daemon)
				require.NoError(c, err)
				for _, load := range loads {
					require.NoError(c, w.DeleteWorkload(daemon, load))
				}
				assert.Empty(c, listPods(c, daemon.Namespace))
			})
		})
	}
}

func TestMergedTemplatesMakeRealPods(t *testing.T) {
	t.Parallel()
	node := addNode(t, "merged", labels.Set{"merged": "yes"})
	c := bridge.NewClient(admin)
	set, err := reconcilekit.Convert[instanceset.InstanceSet](map[string]any{
		"metadata": map[string]any{"namespace": newNamespace(t), "name": "db"},
		"spec": map[string]any{"replicas": 2, "template": podTemplate("db", "db:1"), "instances": []any{map[string]any{
			"name": "ro", "images": map[string]any{"main": "db:2"}, "schedulingPolicy": map[string]any{"nodeSelector": node.Labels},
		}}},
	})
	require.NoError(t, err)
	ext, err := instanceset.BuildInstanceSetExt(set, nil)
	require.NoError(t, err)
	builder, err := instanceset.NewPodNameBuilder(ext, nil)
	require.NoError(t, err)
	templates, err := builder.BuildInstanceName2TemplateMap()
	require.NoError(t, err)
	for name, template := range templates {
		pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
		pod.Namespace, pod.Name, pod.Spec.Hostname = set.Namespace, name, name
		require.NoError(t, c.Create(t.Context(), pod))
	}
	eventually(t, func(c *assert.CollectT) {
		pods := listPods(c, set.Namespace)
		require.Len(c, pods, 2)
		assert.Equal(c, []string{"db-0", "db:1"}, []string{pods[0].Name, pods[0].Spec.Containers[0].Image})
		assert.Equal(c, []string{"db-ro-0", "db:2", node.Name}, []string{pods[1].Name, pods[1].Spec.Containers[0].Image, pods[1].Spec.NodeName})
		assert.True(c, podIsReady(&pods[0]) && podIsReady(&pods[1]))
	})
}
