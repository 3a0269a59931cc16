package poolsync_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/adapter"
	"github.com/reconcilekit/reconcilekit/internal/casefile"
	"github.com/reconcilekit/reconcilekit/internal/poolsync"
)

func TestAnAdoptedStatefulSetFindsItsPVCsAgain(t *testing.T) {
	remove := func(w *world) { require.NoError(w.t, w.Delete(ctx, w.workload("lyon"))) }
	for name, story := range map[string]func(*world){
		"it is deleted": func(w *world) { w.settle(); remove(w) },
		"it is deleted for a field that differed from the start": func(w *world) {
			w.set.Spec.WorkloadTemplate.StatefulSetTemplate.Spec.ServiceName = "other"
			require.ErrorContains(w.t, w.trySettle(), "immutable")
			remove(w)
		},
		"its pool is removed and comes back": func(w *world) {
			w.settle()
			w.set.Spec.Topology.Pools = []adapter.Pool{}
			w.settle()
			require.Empty(w.t, w.images())
			w.addPool("lyon")
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, poolsync.StatefulSet, "lyon")
			w.openYurts("web-lyon-x7k2p", "lyon", nil)
			selector := *w.parts("lyon").Selector
			story(w)
			w.settle()
			assert.Equal(t, "web-lyon-x7k2p", w.workload("lyon").GetName())
			assert.Equal(t, selector, *w.parts("lyon").Selector, "so that it would find orphaned pods too")
			var pvcs corev1.PersistentVolumeClaimList
			require.NoError(t, w.List(ctx, namespace, nil, &pvcs))
			assert.Len(t, pvcs.Items, 2)
		})
	}
}

func TestAnAutoscaledPoolComesBackWithItsCount(t *testing.T) {
	remove := func(w *world) { require.NoError(w.t, w.Delete(ctx, w.workload("lyon"))) }
	scaleTo := func(n int32) func(*world) { return func(w *world) { w.scale("lyon", n); w.settle(); remove(w) } }
	for name, test := range map[string]struct {
		story func(*world)
		want  int32
	}{
		"it is deleted": {remove, 3},
		"it is deleted for an immutable field": {func(w *world) {
			w.set.Spec.WorkloadTemplate.StatefulSetTemplate.Spec.ServiceName = "other"
			w.scale("lyon", 2)
			require.ErrorContains(w.t, w.trySettle(), "immutable")
			remove(w)
		}, 2},
		"it was scaled in":         {scaleTo(1), 1},
		"it was stopped":           {scaleTo(0), 0},
		"it is renamed":            {func(w *world) { w.pool(0).Name = "lugdunum" }, 3},
		"the spec takes the count": {func(w *world) { w.pool(0).Replicas = ptr.To[int32](0); remove(w) }, 0},
	} {
		for start, replicas := range map[string]*int32{"no replicas": nil, "two replicas": ptr.To[int32](2)} {
			t.Run(name+", from "+start, func(t *testing.T) {
				w := newWorld(t, poolsync.StatefulSet, "lyon")
				w.pool(0).Replicas, w.set.Spec.WorkloadTemplate.StatefulSetTemplate.Spec.Replicas = nil, replicas
				w.settle()
				require.Len(t, w.revisions(), 1, "the spec says all so far")
				w.scale("lyon", 4)
				w.settle()
				w.scale("lyon", 3)
				require.Equal(t, []string{"patch ControllerRevision Record"}, w.sync())
				w.requireSilent()
				test.story(w)
				w.set.Status = adapter.YurtAppSetStatus{}
				w.settle()
				assert.Equal(t, test.want, w.replicas(w.pool(0).Name))
			})
		}
	}
}

func TestTwoSetsWithOneSelectorKeepTheirPodsApart(t *testing.T) {
	w := settledWorld(t, poolsync.Deployment, "lyon")
	w.set = w.set.DeepCopy()
	w.set.Name, w.set.UID, w.set.ResourceVersion = "api", "owner-2", ""
	require.NoError(t, w.Create(ctx, w.set))
	w.settle()
	require.Len(t, w.all("lyon"), 2)
	for _, obj := range w.all("lyon") {
		selector, err := metav1.LabelSelectorAsSelector(*w.kind.Parts(obj).Selector)
		require.NoError(t, err)
		var pods corev1.PodList
		require.NoError(t, w.List(ctx, namespace, selector, &pods))
		assert.Len(t, pods.Items, 2, obj.GetName())
	}
}

// Pods that were orphaned from its workloads lack the label.
func TestASetFromBeforeTheSetLabelKeepsItsSelectors(t *testing.T) {
	s := casefile.Read[stored](t, "testdata/stored/v0.1.jsonl")[1]
	want := s.Seen.StatefulSets[1].Spec.Selector
	s.Seen.StatefulSets = nil
	plan, _, _ := s.plan(t)
	var selectors []*metav1.LabelSelector
	for _, step := range plan.Steps {
		if set, ok := step.Object.(*appsv1.StatefulSet); ok {
			selectors = append(selectors, set.Spec.Selector)
		}
	}
	assert.Contains(t, selectors, want)
}
