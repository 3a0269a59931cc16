package poolsync_test

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/adapter"
	"github.com/reconcilekit/reconcilekit/internal/poolsync"
	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/reconciletest"
	"github.com/reconcilekit/reconcilekit/workload"
)

var setKey = types.NamespacedName{Namespace: namespace, Name: "web"}

func addedKinds(kind *pool.Kind) []pool.Kind {
	if kind == &fleetKind {
		return []pool.Kind{fleetKind}
	}
	return nil
}

func reconcileSet(kind *pool.Kind) func(reconciletest.Env) reconciletest.ReconcileFunc {
	return func(env reconciletest.Env) reconciletest.ReconcileFunc {
		return func(ctx context.Context) (time.Duration, error) {
			set := &adapter.YurtAppSet{TypeMeta: metav1.TypeMeta{APIVersion: adapter.GroupVersion.String(), Kind: "YurtAppSet"}}
			if err := env.Client.Get(ctx, setKey, set); err != nil {
				return 0, err
			}
			result, err := adapter.Sync(ctx, env.Client, set, adapter.Options{Live: env.Live, Clock: env.Clock, Kinds: addedKinds(kind)})
			set.Status = result.Status
			return result.RequeueAfter, cmp.Or[error](err, env.Client.UpdateStatus(ctx, set))
		}
	}
}

func editOwner[T any, P interface {
	*T
	reconcilekit.Object
}](name string, edit func(P)) reconciletest.Action {
	return reconciletest.Action{Name: name, Do: func(ctx context.Context, c *reconciletest.Cluster) error {
		owner := P(new(T))
		if err := c.Get(ctx, setKey, owner); err != nil {
			return err
		}
		edit(owner)
		return c.Update(ctx, owner)
	}}
}

// onWorkload acts on the workload of a pool, if it has one yet.
func onWorkload(name string, kind *pool.Kind, poolName string, act func(*reconciletest.Cluster, reconcilekit.Object) error) reconciletest.Action {
	return reconciletest.Action{Name: name, Do: func(ctx context.Context, c *reconciletest.Cluster) error {
		workloads, err := poolsync.List(ctx, c, kind, namespace, nil)
		for _, obj := range workloads {
			if poolOf(kind, obj) == poolName {
				return act(c, obj)
			}
		}
		return cmp.Or[error](err, apierrors.NewNotFound(schema.GroupResource{}, poolName))
	}}
}

func meddle(kind *pool.Kind, poolName string) reconciletest.Action {
	return onWorkload("edit a variable and a label", kind, poolName, func(c *reconciletest.Cluster, obj reconcilekit.Object) error {
		kind.Parts(obj).Template.Spec.Containers[0].Env[0].Value, obj.GetLabels()["tier"] = "debug", "back"
		return c.Update(ctx, obj)
	})
}

func deleteWorkload(kind *pool.Kind, poolName string) reconciletest.Action {
	return onWorkload("delete the workload", kind, poolName, func(c *reconciletest.Cluster, obj reconcilekit.Object) error { return c.Delete(ctx, obj) })
}

func wantImages(t *testing.T, kind *pool.Kind, want string) func(context.Context, *reconciletest.Cluster) error {
	return func(_ context.Context, c *reconciletest.Cluster) error {
		if got := (&world{Cluster: c, t: t, kind: kind}).images(); got != want {
			return fmt.Errorf("the images are %q, want %q", got, want)
		}
		return nil
	}
}

// onlyWanted fails if the reconciler makes a second workload for a pool, or
// deletes one of any pool but "gone".
func onlyWanted(t *testing.T, kind *pool.Kind) func(context.Context, *reconciletest.Cluster, reconciletest.Write) error {
	return func(_ context.Context, c *reconciletest.Cluster, write reconciletest.Write) error {
		if write.By != reconciletest.Reconciler || write.Kind != kind.GroupVersionKind.Kind {
			return nil
		}
		if write.Verb == reconciletest.Delete {
			if name := write.Before().GetLabels()[pool.PoolLabel]; name != "gone" {
				return fmt.Errorf("deleted the workload of pool %s", name)
			}
		} else if name := write.After().GetLabels()[pool.PoolLabel]; len((&world{Cluster: c, t: t, kind: kind}).all(name)) > 1 {
			return fmt.Errorf("pool %s has two workloads", name)
		}
		return nil
	}
}

var (
	histories  = flag.Int("histories", 15, "how many random histories to play of each scenario")
	exhaustive = flag.Bool("explore", false, "also try every fault at every call, which takes minutes")
)

func explore(t *testing.T, scenario reconciletest.Scenario) {
	n := *histories
	if testing.Short() {
		n = min(n, 4)
	}
	report, err := scenario.Soak(ctx, 1, n)
	require.NoError(t, err)
	require.Greater(t, report.Faults, report.Histories)
	if *exhaustive {
		report, err = scenario.Explore(ctx)
		require.NoError(t, err)
		t.Logf("explored %d histories", report.Histories)
	}
}

func smallSet(kind *pool.Kind, pools ...string) *adapter.YurtAppSet {
	set := newSet(kind, pools...)
	for i := range pools {
		set.Spec.Topology.Pools[i].Replicas = ptr.To[int32](1)
	}
	return set
}

func TestAdapterUnderFaults(t *testing.T) {
	t.Parallel()
	forKinds(t, allKinds, func(t *testing.T, kind *pool.Kind) {
		explore(t, reconciletest.Scenario{
			Setup: func() *reconciletest.Cluster { return newCluster(smallSet(kind, "lyon", "gone")) },
			Start: reconcileSet(kind),
			Steps: []reconciletest.Action{editOwner("change the image and drop a pool", func(set *adapter.YurtAppSet) {
				set.Spec.WorkloadTemplate = templateOf(kind, podTemplate("web:2"))
				set.Spec.Topology.Pools = set.Spec.Topology.Pools[:1]
			})},
			Edits:     []reconciletest.Action{meddle(kind, "lyon")},
			Invariant: onlyWanted(t, kind),
			Check:     wantImages(t, kind, "lyon=web:2"),
		})
	})
}

func TestWorkloadUnderFaults(t *testing.T) {
	t.Parallel()
	forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
		daemon := &workload.YurtAppDaemon{
			TypeMeta: metav1.TypeMeta{APIVersion: workload.GroupVersion.String(), Kind: "YurtAppDaemon"}, ObjectMeta: newSet(kind).ObjectMeta,
			Spec: workload.YurtAppDaemonSpec{
				Selector: &metav1.LabelSelector{MatchLabels: appLabels()}, NodePoolSelector: &metav1.LabelSelector{},
				WorkloadTemplate: templateOf(kind, podTemplate("web:1")),
			},
		}
		nodePool := func(name string) *workload.NodePool {
			return &workload.NodePool{
				TypeMeta: metav1.TypeMeta{APIVersion: workload.GroupVersion.String(), Kind: "NodePool"}, ObjectMeta: metav1.ObjectMeta{Name: name},
				Spec: workload.NodePoolSpec{Taints: []corev1.Taint{{Key: name, Effect: corev1.TaintEffectNoSchedule}}},
			}
		}
		explore(t, reconciletest.Scenario{
			Setup: func() *reconciletest.Cluster { return newCluster(daemon, nodePool("lyon"), nodePool("gone")) },
			Start: func(env reconciletest.Env) reconciletest.ReconcileFunc {
				return func(ctx context.Context) (time.Duration, error) {
					current := daemon.DeepCopy()
					pools, err := workload.ListNodePools(ctx, env.Client, "v1alpha1")
					if err = cmp.Or[error](err, env.Client.Get(ctx, setKey, current)); err != nil {
						return 0, err
					}
					result, err := workload.Sync(ctx, env.Client, current, pools, workload.Options{Live: env.Live, Clock: env.Clock})
					return result.RequeueAfter, err // and the status is lost every time
				}
			},
			Steps: []reconciletest.Action{
				{Name: "delete a NodePool", Do: func(ctx context.Context, c *reconciletest.Cluster) error { return c.Delete(ctx, nodePool("gone")) }},
				editOwner("change the image", func(d *workload.YurtAppDaemon) { d.Spec.WorkloadTemplate = templateOf(kind, podTemplate("web:2")) }),
			},
			Edits:     []reconciletest.Action{deleteWorkload(kind, "lyon")},
			Invariant: onlyWanted(t, kind),
			Check:     wantImages(t, kind, "lyon=web:2"),
		})
	})
}

func TestARolloutUnderFaults(t *testing.T) {
	t.Parallel()
	forKinds(t, allKinds, func(t *testing.T, kind *pool.Kind) {
		image := func(image string) reconciletest.Action {
			return editOwner("roll to "+image, func(set *adapter.YurtAppSet) { set.Spec.WorkloadTemplate = templateOf(kind, podTemplate(image)) })
		}
		scenario := reconciletest.Scenario{
			Setup: func() *reconciletest.Cluster {
				set := smallSet(kind, "a", "canary")
				set.Spec.RolloutStrategy = canaryFirst("1m")
				return newCluster(set)
			},
			Start: reconcileSet(kind),
			Steps: []reconciletest.Action{image("web:bad"), image("web:2")},
			Edits: []reconciletest.Action{deleteWorkload(kind, "a"), meddle(kind, "a")},
			Invariant: func(_ context.Context, c *reconciletest.Cluster, write reconciletest.Write) error {
				if write.By != reconciletest.Reconciler || write.Kind != kind.GroupVersionKind.Kind || write.After() == nil {
					return nil
				}
				switch w := (&world{Cluster: c, t: t, kind: kind}); w.images() {
				case "a=web:bad canary=web:bad", "a=web:bad canary=web:1", "a=web:2 canary=web:bad", "a=web:2 canary=web:1":
					return fmt.Errorf("pool a got ahead: %s", w.images())
				}
				return nil
			},
			Check: wantImages(t, kind, "a=web:2 canary=web:2"),
		}
		explore(t, scenario)
	})
}

func TestANewPoolUnderFaults(t *testing.T) {
	t.Parallel()
	kind := poolsync.Deployment
	explore(t, reconciletest.Scenario{
		Setup: func() *reconciletest.Cluster {
			set := smallSet(kind, "canary")
			set.Spec.RolloutStrategy = canaryFirst("")
			return newCluster(set)
		},
		Start: reconcileSet(kind),
		Steps: []reconciletest.Action{editOwner("roll to a bad image and add a pool", func(set *adapter.YurtAppSet) {
			set.Spec = smallSet(kind, "canary", "new").Spec
			set.Spec.WorkloadTemplate, set.Spec.RolloutStrategy = templateOf(kind, podTemplate("web:bad")), canaryFirst("")
		})},
		Edits: []reconciletest.Action{deleteWorkload(kind, "canary")},
		Check: wantImages(t, kind, "canary=web:bad new=web:1"),
	})
}
