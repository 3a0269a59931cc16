//go:build e2e

package e2e

import (
	"context"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/examples/operator/etcd/api"
	"github.com/reconcilekit/reconcilekit/instanceset"
)

// It is not parallel, since it measures pauses.
func TestNodeEtcdLife(t *testing.T) {
	needRealNode(t)
	e := newEtcdStory(t)
	_, err := createManifests("testdata/etcd-statefulset.yaml", e.namespace)
	require.NoError(t, err)
	e.awaitStatefulSet()
	e.traffic = startTraffic(t, newEtcdClient(t, e.namespace, etcdNames(3)...))
	e.startOperator()

	e.chapter("adopted", e.adopt)
	e.chapter("scaled out", func() { e.scale(5) })
	e.chapter("scaled in", func() { e.scale(3) })
	ours := e.measure("upgraded", func() { e.upgrade("3.4.9") })
	e.chapter("resized", e.resize)
	e.chapter("given a bad image", e.rollBack)
	e.chapter("one member rebuilt", e.rebuild)
	e.chapter("the leader evicted", e.evictLeader)
	e.chapter("handed back", e.handBack)
	theirs := e.measure("upgraded by the StatefulSet", func() { e.upgradeStatefulSet("3.4.16") })
	t.Logf("the longest pause in writes during an upgrade: %v by the operator, %v by the StatefulSet", ours, theirs)
	assert.GreaterOrEqual(t, e.operator.kills.Load(), int32(10), "kills of the operator")
	e.judgeTraffic()

	t.Log("the observer can see a lost quorum")
	for _, pod := range listPods(t, e.namespace)[:2] {
		require.NoError(t, admin.Delete(t.Context(), &pod))
	}
	require.Eventually(t, func() bool { return len(e.observer.now().losses) > 0 }, nodePatience, pollInterval)
}

func TestNodeEtcdSample(t *testing.T) {
	needRealNode(t)
	e := newEtcdStory(t)
	e.startOperator()
	e.chapter("founded", func() {
		_, err := createManifests("../config/samples/etcd.yaml", e.namespace)
		require.NoError(t, err)
		e.awaitReady(3)
	})
	e.traffic = startTraffic(t, newEtcdClient(t, e.namespace, etcdNames(3)...))
	e.chapter("scaled in", func() { e.scale(2) })
	retained := claimUIDs(t, e.namespace)["data-etcd-2"]
	require.NotEmpty(t, retained)
	e.chapter("scaled out again", func() { e.scale(3) })
	assert.NotEqual(t, retained, claimUIDs(t, e.namespace)["data-etcd-2"], "a member that has left cannot use its data")
	e.judgeTraffic()
	assert.NoError(t, admin.Get(t.Context(), client.ObjectKey{Namespace: e.namespace, Name: "etcd-headless"}, &corev1.Service{}))
}

func (e *etcdStory) adopt() {
	t, set := e.t, e.statefulSet()
	before := e.containers()
	spec, opts, err := instanceset.FromStatefulSet(set)
	require.NoError(t, err)
	spec.PodUpdatePolicy = "" // so that it is resized in place
	e.cluster.Spec = api.Spec{InstanceSetSpec: spec, ServiceName: opts.ServiceName}
	require.NoError(t, admin.Delete(t.Context(), set, client.PropagationPolicy(metav1.DeletePropagationOrphan)))
	require.NoError(t, e.client.Create(t.Context(), e.cluster))
	e.awaitReady(3)
	e.assertControlledBy(e.cluster)
	assert.Equal(t, before, e.containers())
	assert.Empty(t, e.stops())
}

func (e *etcdStory) scale(n int) {
	before := e.containers()
	e.edit(func(spec *instanceset.InstanceSetSpec) { spec.Replicas = new(int32(n)) })
	e.awaitReady(n)
	after := e.containers()
	for _, name := range etcdNames(min(len(before), n)) {
		assert.Equal(e.t, before[name], after[name], name)
		assert.NotContains(e.t, e.stops(), name)
	}
}

func (e *etcdStory) upgrade(version string) {
	e.edit(func(spec *instanceset.InstanceSetSpec) { spec.Template.Spec.Containers[0].Image = "etcd:" + version })
	e.awaitReady(3)
	e.assertVersion(version)
	assert.ElementsMatch(e.t, etcdNames(3), e.stops())
	assert.GreaterOrEqual(e.t, e.takenDown.Load(), int32(3), "members that were checked not to lead")
}

func (e *etcdStory) resize() {
	before, cpu := e.containers(), resource.MustParse("150m")
	e.edit(func(spec *instanceset.InstanceSetSpec) {
		spec.Template.Spec.Containers[0].Resources.Requests["cpu"] = cpu
	})
	e.awaitReady(3)
	for _, pod := range listPods(e.t, e.namespace) {
		assert.Equal(e.t, cpu.String(), pod.Status.ContainerStatuses[0].Resources.Requests.Cpu().String(), pod.Name)
	}
	assert.Equal(e.t, before, e.containers())
	assert.Empty(e.t, e.stops())
}

func (e *etcdStory) rollBack() {
	good := e.cluster.Spec.Template.Spec.Containers[0].Image
	e.edit(func(spec *instanceset.InstanceSetSpec) {
		spec.Template.Spec.Containers[0].Image, spec.RollbackOnFailure, spec.ProgressDeadlineSeconds = "etcd:bad", true, new(int32(10))
	})
	e.until("it has rolled back", func() bool {
		stalled := e.condition(conditions.Stalled)
		return stalled.Reason == instanceset.ReasonRolledBack && e.cluster.Status.ReadyReplicas == 3 && e.observer.now().whole(3)
	})
	assert.Equal(e.t, metav1.ConditionFalse, e.condition(conditions.Ready).Status)
	e.assertVersion(strings.TrimPrefix(good, "etcd:"))

	e.edit(func(spec *instanceset.InstanceSetSpec) {
		spec.Template.Spec.Containers[0].Image, spec.ProgressDeadlineSeconds = good, nil
	})
	e.awaitReady(3)
	assert.Len(e.t, e.stops(), 1)
}

// rebuild picks the leader, which has the most steps to go through.
func (e *etcdStory) rebuild() {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: e.namespace, Name: e.leader()}}
	claims, ids := claimUIDs(e.t, e.namespace), e.observer.now().voters
	edit(e.t, pod, func() { metav1.SetMetaDataAnnotation(&pod.ObjectMeta, instanceset.RebuildAnnotationKey, "now") })
	e.until("it votes as a new member", func() bool {
		id, votes := e.observer.now().voters[pod.Name]
		return votes && id != ids[pod.Name]
	})
	e.awaitReady(3)
	after := claimUIDs(e.t, e.namespace)
	for _, name := range etcdNames(3) {
		assert.Equal(e.t, name == pod.Name, claims["data-"+name] != after["data-"+name], "whether %s has a new PVC", name)
	}
	assert.Equal(e.t, []string{pod.Name}, e.stops())
}

func (e *etcdStory) evictLeader() {
	evict := func(name string) error {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: e.namespace, Name: name}}
		return admin.SubResource("eviction").Create(e.t.Context(), pod, &policyv1.Eviction{})
	}
	e.until("the budget spares one", func() bool {
		var budget policyv1.PodDisruptionBudget
		require.NoError(e.t, client.IgnoreNotFound(admin.Get(e.t.Context(), client.ObjectKeyFromObject(e.cluster), &budget)))
		return budget.Status.DisruptionsAllowed > 0 && budget.Status.ObservedGeneration == budget.Generation
	})
	leader := e.leader()
	require.NoError(e.t, evict(leader))
	err := evict(slices.DeleteFunc(etcdNames(3), func(name string) bool { return name == leader })[0])
	require.True(e.t, apierrors.IsTooManyRequests(err), "a second eviction: %v", err)
	e.until("the leader stops", func() bool { return len(e.stops()) > 0 })
	e.awaitReady(3)
	assert.Equal(e.t, []string{leader}, e.stops())
}

func (e *etcdStory) handBack() {
	before := e.containers()
	require.NoError(e.t, e.client.Patch(e.t.Context(), e.cluster, client.RawPatch(types.MergePatchType, []byte(`{"spec":{"handBack":true}}`))))
	e.until("the operator has let go", func() bool { return e.condition(conditions.Ready).Status == metav1.ConditionTrue })
	require.NoError(e.t, e.client.Delete(e.t.Context(), e.cluster, client.PropagationPolicy(metav1.DeletePropagationOrphan)))
	e.until("the cluster is gone", func() bool {
		return apierrors.IsNotFound(e.client.Get(e.t.Context(), client.ObjectKeyFromObject(e.cluster), &api.EtcdCluster{}))
	})
	e.awaitStatefulSet()
	e.assertControlledBy(e.statefulSet())
	assert.Equal(e.t, before, e.containers())
	assert.Empty(e.t, e.stops())
}

func (e *etcdStory) upgradeStatefulSet(version string) {
	e.operator.stop()
	set := e.statefulSet()
	edit(e.t, set, func() { set.Spec.Template.Spec.Containers[0].Image = "etcd:" + version })
	e.awaitStatefulSet()
	e.assertVersion(version)
	assert.ElementsMatch(e.t, etcdNames(3), e.stops())
}

// judgeTraffic has each member show every write, from its own data.
func (e *etcdStory) judgeTraffic() {
	t := e.t
	e.traffic.stop()
	e.until("the register is read once more", func() bool { return e.traffic.send("") })
	history := e.traffic.soFar()
	var receipts sets.Set[string]
	for _, name := range etcdNames(3) {
		member := newEtcdClient(t, e.namespace, name)
		e.until(name+" lists its receipts", func() bool {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			answer, err := member.Get(ctx, receiptPrefix, clientv3.WithPrefix())
			if receipts = sets.New[string](); err == nil {
				for _, kv := range answer.Kvs {
					receipts.Insert(path.Base(string(kv.Key)))
				}
			}
			return err == nil
		})
		assert.Empty(t, history.lost(receipts), "acknowledged writes that %s has lost", name)
	}
	assert.Equal(t, porcupine.Ok, history.linearizable(receipts))
	t.Logf("%d requests, %d writes acknowledged, %d kills of the operator", len(history), len(history.acknowledged()), e.operator.kills.Load())
}
