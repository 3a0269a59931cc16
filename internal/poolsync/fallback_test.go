package poolsync_test

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/adapter"
	"github.com/reconcilekit/reconcilekit/internal/poolsync"
	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/reconciletest"
	"github.com/reconcilekit/reconcilekit/rollout"
	"github.com/reconcilekit/reconcilekit/workload"
	"github.com/reconcilekit/reconcilekit/workload/v1beta1"
)

// ban is an admission policy that refuses the workloads for which banned is true.
func (w *world) ban(banned func(poolName, image string) bool) (lift func()) {
	w.AddWebhook(func(obj, _ reconcilekit.Object) error {
		for _, kind := range builtIn {
			if pod := kind.Parts(obj).Template; banned != nil && pod != nil && banned(poolOf(kind, obj), pod.Spec.Containers[0].Image) {
				return errors.New("denied by policy")
			}
		}
		return nil
	})
	return func() { banned = nil }
}

func isUnsigned(_, image string) bool { return strings.HasSuffix(image, "unsigned") }

// runBanned is runFor under a ban, with a status that is always lost.
func (w *world) runBanned(minutes int) {
	w.t.Helper()
	for range minutes {
		for passes, busy := 0, true; busy; passes++ {
			require.Less(w.t, passes, 100, "it never comes to rest: %s", w.last.Plan)
			writes := len(w.Writes())
			w.set.Status = adapter.YurtAppSetStatus{}
			if err := w.syncWith(w.Cluster); err != nil {
				require.ErrorContains(w.t, err, "denied by policy")
			}
			moved, err := w.Step(ctx)
			require.NoError(w.t, err)
			busy = moved || slices.ContainsFunc(w.Writes()[writes:], func(write reconciletest.Write) bool { return write.Err == nil })
		}
		require.NoError(w.t, w.Advance(ctx, time.Minute))
	}
}

func oneByOne(rollsBack bool) *pool.Rollout {
	settings := &rollout.ProgressiveSettings{Health: rollout.Health{ProgressDeadline: "5m", MinSuccessTime: "2m"}}
	return &pool.Rollout{Strategy: rollout.Strategy{Type: rollout.Progressive, Progressive: settings, RollbackOnFailure: rollsBack}}
}

func TestARefusedTemplateStopsNothingElse(t *testing.T) {
	remove := func(w *world, names ...string) {
		for _, name := range names {
			require.NoError(w.t, w.Delete(ctx, w.workload(name)))
		}
	}
	for name, test := range map[string]struct {
		then   func(*world)
		counts string
	}{
		"scaling out":            {func(w *world) { w.set.Spec.Spread.Replicas = 6 }, "a=3 b=3"},
		"scaling in":             {func(w *world) { w.set.Spec.Spread.Replicas = 2 }, "a=1 b=1"},
		"a pool that is removed": {func(w *world) { w.set.Spec.Topology.Pools = w.set.Spec.Topology.Pools[:1] }, "a=4"},
		"a deleted workload":     {func(w *world) { remove(w, "a") }, "a=2 b=2"},
		"all workloads deleted":  {func(w *world) { remove(w, "a", "b") }, "a=2 b=2"},
		"a repair": {func(w *world) {
			w.edit("a", func(_ reconcilekit.Object, parts pool.Parts) { parts.Template.Spec.Containers[0].Image = "web:debug" })
		}, "a=2 b=2"},
		"a new pool, after a second refused template": {func(w *world) {
			w.setImage("other:unsigned")
			w.addPool("c")
			w.pool(2).Replicas, w.set.Spec.Spread.Replicas = nil, 6
		}, "a=2 b=2 c=2"},
	} {
		for how, strategy := range map[string]*pool.Rollout{"no strategy": nil, "halting": oneByOne(false), "rolling back": oneByOne(true)} {
			for _, after := range sample(t, 3, []int{0, 1, 7}, name, how) {
				t.Run(fmt.Sprint(name, ", ", how, ", after ", after), func(t *testing.T) {
					t.Parallel()
					w := spreadWorld(t, builtIn[after/7], pool.ReplicaSpread{Replicas: 4}, "a", "b")
					w.set.Spec.RolloutStrategy, w.set.Spec.RevisionHistoryLimit = strategy, ptr.To[int32](0)
					w.settle()
					lift := w.ban(isUnsigned)
					w.setImage("web:unsigned")
					w.runBanned(after)
					test.then(w)
					w.runBanned(2)
					assert.Equal(t, test.counts, w.counts())
					assert.Equal(t, w.set.Spec.Spread.Replicas, w.last.Status.AvailableReplicas)
					assert.Equal(t, len(w.set.Spec.Topology.Pools), strings.Count(w.images(), "=web:1"), w.images())

					w.runBanned(6)
					assert.Contains(t, w.condition("Stalled"), "True/")
					assert.Contains(t, fmt.Sprint(w.last.Status.Conditions), "denied by policy")
					if strategy != nil && strategy.RollbackOnFailure {
						assert.Equal(t, "True/"+rollout.ReasonRolledBack, w.condition("Stalled"))
						w.setImage("web:2")
					}
					lift()
					w.settle()
					assert.Equal(t, "True/Ready", w.condition("Ready"))
					assert.NotContains(t, fmt.Sprint(w.revisions()), "denied")
				})
			}
		}
	}
}

func TestEveryPoolIsScaledUnderARefusedTemplate(t *testing.T) {
	w := spreadWorld(t, poolsync.Deployment, pool.ReplicaSpread{Replicas: 30}, numbered(30)...)
	w.settle()
	w.ban(isUnsigned)
	w.setImage("web:unsigned")
	w.set.Spec.Spread.Replicas = 60
	require.Error(t, w.syncWith(w))
	assert.Equal(t, 30, strings.Count(w.counts(), "=2"))
}

func TestARefusalInARollout(t *testing.T) {
	for name, test := range map[string]struct {
		minutes       int
		images, ready string
	}{
		"is waited out":              {4, "a=web:2 b=web:2", "True/Ready"},
		"rolls back at the deadline": {10, "a=web:1 b=web:1", "False/" + rollout.ReasonRolledBack},
	} {
		t.Run(name, func(t *testing.T) {
			w := stagedWorld(t, poolsync.Deployment, oneByOne(true), "a", "b")
			lift := w.ban(func(poolName, image string) bool { return poolName == "b" && image == "web:2" })
			w.setImage("web:2")
			w.runBanned(test.minutes)
			lift()
			require.NoError(t, w.Advance(ctx, time.Hour)) // as if the operator had been down
			w.settle()
			assert.Equal(t, test.images, w.images())
			assert.Equal(t, test.ready, w.condition("Ready"))
		})
	}
}

func TestAPoolThatCannotBeWrittenOverflows(t *testing.T) {
	for name, test := range map[string]struct {
		before        []string
		strategy      pool.SpreadStrategy
		banned        []string
		refused, done string
	}{
		"with no workload":     {[]string{"b", "c"}, "", []string{"a"}, "b=3 c=3", "a=2 b=2 c=2"},
		"in a new set":         {nil, "", []string{"a"}, "b=3 c=3", "a=2 b=2 c=2"},
		"that cannot grow":     {[]string{"a", "b", "c"}, "", []string{"a", "b"}, "a=1 b=1 c=4", "a=2 b=2 c=2"},
		"and so does its heir": {nil, pool.Ordered, []string{"a", "b"}, "c=6", "a=6 b=0 c=0"},
	} {
		t.Run(name, func(t *testing.T) {
			forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
				spread := pool.ReplicaSpread{Replicas: 3, Overflow: true, Strategy: cmp.Or(test.strategy, pool.Weighted)}
				w := spreadWorld(t, kind, spread, "a", "b", "c")
				all := w.set.Spec.Topology.Pools
				if test.before != nil {
					w.set.Spec.Topology.Pools = all[len(all)-len(test.before):]
					w.settle()
				}
				lift := w.ban(func(poolName, _ string) bool { return slices.Contains(test.banned, poolName) })
				w.set.Spec.Topology.Pools, w.set.Spec.Spread.Replicas = all, 6
				w.runBanned(2)
				var counts []string
				for _, obj := range list(t, w, kind) {
					counts = append(counts, fmt.Sprint(poolOf(kind, obj), "=", **kind.Parts(obj).Replicas))
				}
				assert.Equal(t, test.refused, strings.Join(counts, " "))
				assert.Equal(t, "False/"+pool.ReasonWriteFailed, w.condition("Ready"))

				fewest := w.fewestServing()
				lift()
				w.settle()
				assert.Equal(t, test.done, w.counts())
				assert.Equal(t, 6, fewest())
				assert.Len(t, w.revisions(), 1, "only the template")
			})
		})
	}
}

func TestAPoolWhoseOwnEditIsRefusedRunsWhatItRan(t *testing.T) {
	for edit, change := range map[string]struct {
		before *runtime.RawExtension
		image  string // of the template, with the edit
		ran    string
	}{
		"a first patch":          {nil, "web:1", "a=web:1 b=web:1"},
		"another patch":          {imagePatch("web:own"), "web:1", "a=web:own b=web:1"},
		"a patch and a template": {imagePatch("web:own"), "web:2", "a=web:own b=web:2"},
	} {
		for mishap, then := range map[string]func(*world){
			"deleted": func(w *world) { require.NoError(w.t, w.Delete(ctx, w.workload("a"))) },
			"edited": func(w *world) {
				w.edit("a", func(_ reconcilekit.Object, parts pool.Parts) { parts.Template.Spec.Containers[0].Image = "web:debug" })
			},
			"deleted as a strategy arrives": func(w *world) {
				w.set.Spec.RolloutStrategy = oneByOne(false)
				require.NoError(w.t, w.Delete(ctx, w.workload("a")))
			},
		} {
			t.Run(edit+", "+mishap, func(t *testing.T) {
				forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
					w := newWorld(t, kind, "a", "b")
					w.pool(0).Patch = change.before
					w.settle()
					pods := w.pods("a")
					w.ban(isUnsigned)
					w.setImage(change.image)
					w.pool(0).Patch = imagePatch("web:unsigned")
					w.runBanned(1)
					require.Equal(t, pods, w.pods("a"))
					for range 2 {
						then(w)
						w.runBanned(1)
						require.Equal(t, change.ran, w.images())
						assert.EqualValues(t, 4, w.last.Status.AvailableReplicas)
					}

					w.pool(0).Patch, w.set.Spec.RolloutStrategy = imagePatch("web:mended"), nil
					w.settle()
					assert.Equal(t, "web:mended", w.container("a").Image)
					w.pool(0).Patch = nil
					w.settle()
					for _, r := range w.revisions() {
						assert.Empty(t, r.Labels[pool.PoolLabel], "only templates are left")
					}
				})
			})
		}
	}
}

func TestAWorkloadThatGoesAsItsPatchIsRefusedIsMadeAnew(t *testing.T) {
	for name, test := range map[string]struct {
		patches []string // the images that it has had
		image   string   // of the template, with the edit
		lingers bool
		ran     string
	}{
		"a first patch":                {nil, "web:1", false, "a=web:1 b=web:1"},
		"a first patch and a template": {nil, "web:2", false, "a=web:1 b=web:2"},
		"a first patch, a slow end":    {nil, "web:1", true, "a=web:1 b=web:1"},
		"another patch":                {[]string{"web:own"}, "web:1", false, "a=web:own b=web:1"},
		"a third patch":                {[]string{"web:old", "web:own"}, "web:1", false, "a=web:own b=web:1"},
		"a patch and a template":       {[]string{"web:own"}, "web:2", true, "a=web:own b=web:2"},
	} {
		t.Run(name, func(t *testing.T) {
			forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
				w := settledWorld(t, kind, "a", "b")
				for _, image := range test.patches {
					w.pool(0).Patch = imagePatch(image)
					w.settle()
				}
				w.ban(isUnsigned)
				w.setImage(test.image)
				w.pool(0).Patch = imagePatch("web:unsigned")
				w.addPool("new")
				w.pool(2).Patch = imagePatch("web:unsigned") // it has run nothing, and must not start without
				if test.lingers {
					w.edit("a", func(obj reconcilekit.Object, _ pool.Parts) { obj.SetFinalizers([]string{"example.com/slow"}) })
				}
				require.NoError(t, w.Delete(ctx, w.workload("a")))
				require.ErrorContains(t, w.syncWith(w), "denied by policy")
				if test.lingers {
					w.edit("a", func(obj reconcilekit.Object, _ pool.Parts) { obj.SetFinalizers(nil) })
				}
				w.runBanned(1)
				assert.Equal(t, test.ran, w.images())
				assert.EqualValues(t, 4, w.last.Status.AvailableReplicas)
			})
		})
	}
}

func TestAPatchedPoolIsReadyThoughRevisionsAreRefused(t *testing.T) {
	w := settledWorld(t, poolsync.Deployment, "a", "b")
	w.refuseRevisions()
	w.pool(0).Patch = imagePatch("web:2")
	for range 20 {
		w.sync()
		_, err := w.Step(ctx)
		require.NoError(t, err)
	}
	assert.Equal(t, "a=web:2 b=web:1", w.images())
	assert.Equal(t, "True/Ready", w.condition("Ready"))
	assert.Zero(t, w.last.RequeueAfter)
}

func TestAPoolWhoseTweakIsRefusedIsMadeAnew(t *testing.T) {
	w, pools := newWorld(t, poolsync.Deployment), []workload.NodePool{{ObjectMeta: metav1.ObjectMeta{Name: "a"}}}
	set := &v1beta1.YurtAppSet{
		TypeMeta: metav1.TypeMeta{APIVersion: v1beta1.GroupVersion.String(), Kind: "YurtAppSet"}, ObjectMeta: metav1.ObjectMeta{Name: "tweaked", Namespace: namespace},
		Spec: v1beta1.YurtAppSetSpec{Pools: []string{"a"}, Workload: v1beta1.Workload{WorkloadTemplate: templateOf(w.kind, podTemplate("web:1"))}},
	}
	require.NoError(t, w.Create(ctx, set))
	syncWith := func(image string) error {
		set.Spec.Workload.WorkloadTweaks = []v1beta1.WorkloadTweak{{Pools: []string{"a"}, Tweaks: v1beta1.Tweaks{ContainerImages: []v1beta1.ContainerImage{{Name: "main", TargetImage: image}}}}}
		_, err := v1beta1.Sync(ctx, w, set, pools, workload.Options{})
		return err
	}
	w.ban(isUnsigned)
	require.NoError(t, syncWith("web:own"))
	for range 2 { // before the first refusal, and after it
		require.NoError(t, w.Delete(ctx, w.workload("a")))
		require.ErrorContains(t, syncWith("web:unsigned"), "denied by policy")
		require.Equal(t, "a=web:own", w.images())
	}
}
