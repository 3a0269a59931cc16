package poolsync_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/adapter"
	"github.com/reconcilekit/reconcilekit/internal/poolsync"
	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/workload"
)

// restoredOwner returns a new cluster in which the set has run alone, and the children that are still to come.
func (w *world) restoredOwner(withStatus bool, edits ...func(*adapter.YurtAppSet)) (restored *world, backup []reconcilekit.Object) {
	restored = &world{t: w.t, kind: w.kind, set: w.set.DeepCopy()}
	if restored.set.UID, restored.set.ResourceVersion = "owner-2", ""; !withStatus {
		restored.set.Status = newSet(w.kind).Status
	}
	for _, edit := range edits {
		edit(restored.set)
	}
	restored.Cluster = newCluster(restored.set)
	require.NoError(w.t, restored.Advance(ctx, w.Clock().Now().Sub(restored.Clock().Now())))
	restored.opts.Clock = restored.Clock()
	restored.passes()
	for _, r := range w.revisions() {
		backup = append(backup, &r)
	}
	return restored, append(backup, list(w.t, w, w.kind)...)
}

// restore creates each object that does not exist, without what ties it to its old cluster.
func (w *world) restore(backup ...reconcilekit.Object) {
	for _, obj := range backup {
		obj.SetUID("")
		obj.SetResourceVersion("")
		obj.SetOwnerReferences(nil)
		if err := w.Create(ctx, obj); !apierrors.IsAlreadyExists(err) {
			require.NoError(w.t, err)
		}
	}
}

// passes runs a while in which no time goes by.
func (w *world) passes() {
	for range 15 {
		w.sync()
		_, err := w.Step(ctx)
		require.NoError(w.t, err)
	}
}

func TestCountsSurviveARestoreOfTheOwnerFirst(t *testing.T) {
	for name, test := range map[string]struct {
		withStatus    bool
		scaledSince   int32
		before, after []int32
	}{
		"by its status":               {withStatus: true, before: []int32{5, 3, 0}, after: []int32{5, 3, 0}},
		"by the memos":                {before: []int32{0, 0, 0}, after: []int32{5, 3, 0}},
		"unless they are out of date": {scaledSince: 2, before: []int32{0, 0, 0}, after: []int32{2, 3, 0}},
	} {
		t.Run(name, func(t *testing.T) {
			forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
				old := newWorld(t, kind, "a", "b", "c")
				for i := range 3 {
					old.pool(i).Replicas = nil
				}
				old.settle()
				old.scale("a", 5)
				old.scale("b", 3)
				old.settle()

				w, backup := old.restoredOwner(test.withStatus)
				counts := func() []int32 { return []int32{w.replicas("a"), w.replicas("b"), w.replicas("c")} }
				assert.Equal(t, test.before, counts())
				if test.scaledSince > 0 {
					w.scale("a", test.scaledSince)
				}
				w.restore(backup...)
				w.settle()
				assert.Equal(t, test.after, counts())

				w.scale("b", 0)
				w.settle()
				assert.Zero(t, w.replicas("b"), "the count is left to others again")
			})
		})
	}
}

func rolledBackWorld(t *testing.T, kind *pool.Kind) *world {
	strategy := canaryFirst("")
	strategy.RollbackOnFailure = true
	w := stagedWorld(t, kind, strategy, "a", "b", "canary")
	w.setImage("web:bad")
	w.settle()
	w.requireRolledBack("a=web:1 b=web:1 canary=web:1")
	return w
}

func TestARollbackSurvivesARestoreOfTheOwnerFirst(t *testing.T) {
	for name, test := range map[string]struct {
		withStatus, backwards bool
		before                string
	}{
		"its status keeps the failed revision from running": {withStatus: true},
		"also if the workloads come next":                   {withStatus: true, backwards: true},
		"without one, the pools go back":                    {before: "a=web:bad b=web:bad canary=web:bad"},
	} {
		t.Run(name, func(t *testing.T) {
			forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
				w, backup := rolledBackWorld(t, kind).restoredOwner(test.withStatus)
				assert.Equal(t, test.before, w.images())
				if test.backwards {
					slices.Reverse(backup)
					w.restore(backup[0])
					w.passes()
					assert.NotContains(t, w.images(), "bad")
				}
				w.restore(backup...)
				w.settle()
				w.requireRolledBack("a=web:1 b=web:1 canary=web:1")
			})
		})
	}
}

func TestARestoredRollbackNeedNotBeWaitedFor(t *testing.T) {
	for want, edit := range map[string]func(*world){
		"web:2":   func(w *world) { w.setImage("web:2") },
		"web:bad": func(w *world) { w.set.Spec.RolloutStrategy.RollbackOnFailure = false },
	} {
		w, _ := rolledBackWorld(t, poolsync.Deployment).restoredOwner(true)
		assert.Equal(t, "False/RolledBack", w.condition("Ready"))
		edit(w)
		w.passes()
		assert.Equal(t, want, w.container("a").Image)
	}
}

func TestARollbackNamesThePoolsThatCannotGoBack(t *testing.T) {
	w, backup := rolledBackWorld(t, poolsync.Deployment).restoredOwner(false)
	backup = slices.DeleteFunc(backup, func(obj reconcilekit.Object) bool { return obj.GetLabels()[pool.PoolLabel] == "b" })
	isTemplate := func(obj reconcilekit.Object) bool {
		return obj.GetLabels()[pool.PoolLabel] == "" && !strings.HasPrefix(obj.GetAnnotations()[stampKey], "rollback")
	}
	w.restore(slices.DeleteFunc(slices.Clone(backup), isTemplate)...)
	w.settle()
	assert.Equal(t, "a=web:1 b=web:bad canary=web:1", w.images())
	assert.Contains(t, meta.FindStatusCondition(w.last.Status.Conditions, "Ready").Message, "1 of 3 pools stay on it with nothing to go back to, such as b")
}

func TestARestoredRollbackHoldsWhileZonesAreMissing(t *testing.T) {
	strategy := zoneAFirst("5m")
	strategy.RollbackOnFailure = true
	old := newZonedWorld(t, poolsync.Deployment, strategy)
	old.setImage("web:bad")
	old.runIn("a b c", 10)
	old.daemon.Status.Status = old.statusAfter(1)

	z := zonedWorld{newWorld(t, old.kind), old.daemon.DeepCopy()}
	z.setImage("web:bad")
	require.NoError(t, z.Advance(ctx, old.Clock().Now().Sub(z.Clock().Now())))
	var nodes []corev1.Node
	for _, zone := range []string{"a", "b"} {
		nodes = append(nodes, *zoneNode(zone))
		result, err := workload.Sync(ctx, z.Cluster, z.daemon, workload.PoolsFromNodes(nodes, "zone"), workload.Options{Clock: z.Clock()})
		require.NoError(t, err)
		z.daemon.Status = result.Status
		assert.Empty(t, z.images())
	}
	for _, r := range old.revisions() {
		z.restore(&r)
	}
	z.runIn("a b", 3)
	assert.Equal(t, "a=web:1 b=web:1", z.images())
}

func TestARestoredControllerRevisionWakesItsOwner(t *testing.T) {
	w := rolledBackWorld(t, poolsync.Deployment)
	kind := w.set.GroupVersionKind().GroupKind()
	for _, r := range w.revisions() {
		r.OwnerReferences = nil
		owner, _ := adapter.OwnerOf(&r, kind)
		assert.Equal(t, "edge/web", owner.String(), r.Annotations[stampKey])
		owner, _ = workload.OwnerOf(&r, kind)
		assert.Equal(t, "edge/web", owner.String())
	}
}

func TestAHaltSurvivesARestoreOfTheOwnerFirst(t *testing.T) {
	for name, withStatus := range map[string]bool{"with its status": true, "without": false} {
		t.Run(name, func(t *testing.T) {
			forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
				old := stagedWorld(t, kind, canaryFirst(""), "a", "b", "canary")
				old.setImage("web:bad")
				old.settle()
				require.Equal(t, "a=web:1 b=web:1 canary=web:bad", old.images())

				w, backup := old.restoredOwner(withStatus)
				w.restore(backup...)
				w.settle()
				assert.Equal(t, old.images(), w.images())
				assert.Equal(t, old.states(), w.states())
				assert.Equal(t, old.condition("Ready"), w.condition("Ready"))

				w.set.Spec.Topology.Pools = append(w.set.Spec.Topology.Pools, newPool("c", 1))
				w.settle()
				assert.Equal(t, "web:1", w.container("c").Image, "a new pool starts on what has served")
			})
		})
	}
}

func TestPoolsThatServeKeepTheirRevisionWhenOlderRecordsAreRestored(t *testing.T) {
	strategy := canaryFirst("")
	old := stagedWorld(t, poolsync.Deployment, strategy, "a", "b", "canary")
	old.set.Spec.RolloutStrategy.Paused = true
	old.setImage("web:2")
	old.settle()
	w, backup := old.restoredOwner(false)
	w.restore(backup...)
	w.settle()
	assert.Equal(t, "a=web:2 b=web:2 canary=web:2", w.images())
}
