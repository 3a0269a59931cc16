package ctrlkit

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/adapter"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/ctrlkit/internal/testserver"
	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/workload"
	"github.com/reconcilekit/reconcilekit/workload/v1beta1"
)

func TestTheReadinessGateComesWithUpdatesInPlace(t *testing.T) {
	r, c := newRig(t, newStore("db", 1)), For(storeKind, syncMembers)
	pod := func(name string) (pod corev1.Pod) {
		require.NoError(t, r.Get(t.Context(), key(name), &pod))
		return pod
	}
	r.settle(c, "db")
	first := pod("db-0")
	assert.Empty(t, first.Spec.ReadinessGates)

	r.patch("db", `{"spec":{"replicas":2,"podUpgradePolicy":"PreferInPlace"}}`)
	r.settle(c, "db")
	second := pod("db-1")
	assert.Equal(t, first.UID, pod("db-0").UID, "a pod without the gate is not restarted for it")
	assert.Len(t, second.Spec.ReadinessGates, 1)

	r.patch("db", `{"spec":{"podUpgradePolicy":null}}`)
	r.settle(c, "db")
	assert.Equal(t, second.UID, pod("db-1").UID, "nor one that has it")
	assert.Equal(t, "True Ready: ", r.condition("db", conditions.Ready))
}

func TestSyncsFindTheClientsOptionalMethods(t *testing.T) {
	r := newRig(t, newStore("db", 0))
	_, err := r.pass(For(storeKind, func(_ context.Context, p *Pass, _ *store) error {
		assert.Implements(t, (*interface {
			Live() reconcilekit.Reader
			reconcilekit.DryRunner
			reconcilekit.PatchDryRunner
		})(nil), p.Client)
		return nil
	}), "db")
	require.NoError(t, err)
}

type fleet = owner[struct {
	conditions.Status `json:",inline"`
	Listed            adapter.YurtAppSetStatus     `json:"listed"`
	Daemon            workload.YurtAppDaemonStatus `json:"daemon"`
	Set               v1beta1.YurtAppSetStatus     `json:"set"`
}]

func zones(ctx context.Context, r reconcilekit.Reader) ([]workload.NodePool, error) {
	var nodes corev1.NodeList
	err := r.List(ctx, "", nil, &nodes)
	return workload.PoolsFromNodes(nodes.Items, "zone"), err
}

func syncFleet(ctx context.Context, p *Pass, f *fleet) error {
	named := func(name string) (metav1.ObjectMeta, *metav1.LabelSelector, pool.WorkloadTemplate) {
		spec := appsv1.DeploymentSpec{Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": name}}, Template: f.Spec.Template}
		spec.Template.Labels = spec.Selector.MatchLabels
		return metav1.ObjectMeta{Name: name}, spec.Selector, pool.WorkloadTemplate{DeploymentTemplate: &pool.DeploymentTemplateSpec{Spec: spec}}
	}
	listed, daemon, set := &adapter.YurtAppSet{}, &workload.YurtAppDaemon{}, &v1beta1.YurtAppSet{}
	listed.ObjectMeta, listed.Spec.Selector, listed.Spec.WorkloadTemplate = named("listed")
	daemon.ObjectMeta, daemon.Spec.Selector, daemon.Spec.WorkloadTemplate = named("daemon")
	set.ObjectMeta, _, set.Spec.Workload.WorkloadTemplate = named("set")
	listed.Spec.Topology.Pools = []adapter.Pool{{Name: "a"}}
	daemon.Spec.NodePoolSelector, set.Spec.NodePoolSelector = &metav1.LabelSelector{}, &metav1.LabelSelector{}
	_, _ = p.SyncYurtAppSet(ctx, listed, &f.Status.Listed, adapter.Options{})
	_, _ = p.SyncYurtAppDaemon(ctx, daemon, zones, &f.Status.Daemon, workload.Options{PruneEmptyPools: true})
	_, _ = p.SyncYurtAppSetV1beta1(ctx, set, zones, &f.Status.Set, workload.Options{PruneEmptyPools: true})
	return nil
}

func TestPoolsFollowTheNodes(t *testing.T) {
	node := func(zone string) *corev1.Node {
		return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: zone, Labels: map[string]string{"zone": zone}}}
	}
	r := newRig(t, newStore("db", 0), node("a"))
	r.refuse("list nodes", testserver.Forbidden)
	r.manage(For(storeKind, syncFleet), manager.Options{})
	r.await("db", "False MissingRight: the operator needs the right to list nodes")
	r.Before(nil)
	expect := func(workloads int) {
		t.Helper()
		r.eventually(func(c *assert.CollectT) {
			var list appsv1.DeploymentList
			require.NoError(c, r.List(t.Context(), "", nil, &list))
			assert.Equal(c, workloads, len(list.Items), r.condition("db", conditions.Ready))
		})
		r.await("db", "True")
	}
	expect(3)
	require.NoError(t, r.Create(t.Context(), node("b")))
	expect(5)
	r.rest()
	r.Take()
	require.NoError(t, r.Delete(t.Context(), node("b")))
	expect(3)
	assert.GreaterOrEqual(t, count(r.Take(), "list nodes"), 2, "each Sync confirms that the pool is gone")
}

func TestADeletedOwnerGoesThoughItsPassFails(t *testing.T) {
	s, far := newStore("db", 0), configMap("far")
	s.Finalizers, far.Namespace = []string{"example.com/backup"}, "elsewhere"
	r := newRig(t, s)
	r.settle(For(storeKind, func(ctx context.Context, p *Pass, _ *store) error {
		_, err := p.SyncChildren(ctx, children.Of(far), children.Options{Name: "far"})
		return err
	}), "db")
	require.NoError(t, r.Delete(t.Context(), r.stored("db")))
	exists := func(obj reconcilekit.Object) bool {
		return !apierrors.IsNotFound(r.Get(t.Context(), client.ObjectKeyFromObject(obj), obj))
	}
	failThrice := func() {
		for range 3 {
			_, _ = r.pass(For(storeKind, func(context.Context, *Pass, *store) error { return errors.New("down") }), "db")
		}
	}
	failThrice()
	assert.True(t, exists(far), "the user's finalizer may need it")

	r.patch("db", `{"metadata":{"finalizers":["`+children.Finalizer(children.Options{Name: "far"})+`"]},"spec":{"replicas":99999999999}}`)
	failThrice()
	assert.False(t, exists(far))
	assert.False(t, exists(asData(t, s)))
}
