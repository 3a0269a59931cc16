package poolsync_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/adapter"
	"github.com/reconcilekit/reconcilekit/internal/poolsync"
	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

// openYurts makes the workload that OpenYurt's controller would: a random name,
// its own revision, and no annotation of ours.
func (w *world) openYurts(name, poolName string, edit func(reconcilekit.Object, pool.Parts)) reconcilekit.Object {
	var a adapter.Adapter = &adapter.DeploymentAdapter{}
	if w.kind == poolsync.StatefulSet {
		a = &adapter.StatefulSetAdapter{}
	}
	obj := w.kind.New()
	obj.SetName(name)
	require.NoError(w.t, a.ApplyPoolTemplate(w.set, poolName, "web-7d9f8c6b5", 2, obj))
	delete(obj.GetAnnotations(), "reconcilekit.io/managed")
	if edit != nil {
		edit(obj, w.kind.Parts(obj))
	}
	require.NoError(w.t, w.Create(ctx, obj))
	require.NoError(w.t, w.Advance(ctx, 0))
	return obj
}

func orphaned(obj reconcilekit.Object, _ pool.Parts) { obj.SetOwnerReferences(nil) }

func TestTakingOver(t *testing.T) {
	main := func(parts pool.Parts) *corev1.Container { return &parts.Template.Spec.Containers[0] }
	for name, test := range map[string]struct {
		edit     func(reconcilekit.Object, pool.Parts)
		webhook  string
		restarts bool
	}{
		"a match":           {},
		"an orphan":         {edit: orphaned},
		"no revision label": {edit: func(_ reconcilekit.Object, p pool.Parts) { delete(p.Template.Labels, pool.RevisionLabel) }},
		"a restart": {edit: func(_ reconcilekit.Object, p pool.Parts) {
			p.Template.Annotations = map[string]string{restartedAt: "2025-01-01T00:00:00Z"}
		}},
		"a toleration twice": {edit: func(_ reconcilekit.Object, p pool.Parts) {
			p.Template.Spec.Tolerations = append(p.Template.Spec.Tolerations, p.Template.Spec.Tolerations...)
		}},
		"a webhook's sidecar": {webhook: "adds a sidecar"},
		"an older image":      {restarts: true, edit: func(_ reconcilekit.Object, p pool.Parts) { main(p).Image = "web:0" }},
		"a variable since dropped": {restarts: true, edit: func(_ reconcilekit.Object, p pool.Parts) {
			main(p).Env = append(main(p).Env, corev1.EnvVar{Name: "OLD", Value: "1"})
		}},
	} {
		t.Run(name, func(t *testing.T) {
			forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
				w := newWorld(t, kind, "lyon")
				w.pool(0).Tolerations = []corev1.Toleration{{Key: "edge", Operator: "Exists"}}
				if test.webhook != "" {
					w.addWebhook(test.webhook)
				}
				w.openYurts("web-lyon-x7k2p", "lyon", test.edit)
				pods := w.pods("lyon")
				w.settle()
				w.pool(0).Replicas = ptr.To[int32](3)
				w.settle()

				obj := w.workload("lyon")
				assert.Equal(t, "web-lyon-x7k2p", obj.GetName())
				assert.True(t, metav1.IsControlledBy(obj, w.set))
				assert.Equal(t, "True/Ready", w.condition("Ready"))
				assert.Equal(t, podTemplate("web:1").Spec.Containers[0].Env, w.container("lyon").Env)
				if test.restarts {
					assert.NotSubset(t, w.pods("lyon"), pods[:1])
				} else {
					assert.Subset(t, w.pods("lyon"), pods)
				}

				w.setImage("web:2")
				w.settle()
				assert.Equal(t, w.last.Status.WorkloadSummary[0].Revision, w.parts("lyon").Template.Labels[pool.RevisionLabel])
			})
		})
	}
}

func TestLosingOurAnnotationsRestartsNothing(t *testing.T) {
	forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
		w := settledWorld(t, kind, "lyon")
		pods := w.pods("lyon")
		for _, annotations := range []map[string]string{nil, {stampKey: "revision= generation=x inputs=zz ==", "reconcilekit.io/managed": ",= ="}} {
			w.edit("lyon", func(obj reconcilekit.Object, _ pool.Parts) { obj.SetAnnotations(annotations) })
			w.settle()
			assert.Equal(t, pods, w.pods("lyon"))
		}
	})
}

func TestWhatIsNotOursIsLeftAlone(t *testing.T) {
	w := newWorld(t, poolsync.Deployment, "lyon", "unlisted")
	other := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "other", Namespace: namespace}}
	require.NoError(t, w.Create(ctx, other))
	w.openYurts("of-another-owner", "lyon", func(obj reconcilekit.Object, _ pool.Parts) {
		obj.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(other, corev1.SchemeGroupVersion.WithKind("ConfigMap"))})
	})
	w.openYurts("of-another-app", "lyon", func(obj reconcilekit.Object, p pool.Parts) {
		orphaned(obj, p)
		obj.GetLabels()["app"] = "other"
	})
	w.openYurts("of-no-wanted-pool", "unlisted", orphaned)
	w.set.Spec.Topology.Pools = w.set.Spec.Topology.Pools[:1]

	before := len(w.Writes())
	w.settle()
	for _, write := range w.Writes()[before:] {
		assert.Equal(t, reconciletest.Create, write.Verb, "%s", write)
	}
	assert.Len(t, w.all("lyon"), 3)
}

func TestAdoptingNeedsTheOwnerToExist(t *testing.T) {
	w := newWorld(t, poolsync.Deployment, "lyon")
	w.openYurts("orphan", "lyon", orphaned)
	w.set.UID = "a-stale-copy"
	require.ErrorContains(t, w.syncWith(w), "was replaced")
	assert.Empty(t, w.workload("lyon").GetOwnerReferences())
}

func TestAnOwnerRecreatedUnderItsName(t *testing.T) {
	recreate := func(w *world, policy metav1.DeletionPropagation) {
		require.NoError(w.t, w.DeleteWith(ctx, w.set.DeepCopy(), policy))
		if policy == metav1.DeletePropagationOrphan {
			require.NoError(w.t, w.Advance(ctx, 0))
		}
		w.set = newSet(w.kind, "lyon")
		require.NoError(w.t, w.Create(ctx, w.set))
	}
	forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
		w := settledWorld(t, kind, "lyon")
		first, pods := w.workload("lyon"), w.pods("lyon")

		recreate(w, metav1.DeletePropagationOrphan)
		assert.Equal(t, []string{"patch ControllerRevision Adopt", "patch " + kind.GroupVersionKind.Kind + " Adopt"}, w.sync())
		w.settle()
		assert.Equal(t, pods, w.pods("lyon"))

		recreate(w, metav1.DeletePropagationBackground)
		assert.Empty(t, w.sync(), "the predecessor's children await the garbage collector")
		assert.Equal(t, "False/AwaitingDeletion", w.condition("Ready"))
		assert.Positive(t, w.last.RequeueAfter)
		w.settle()
		assert.Equal(t, first.GetName(), w.workload("lyon").GetName(), "so that it finds the same PVCs")
		assert.NotEqual(t, first.GetUID(), w.workload("lyon").GetUID())
	})
}

func TestATerminatingOwnerWritesNothing(t *testing.T) {
	w := settledWorld(t, poolsync.Deployment, "lyon")
	w.set.DeletionTimestamp = ptr.To(metav1.Now())
	w.set.Spec.Topology.Pools = append(w.set.Spec.Topology.Pools, newPool("oslo", 1))
	w.setImage("web:2")
	w.requireSilent()
	assert.Equal(t, "False/Terminating", w.condition("Ready"))
	assert.EqualValues(t, 2, w.last.Status.ReadyReplicas)
}

func TestSeveralSetsOfOneOwner(t *testing.T) {
	owner := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "shop", Namespace: namespace, UID: "shop-1", Generation: 7}}
	scheme := runtime.NewScheme()
	require.NoError(t, corev1.AddToScheme(scheme))
	cluster := newCluster(owner)
	var worlds []*world
	for _, name := range []string{"front", "back"} {
		w := &world{Cluster: cluster, t: t, kind: poolsync.Deployment, set: newSet(poolsync.Deployment, "lyon", name), opts: adapter.Options{Owner: owner, Scheme: scheme}}
		w.set.TypeMeta, w.set.ObjectMeta = metav1.TypeMeta{}, metav1.ObjectMeta{Name: name}
		w.settle()
		worlds = append(worlds, w)
	}
	worlds[0].requireSilent()
	assert.Len(t, list(t, cluster, poolsync.Deployment), 4)
	assert.True(t, metav1.IsControlledBy(worlds[0].workload("front"), owner))
	assert.EqualValues(t, 7, worlds[0].last.Status.ObservedGeneration)

	worlds[0].set.Spec.Topology.Pools = []adapter.Pool{}
	worlds[0].settle()
	worlds[1].requireSilent()
	assert.Equal(t, "back=web:1 lyon=web:1", worlds[1].images())
}

func TestARelabelledWorkloadIsReleased(t *testing.T) {
	relabel := func(app string) func(reconcilekit.Object, pool.Parts) {
		return func(obj reconcilekit.Object, _ pool.Parts) { obj.GetLabels()["app"] = app }
	}
	t.Run("and replaced", func(t *testing.T) {
		w := settledWorld(t, poolsync.Deployment, "lyon")
		w.edit("lyon", relabel("debug"))
		assert.Equal(t, []string{"patch Deployment Release", "create Deployment Create"}, w.sync())
		w.settle()
		for _, obj := range w.all("lyon") {
			assert.Equal(t, obj.GetLabels()["app"] == "web", metav1.IsControlledBy(obj, w.set))
		}
		assert.Len(t, w.all("lyon"), 2)
	})
	t.Run("and, if stateful, missed", func(t *testing.T) {
		w := newWorld(t, poolsync.StatefulSet, "lyon")
		w.openYurts("web-lyon-x7k2p", "lyon", relabel("debug"))
		w.settle()
		assert.Empty(t, w.workload("lyon").GetOwnerReferences())
		assert.Equal(t, "True/NameTaken", w.condition("Stalled"))

		w.edit("lyon", relabel("web"))
		w.settle()
		assert.Equal(t, "True/Ready", w.condition("Ready"))
		assert.NotContains(t, w.workload("lyon").GetAnnotations(), "reconcilekit.io/released-by")
	})
	t.Run("but not one that a patch labelled so", func(t *testing.T) {
		w := newWorld(t, poolsync.Deployment, "lyon")
		w.pool(0).Patch = rawPatch(`{"metadata":{"labels":{"app":"other"}}}`)
		w.settle()
		assert.True(t, metav1.IsControlledBy(w.workload("lyon"), w.set))
	})
}

func TestDuplicates(t *testing.T) {
	broken := func(_ reconcilekit.Object, p pool.Parts) { p.Template.Spec.Containers[0].Image = "web:bad" }
	t.Run("the healthiest Deployment stays", func(t *testing.T) {
		w := newWorld(t, poolsync.Deployment, "lyon")
		w.openYurts("a-broken", "lyon", broken)
		w.openYurts("b-orphan", "lyon", orphaned)
		w.openYurts("c-healthy", "lyon", nil)
		w.settle()
		assert.Equal(t, "c-healthy", w.workload("lyon").GetName())
	})
	t.Run("StatefulSets are only reported", func(t *testing.T) {
		w := settledWorld(t, poolsync.StatefulSet, "lyon")
		name := w.workload("lyon").GetName()
		w.openYurts("a-copy", "lyon", nil)
		w.setImage("web:2")
		w.settle()
		assert.Equal(t, "lyon=web:1 lyon=web:2", w.images())
		assert.Equal(t, name, w.last.Status.WorkloadSummary[0].WorkloadName)
		assert.Contains(t, w.last.Status.WorkloadSummary[0].Message, "StatefulSet a-copy duplicates "+name)
		assert.Equal(t, "True/Duplicate", w.condition(adapter.ConditionPoolFailure))
	})
}

func TestAForeignObjectHoldsTheName(t *testing.T) {
	name := settledWorld(t, poolsync.Deployment, "lyon").workload("lyon").GetName()
	foreign := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: namespace}}
	foreign.Spec = appsv1.DeploymentSpec{Selector: &metav1.LabelSelector{MatchLabels: appLabels()}, Template: podTemplate("other:1")}
	controlled := foreign.DeepCopy()
	controlled.OwnerReferences = []metav1.OwnerReference{{APIVersion: "example.com/v1", Kind: "Shop", Name: "shop", UID: "shop-1", Controller: ptr.To(true)}}

	for want, obj := range map[string]*appsv1.Deployment{"was not made for this owner": foreign, "is controlled by Shop shop": controlled} {
		w := newWorld(t, poolsync.Deployment, "lyon", "oslo")
		require.NoError(t, w.Create(ctx, obj))
		err := w.syncWith(w)
		require.EqualError(t, err, "pool lyon: Deployment "+name+" exists, and "+want)
		assert.False(t, reconcilekit.IsTerminal(err))
		assert.Equal(t, "=other:1 oslo=web:1", w.images())
		assert.Equal(t, "lyon=Failed oslo=Missing", w.states())
	}
}

func TestATerminatingWorkloadIsWaitedFor(t *testing.T) {
	forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
		w := settledWorld(t, kind, "lyon")
		w.edit("lyon", func(obj reconcilekit.Object, _ pool.Parts) { obj.SetFinalizers([]string{"example.com/keep"}) })
		require.NoError(t, w.Delete(ctx, w.workload("lyon")))
		w.requireSilent()
		assert.Equal(t, "lyon=Missing", w.states())
		w.edit("lyon", func(obj reconcilekit.Object, _ pool.Parts) { obj.SetFinalizers(nil) })
		w.settle()
		assert.Equal(t, "lyon=RolledOut", w.states())
	})
}

func TestAChangeOfKind(t *testing.T) {
	w := newWorld(t, poolsync.Deployment, "lyon")
	w.pool(0).Replicas = nil
	w.settle()
	w.scale("lyon", 3)

	w.kind = poolsync.StatefulSet
	w.setImage("web:bad")
	w.settle()
	assert.Len(t, list(t, w, poolsync.Deployment), 1, "the old one serves until the new one does")
	assert.Equal(t, "False/ChangingKind", w.condition("Ready"))

	w.setImage("web:1")
	w.settle()
	assert.Empty(t, list(t, w, poolsync.Deployment))
	assert.EqualValues(t, 3, w.replicas("lyon"), "an autoscaler's count carries over")
}

func TestOnePoolsFailureStopsNoOther(t *testing.T) {
	w := settledWorld(t, poolsync.Deployment, "a", "b", "c", "gone")
	w.set.Spec.Topology.Pools = w.set.Spec.Topology.Pools[:3]
	w.setImage("web:2")
	w.pool(0).Patch = rawPatch(`{"spec":{"replcas":3}}`)
	refused := w.workload("b").GetName()
	client := w.Intercept(func(call reconciletest.Call, do func() error) error {
		if call.Key.Name == refused {
			return errors.New("refused")
		}
		return do()
	})

	err := w.syncWith(client)
	require.ErrorContains(t, err, "spec.topology.pools[0].patch.spec.replcas: Forbidden: unknown field")
	require.ErrorContains(t, err, refused)
	assert.False(t, reconcilekit.IsTerminal(err), "the write is worth retrying")
	assert.Equal(t, "a=web:1 b=web:1 c=web:2 gone=web:1", w.images(), "an invalid spec deletes nothing")
	assert.Equal(t, "a=Failed b=Failed c=Progressing", w.states())
	assert.Equal(t, pool.ReasonWriteFailed, w.last.Status.WorkloadSummary[1].Reason)

	w.pool(0).Patch = nil
	w.settle()
	assert.Equal(t, "a=web:2 b=web:2 c=web:2", w.images())
}

func TestAFailedReadWritesNothing(t *testing.T) {
	for _, kind := range []string{"Deployment", "StatefulSet", "ControllerRevision", "Pod"} {
		w := settledWorld(t, poolsync.StatefulSet, "lyon", "gone")
		w.setImage("web:bad")
		w.settle()
		w.set.Spec.Topology.Pools[1] = newPool("new", 1)
		writes, before := len(w.Writes()), w.last.Status
		err := w.syncWith(w.Intercept(func(call reconciletest.Call, do func() error) error {
			if call.Kind == kind {
				return errors.New("unreachable")
			}
			return do()
		}))
		require.ErrorContains(t, err, "unreachable", kind)
		assert.Len(t, w.Writes(), writes, kind)
		assert.Equal(t, before.WorkloadSummary, w.last.Status.WorkloadSummary, "the last figures stand")
		assert.Equal(t, "True/Retrying", w.condition("Reconciling"))
	}
}

func TestALaggingCache(t *testing.T) {
	forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
		w := newWorld(t, kind, "lyon", "oslo")
		empty := w.Lagging()
		for range 2 {
			require.NoError(t, w.syncWith(empty))
		}
		assert.Equal(t, "lyon=web:1 oslo=web:1", w.images())

		// The cache still shows as ours what has since been given away.
		stale := w.Lagging()
		w.edit("oslo", orphaned)
		w.set.Spec.Topology.Pools, w.opts.Live = w.set.Spec.Topology.Pools[:1], w.Cluster
		require.NoError(t, w.syncWith(stale))
		assert.Empty(t, w.last.Steps)
	})
}

func TestCopiesInAnotherNamespaceAreIgnored(t *testing.T) {
	w := settledWorld(t, poolsync.Deployment, "lyon", "gone")
	seen := observe(t, w)
	w.set.Namespace, w.set.Spec.Topology.Pools = "other", w.set.Spec.Topology.Pools[:1]
	result, err := adapter.Plan(w.set, seen, w.opts)
	require.NoError(t, err)
	assert.Equal(t, []string{"create ControllerRevision Record", "create Deployment Create"}, stepsOf(result.Plan))
}

func TestSetsOfOneOwnerNeverTouchEachOther(t *testing.T) {
	for name, configure := range map[string]func(second *world, first *adapter.YurtAppSet){
		"only the UID is shared": func(*world, *adapter.YurtAppSet) {},
		"one owns the other":     func(second *world, first *adapter.YurtAppSet) { second.opts.Owner = first },
		"under other keys":       func(second *world, _ *adapter.YurtAppSet) { second.opts.Keys.RevisionLabel = "example.com/revision" },
	} {
		t.Run(name, func(t *testing.T) {
			first := settledWorld(t, poolsync.Deployment, "lyon", "oslo")
			second := &world{Cluster: first.Cluster, t: t, kind: first.kind, set: newSet(first.kind, "lyon", "rome")}
			second.set.Name = "extra"
			configure(second, first.set)
			before := len(first.Writes())
			second.sync()
			for _, write := range first.Writes()[before:] {
				assert.Equal(t, reconciletest.Create, write.Verb, "%s", write)
			}
			first.requireSilent()
			assert.Len(t, list(t, first, first.kind), 4)
		})
	}
}

func TestAnotherSetsOrphanIsAdoptedOnlyForWantOfAWorkload(t *testing.T) {
	w := settledWorld(t, poolsync.Deployment, "lyon")
	w.addPool("oslo")
	for _, name := range []string{"lyon", "oslo"} {
		w.openYurts("former-"+name, name, func(obj reconcilekit.Object, p pool.Parts) {
			orphaned(obj, p)
			obj.GetAnnotations()["reconcilekit.io/set"] = "former"
		})
	}
	assert.Equal(t, []string{"patch Deployment Adopt"}, w.sync())
	w.settle()
	assert.Equal(t, "former-oslo", w.workload("oslo").GetName())
	assert.Len(t, w.all("lyon"), 2)
}

func TestAnEditedSetAnnotationIsRepaired(t *testing.T) {
	w := settledWorld(t, poolsync.Deployment, "lyon")
	w.edit("lyon", func(obj reconcilekit.Object, _ pool.Parts) { obj.GetAnnotations()["reconcilekit.io/set"] = "other" })
	w.settle()
	assert.Equal(t, "web", w.workload("lyon").GetAnnotations()["reconcilekit.io/set"])
}

func TestACustomWorkloadWithoutAPodTemplate(t *testing.T) {
	kind := fleetKind
	kind.Parts = func(workload reconcilekit.Object) pool.Parts {
		parts := fleetKind.Parts(workload)
		if workload.GetName() == "hollow" {
			parts.Template = nil
		}
		return parts
	}
	set, opts := newSet(allKinds[len(allKinds)-1], "a"), adapter.Options{Kinds: []pool.Kind{kind}}
	alone, err := adapter.Plan(set, adapter.Observed{}, opts)
	require.NoError(t, err)
	made := alone.Steps[len(alone.Steps)-1].Object.(*fleet)

	hollow := &fleet{ObjectMeta: metav1.ObjectMeta{Namespace: made.Namespace, Name: "hollow", Labels: made.Labels}}
	result, err := adapter.Plan(set, adapter.Observed{Others: []reconcilekit.Object{hollow}}, opts)
	require.NoError(t, err)
	assert.Equal(t, alone.Plan, result.Plan, "an orphan is left alone")

	hollow.OwnerReferences = made.OwnerReferences
	result, err = adapter.Plan(set, adapter.Observed{Others: []reconcilekit.Object{hollow}}, opts)
	require.ErrorContains(t, err, "hollow has no pod template")
	assert.Empty(t, result.Steps)
}
