package poolsync_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/adapter"
	"github.com/reconcilekit/reconcilekit/internal/poolsync"
	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

const setIDKey = "reconcilekit.io/set-id"

// counting counts the lists that go through a client, and the objects in them.
type counting struct {
	reconcilekit.Client
	lists, objects int
}

func (c *counting) List(ctx context.Context, namespace string, selector labels.Selector, into runtime.Object) error {
	err := c.Client.List(ctx, namespace, selector, into)
	c.lists, c.objects = c.lists+1, c.objects+meta.LenList(into)
	return err
}

// neighbour is another owner in w's namespace, with the same pools.
func (w *world) neighbour(name, app string) *world {
	other := &world{Cluster: w.Cluster, t: w.t, kind: w.kind, set: newSet(w.kind, "lyon", "oslo"), opts: w.opts}
	other.set.Name, other.set.UID, other.set.Spec.Selector.MatchLabels["app"] = name, types.UID(name), app
	other.editPod(func(pod *corev1.PodTemplateSpec) { pod.Labels["app"] = app })
	require.NoError(w.t, w.Create(ctx, other.set))
	other.settle()
	return other
}

func (w *world) unlabel(poolName string) {
	w.edit(poolName, func(obj reconcilekit.Object, _ pool.Parts) { delete(obj.GetLabels(), setIDKey) })
}

func TestASyncListsOnlyItsOwn(t *testing.T) {
	forKinds(t, allKinds, func(t *testing.T, kind *pool.Kind) {
		w := newWorld(t, kind, "lyon", "oslo")
		for i := range 3 {
			w.neighbour(fmt.Sprint("app", i), fmt.Sprint("app", i))
		}
		plain := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: "plain", Namespace: namespace}}
		plain.Spec = appsv1.DeploymentSpec{Selector: &metav1.LabelSelector{MatchLabels: appLabels()}, Template: podTemplate("other:1")}
		require.NoError(t, w.Create(ctx, plain))
		pass := func() (cached, live *counting) {
			cached, live = &counting{Client: w}, &counting{Client: w}
			w.opts.Live = live
			require.NoError(t, w.syncWith(cached))
			return cached, live
		}

		cached, live := pass()
		assert.Len(t, w.last.Steps, 3)
		assert.Zero(t, cached.objects, "a new set")
		assert.Equal(t, 2, live.objects, "it looks at the workload of no set, each time that it plans")

		w.settle()
		w.neighbour("same-selector", "web")
		cached, live = pass()
		assert.Equal(t, []int{3, 0}, []int{cached.objects, live.lists}, "a settled set has two workloads and a revision")

		w.setImage("web:2")
		_, live = pass()
		assert.Equal(t, []int{3, 2}, []int{live.objects, live.lists}, "an update lists again only the kinds that it has")
	})
}

func TestAStuckStatefulSetListsOnlyItsOwnPods(t *testing.T) {
	w := settledWorld(t, poolsync.StatefulSet, "lyon")
	w.setImage("web:bad")
	w.settle()
	w.neighbour("same-selector", "web")
	live := &counting{Client: w}
	w.opts.Live = live
	w.requireSilent()
	assert.Equal(t, 2, live.objects)
}

func TestAWorkloadWithoutTheLabelIsFoundAndGetsIt(t *testing.T) {
	forKinds(t, allKinds, func(t *testing.T, kind *pool.Kind) {
		w := newWorld(t, kind, "lyon", "oslo")
		w.pool(1).Patch = rawPatch(`{"metadata":{"labels":{"app":"other"}}}`)
		w.settle()
		before := list(t, w, kind)
		w.unlabel("lyon")
		w.unlabel("oslo")
		assert.Len(t, w.sync(), 2)
		w.requireSilent()
		for i, obj := range list(t, w, kind) {
			assert.Equal(t, before[i].GetLabels(), obj.GetLabels())
			assert.Equal(t, before[i].GetGeneration(), obj.GetGeneration())
		}
	})
}

func TestAnUnwantedWorkloadOutsideTheSelectorIsNotLostSightOf(t *testing.T) {
	w := newWorld(t, poolsync.Deployment, "lyon", "oslo")
	w.pool(1).Patch = rawPatch(`{"metadata":{"labels":{"app":"other"}}}`)
	w.settle()
	w.unlabel("lyon")
	w.unlabel("oslo")
	w.set.Spec.Topology.Pools = w.set.Spec.Topology.Pools[:1]
	w.setImage("web:2")
	require.Error(t, w.syncWith(w.Intercept(func(call reconciletest.Call, do func() error) error {
		if call.Verb == reconciletest.Delete {
			return errors.New("refused")
		}
		return do()
	})))
	w.settle()
	assert.Equal(t, "lyon=web:2", w.images())
}

func TestAStatefulSetWithNoLabelsLeftIsNotMadeAgain(t *testing.T) {
	for _, adopted := range []bool{false, true} {
		w := newWorld(t, poolsync.StatefulSet, "lyon")
		if adopted {
			w.openYurts("web-lyon-x7k2p", "lyon", nil)
		}
		w.settle()
		w.edit("lyon", func(obj reconcilekit.Object, _ pool.Parts) { obj.SetLabels(nil) })
		w.settle()
		assert.Empty(t, w.workload("lyon").GetOwnerReferences())
		assert.Equal(t, "True/NameTaken", w.condition("Stalled"))
	}
}

func TestAnOrphanThatAnotherSetLabelledIsAdopted(t *testing.T) {
	w := newWorld(t, poolsync.Deployment, "lyon", "oslo")
	former := w.neighbour("former", "web")
	require.NoError(t, w.DeleteWith(ctx, former.set, metav1.DeletePropagationOrphan))
	require.NoError(t, w.Advance(ctx, 0))
	w.settle()
	assert.True(t, metav1.IsControlledBy(w.workload("lyon"), w.set))
	assert.Equal(t, "web-n2laev49", w.workload("lyon").GetLabels()[setIDKey])
}

func TestPostUpdateDeletesNoPodFromACacheAlone(t *testing.T) {
	w := settledWorld(t, poolsync.StatefulSet, "lyon")
	w.setImage("web:bad")
	w.settle()
	w.edit("lyon", func(_ reconcilekit.Object, parts pool.Parts) { parts.Template.Spec.Containers[0].Image = "web:2" })
	require.NoError(t, w.Advance(ctx, 0))
	stale := w.Lagging()
	postUpdate := func() error {
		return (&adapter.StatefulSetAdapter{Client: stale}).PostUpdate(w.set, w.workload("lyon"), "")
	}
	pods := w.pods("lyon")
	require.NoError(t, postUpdate())
	require.NoError(t, w.Advance(ctx, 0))
	require.NotEqual(t, pods, w.pods("lyon"))
	require.NoError(t, postUpdate(), "the cache still has the pod, whose deletion would conflict")
}
