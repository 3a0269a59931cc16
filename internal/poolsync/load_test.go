package poolsync_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/adapter"
	"github.com/reconcilekit/reconcilekit/internal/poolsync"
	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/rollout"
)

func numbered(n int) (names []string) {
	for i := range n {
		names = append(names, fmt.Sprintf("p%04d", i))
	}
	return names
}

func TestAPassIsBoundedInEveryVerb(t *testing.T) {
	for name, edit := range map[string]func(*adapter.YurtAppSet, *adapter.Observed){
		"deletes": func(set *adapter.YurtAppSet, _ *adapter.Observed) { set.Spec.Topology.Pools = []adapter.Pool{} },
		"updates": func(set *adapter.YurtAppSet, _ *adapter.Observed) {
			set.Spec.WorkloadTemplate = templateOf(poolsync.Deployment, podTemplate("web:2"))
		},
		"staged updates": func(set *adapter.YurtAppSet, _ *adapter.Observed) {
			set.Spec.WorkloadTemplate = templateOf(poolsync.Deployment, podTemplate("web:2"))
			set.Spec.RolloutStrategy = &pool.Rollout{Strategy: rollout.Strategy{Type: rollout.All}}
		},
		"labels": func(_ *adapter.YurtAppSet, seen *adapter.Observed) {
			for _, d := range seen.Deployments {
				delete(d.Labels, setIDKey)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			set := newSet(poolsync.Deployment, numbered(520)...)
			seen := settle(t, planSet(set))
			edit(set, &seen)
			result, err := adapter.Plan(set, seen, adapter.Options{})
			require.NoError(t, err)
			assert.Len(t, result.Steps, 500)
			assert.Positive(t, result.RequeueAfter)
			assert.EqualValues(t, len(set.Spec.Topology.Pools), result.Status.TotalWorkloads)
		})
	}
}

func TestNothingIsDeletedWhileAPoolIsUnchecked(t *testing.T) {
	set := newSet(poolsync.Deployment, numbered(520)...)
	seen := settle(t, planSet(set))
	twin := seen.Deployments[0].DeepCopy()
	twin.Name = "twin"
	seen.Deployments = append(seen.Deployments, *twin)
	set.Spec.WorkloadTemplate = templateOf(poolsync.Deployment, podTemplate("web:2"))
	set.Spec.Topology.Pools[519].Patch = rawPatch(`{"spec":{"replcas":3}}`)
	result, _ := adapter.Plan(set, seen, adapter.Options{})
	assert.Len(t, result.Steps, 500)
	assert.NotContains(t, result.String(), "delete ")
}

// A pass keeps only so much of what it renders, and renders the rest again for its steps.
func TestLargeWorkloadsAreAllWritten(t *testing.T) {
	set, pod := newSet(poolsync.Deployment, numbered(40)...), podTemplate("web:1")
	pod.Spec.Containers[0].Args = []string{strings.Repeat("x", 1<<20)}
	set.Spec.WorkloadTemplate = templateOf(poolsync.Deployment, pod)
	var steps []int
	seen := settle(t, func(seen adapter.Observed) (reconcilekit.Plan, error) {
		result, err := adapter.Plan(set, seen, adapter.Options{})
		steps = append(steps, len(result.Steps))
		return result.Plan, err
	})
	assert.Equal(t, []int{31, 10, 0}, steps)
	for i, d := range seen.Deployments {
		assert.Equal(t, numbered(40)[i], d.Spec.Template.Labels[pool.PoolLabel])
	}
}

// refuse has the server refuse to write the Deployments of some pools, and counts how often it does.
func (w *world) refuse(message string, refuses func(poolName string, isNew bool) bool) *int {
	count := new(int)
	w.AddWebhook(func(obj, old reconcilekit.Object) error {
		if d, ok := obj.(*appsv1.Deployment); ok && refuses(d.Labels[pool.PoolLabel], old == nil) {
			*count++
			return errors.New(message)
		}
		return nil
	})
	return count
}

func TestRefusalsEndAPass(t *testing.T) {
	for message, want := range map[string]struct{ tried, named int }{"exceeded quota: pools": {3, 2}, "denied": {12, 4}} {
		w := newWorld(t, poolsync.Deployment, numbered(60)...)
		refused := w.refuse(message, func(string, bool) bool { return true })
		require.ErrorContains(t, w.syncWith(w), message)
		assert.Equal(t, want.tried, *refused, message)
		assert.Equal(t, want.named, strings.Count(w.states(), "=Failed"), message)
		assert.Equal(t, pool.ReasonQueued, w.last.Status.WorkloadSummary[59].Reason)
	}
}

func TestLastingRefusalsLeaveTheStatusAsItIs(t *testing.T) {
	for name, test := range map[string]struct {
		pools    int
		exist    bool
		strategy *pool.Rollout
	}{
		"a few creates":  {pools: 7},
		"many creates":   {pools: 130},
		"updates":        {pools: 20, exist: true},
		"staged updates": {pools: 20, exist: true, strategy: &pool.Rollout{Strategy: rollout.Strategy{Type: rollout.All}}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, poolsync.Deployment, numbered(test.pools)...)
			if w.set.Spec.RolloutStrategy = test.strategy; test.exist {
				w.settle()
			}
			w.refuse("denied", func(string, bool) bool { return true })
			w.setImage("web:2")
			require.Error(t, w.syncWith(w))
			first := w.last.Status
			for range 5 {
				require.NoError(t, w.Advance(ctx, time.Minute))
				require.ErrorContains(t, w.syncWith(w), "denied")
				require.Equal(t, first, w.last.Status, "a status that changed would set off another pass")
			}
		})
	}
}

func TestRefusedPoolsStarveNoOther(t *testing.T) {
	for name, test := range map[string]struct {
		pools, minutes int
		healthy        []string
	}{
		"among a few":          {10, 1, []string{"p0003", "p0006"}},
		"behind a whole plan":  {510, 1, []string{"p0507", "p0508", "p0509"}},
		"in the midst of many": {40, 60, []string{"p0020"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, poolsync.Deployment, numbered(test.pools)...)
			w.refuse("denied", func(poolName string, _ bool) bool { return !slices.Contains(test.healthy, poolName) })
			for i := 0; i < test.minutes && len(list(t, w, w.kind)) < len(test.healthy); i++ {
				require.Error(t, w.syncWith(w))
				require.NoError(t, w.Advance(ctx, time.Minute))
			}
			assert.Len(t, list(t, w, w.kind), len(test.healthy))
		})
	}
	t.Run("an update behind creates that exceed a quota", func(t *testing.T) {
		w := settledWorld(t, poolsync.Deployment, "p0505")
		w.set.Spec.Topology.Pools = newSet(w.kind, numbered(1_100)...).Spec.Topology.Pools
		refused := w.refuse("exceeded quota", func(_ string, isNew bool) bool { return isNew })
		w.setImage("web:2")
		require.Error(t, w.syncWith(w))
		assert.Equal(t, "p0505=web:2", w.images())
		assert.Equal(t, 3, *refused)
	})
}

func TestEveryRefusedPoolGetsItsTurn(t *testing.T) {
	const pools = 60
	for period, syncs := range map[time.Duration]int{time.Minute: 31, 10 * time.Minute: 61} {
		w, untried := newWorld(t, poolsync.Deployment, numbered(pools)...), numbered(pools)
		w.refuse("denied", func(poolName string, _ bool) bool {
			untried = slices.DeleteFunc(untried, func(name string) bool { return name == poolName })
			return true
		})
		for range syncs {
			require.Error(t, w.syncWith(w))
			require.NoError(t, w.Advance(ctx, period))
		}
		assert.Empty(t, untried, "with a Sync every %s", period)
	}
}

func TestAStatusAndAnErrorStaySmall(t *testing.T) {
	set := newSet(poolsync.Deployment, numbered(1_000)...)
	seen := settle(t, planSet(set))
	for i := range seen.Deployments {
		seen.Deployments[i].Status = appsv1.DeploymentStatus{ObservedGeneration: 1, Conditions: []appsv1.DeploymentCondition{
			{Type: appsv1.DeploymentReplicaFailure, Status: "True", Reason: strings.Repeat("R", 2_000), Message: strings.Repeat("<", 2_000)},
		}}
	}
	result, err := adapter.Plan(set, seen, adapter.Options{})
	require.NoError(t, err)
	data, err := json.Marshal(result.Status)
	require.NoError(t, err)
	assert.Less(t, len(data), 768<<10)
	assert.Greater(t, len(result.Status.WorkloadSummary), 100)
	assert.EqualValues(t, 1_000, result.Status.TotalWorkloads)
	assert.Less(t, len(result.Waits[0].Message), 1024)

	for i := range seen.Deployments {
		seen.Deployments[i].OwnerReferences[0].UID, seen.Deployments[i].OwnerReferences[0].Name = types.UID("other"), "other"
	}
	_, err = adapter.Plan(set, seen, adapter.Options{})
	require.ErrorContains(t, err, "and 990 more")
	assert.Less(t, len(err.Error()), 2048)
}

func variables(prefix string, n int) (env []corev1.EnvVar) {
	for i := range n {
		env = append(env, corev1.EnvVar{Name: fmt.Sprint(prefix, i), Value: "1"})
	}
	return env
}

// updateOfLongLists returns a Plan that changes a pod whose lists, and whose patch's, have n elements.
func updateOfLongLists(t testing.TB, n int) func() adapter.Result {
	set, pod := newSet(poolsync.Deployment, "lyon"), podTemplate("web:1")
	pod.Spec.Containers[0].Env = variables("A", n)
	for i := range n {
		pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{Key: fmt.Sprint("k", i)})
	}
	set.Spec.WorkloadTemplate, set.Spec.Topology.Pools[0].Tolerations = templateOf(poolsync.Deployment, pod), pod.Spec.Tolerations
	seen := settle(t, planSet(set))
	env, err := json.Marshal(variables("B", n))
	require.NoError(t, err)
	set.Spec.Topology.Pools[0].Patch = rawPatch(fmt.Sprintf(`{"spec":{"template":{"spec":{"containers":[{"name":"sidecar"},{"name":"main","env":%s}]}}}}`, env))
	return func() adapter.Result {
		result, err := adapter.Plan(set, seen, adapter.Options{})
		require.NoError(t, err)
		return result
	}
}

func TestOnlyAChangeToALongListGivesUpTheStrategicPatch(t *testing.T) {
	assert.Equal(t, types.StrategicMergePatchType, updateOfLongLists(t, 60)().Steps[0].PatchType)
	assert.Equal(t, types.JSONPatchType, updateOfLongLists(t, 70)().Steps[0].PatchType)

	w := newWorld(t, poolsync.Deployment, "lyon")
	for _, image := range []string{"web:1", "web:2"} {
		w.editPod(func(pod *corev1.PodTemplateSpec) {
			pod.Spec.Containers[0].Image, pod.Spec.Containers[0].Env = image, variables("A", 200)
		})
		w.sync()
	}
	assert.Equal(t, types.StrategicMergePatchType, w.last.Steps[1].PatchType)
}

func BenchmarkLongLists(b *testing.B) {
	for _, n := range []int{400, 4_000} {
		b.Run(fmt.Sprint("n=", n), func(b *testing.B) {
			for plan := updateOfLongLists(b, n); b.Loop(); {
				plan()
			}
		})
	}
}

type recorder []string

func (r *recorder) Eventf(_ runtime.Object, eventType, reason, _ string, _ ...any) {
	*r = append(*r, eventType+" "+reason)
}

func TestEventsAreForPeople(t *testing.T) {
	for name, test := range map[string]struct {
		story func(*world)
		want  []string
	}{
		"one for a batch":  {func(w *world) { w.addPool("c"); w.addPool("d") }, []string{"Normal Create"}},
		"none for a label": {func(w *world) { w.unlabel("a") }, nil},
		"none for the history, or for a pool that waits its turn": {func(w *world) { w.setImage("web:2") }, []string{"Normal Update"}},
		"a held removal": {func(w *world) { w.set.Spec.Topology.Pools = nil }, []string{"Warning NoPools", "Warning RemovalBlocked"}},
		"a missing canary": {func(w *world) {
			w.set.Spec.RolloutStrategy.Groups[0].Pools[0] = "canray"
			w.setImage("web:2")
		}, []string{"Warning NoCanary"}},
		"a failed canary": {func(w *world) { w.setImage("web:bad"); w.settle() }, []string{"Warning MaxFailuresBreached", "Warning ProgressDeadlineExceeded"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := stagedWorld(t, poolsync.Deployment, canaryFirst(""), "a", "b", "canary")
			test.story(w)
			var events recorder
			w.opts.Recorder = &events
			w.sync()
			assert.Equal(t, test.want, []string(events))
		})
	}
}
