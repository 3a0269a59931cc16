package poolsync_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/adapter"
	"github.com/reconcilekit/reconcilekit/internal/decode"
	"github.com/reconcilekit/reconcilekit/internal/poolsync"
	"github.com/reconcilekit/reconcilekit/pool"
)

func TestAnInvalidSetPlansNothing(t *testing.T) {
	spread := func(total int32, weights ...pool.Weight) func(*world) {
		return func(w *world) {
			w.set.Spec.Spread, w.pool(0).Replicas = &pool.ReplicaSpread{Replicas: total, Pools: weights}, nil
		}
	}
	custom := func(spec string, edit func(*pool.Kind)) func(*world) {
		return func(w *world) {
			w.set.Spec.WorkloadTemplate = pool.WorkloadTemplate{CustomTemplate: &pool.CustomTemplateSpec{Kind: "Fleet", Spec: *rawPatch(spec)}}
			w.opts.Kinds = []pool.Kind{fleetKind}
			edit(&w.opts.Kinds[0])
		}
	}
	settled := settledWorld(t, poolsync.Deployment, "lyon", "oslo", "gone")
	seen := observe(t, settled)
	for want, edit := range map[string]func(*world){
		"kind: Required":                     func(w *world) { w.set.Kind = "" },
		"owner: Required":                    func(w *world) { w.opts.Owner = (*corev1.Pod)(nil) },
		"metadata.name: Invalid":             func(w *world) { w.set.Name = "" },
		"metadata.namespace: Required":       func(w *world) { w.set.Namespace = "" },
		"metadata.namespace: Invalid":        func(w *world) { w.opts.Owner, w.set.Namespace = w.set.DeepCopy(), "other" },
		"spec.revisionHistoryLimit: Invalid": func(w *world) { w.set.Spec.RevisionHistoryLimit = ptr.To[int32](-1) },
		"options.keys: Invalid":              func(w *world) { w.opts.Keys.PoolLabel = "a b" },
		"spec.selector: Required":            func(w *world) { w.set.Spec.Selector = &metav1.LabelSelector{} },
		"labels: Invalid":                    func(w *world) { w.editPod(func(pod *corev1.PodTemplateSpec) { pod.Labels = nil }) },
		"must have exactly one":              func(w *world) { w.set.Spec.WorkloadTemplate.StatefulSetTemplate = &pool.StatefulSetTemplateSpec{} },
		"spec.workloadTemplate: Invalid":     func(w *world) { w.set.Spec.WorkloadTemplate.DeploymentTemplate = nil },
		"Template.spec.replicas: Invalid":    func(w *world) { w.set.Spec.WorkloadTemplate.DeploymentTemplate.Spec.Replicas = ptr.To[int32](-1) },
		"pools[1].name: Duplicate":           func(w *world) { w.pool(1).Name = "lyon" },
		"pools[1].name: Required":            func(w *world) { w.pool(1).Name = "" },
		"spec.topology.pools: Too many":      func(w *world) { w.set.Spec.Topology.Pools = make([]adapter.Pool, 10_001) },

		"spec.spread.replicas: Invalid value: 1: must be at least 2": spread(1),
		"spec.spread.pools[1].name: Duplicate":                       spread(5, pool.Weight{Name: "a"}, pool.Weight{Name: "a"}),
		"spec.spread.pools[0].weight: Invalid":                       spread(5, pool.Weight{Weight: ptr.To[int32](-1)}),
		"spec.spread.pools[0].min: Invalid":                          spread(5, pool.Weight{Min: -1}),
		"spec.spread.pools[0].max: Invalid":                          spread(5, pool.Weight{Min: 2, Max: ptr.To[int32](1)}),
		"pools[1].replicas: Invalid":                                 func(w *world) { spread(5)(w); w.pool(1).Replicas = ptr.To[int32](-1) },

		"spec.rolloutStrategy.type": func(w *world) { w.set.Spec.RolloutStrategy = &pool.Rollout{} },
		"spec.rolloutStrategy.groups[0].selector": func(w *world) {
			w.set.Spec.RolloutStrategy = canaryFirst("")
			w.set.Spec.RolloutStrategy.Groups[0].Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"a b": ""}}
		},

		"customTemplate.spec.sise: Forbidden": custom(`{"sise":1}`, func(*pool.Kind) {}),
		"customTemplate.spec: Invalid":        custom(``, func(*pool.Kind) {}),
		"customTemplate.kind: Invalid":        custom(`{}`, func(k *pool.Kind) { k.GroupVersionKind.Kind = "Flock" }),
		"needs GroupVersionKind":              custom(`{}`, func(k *pool.Kind) { k.Health = nil }),
		"struct with a Spec":                  custom(`{}`, func(k *pool.Kind) { k.New = func() reconcilekit.Object { return &corev1.Secret{} } }),
		"Parts must point":                    custom(`{}`, func(k *pool.Kind) { k.Parts = pool.Deployment().Parts }),
		"options.kinds[0]: Duplicate":         custom(`{}`, func(k *pool.Kind) { *k = pool.Deployment() }),
	} {
		w := &world{t: t, kind: settled.kind, set: settled.set.DeepCopy()}
		w.set.Spec.Topology.Pools = w.set.Spec.Topology.Pools[:2]
		edit(w)
		var err error
		w.last, err = adapter.Plan(w.set, seen, w.opts)
		assert.ErrorContains(t, err, want)
		assert.True(t, reconcilekit.IsTerminal(err), want)
		assert.Empty(t, w.last.Steps, want)
		assert.Equal(t, "False/InvalidSpec", w.condition("Ready"), want)
		assert.EqualValues(t, 6, w.last.Status.Replicas, want)
	}

	_, err := adapter.Plan(settled.set, adapter.Observed{Others: []reconcilekit.Object{nil}}, adapter.Options{})
	assert.ErrorContains(t, err, "others: Invalid")
	_, err = adapter.Plan(nil, seen, adapter.Options{})
	assert.ErrorContains(t, err, "set: Required")
	_, err = adapter.Sync(ctx, settled, nil, adapter.Options{})
	assert.ErrorContains(t, err, "set: Required")
	_, err = adapter.Sync(ctx, nil, settled.set, adapter.Options{})
	assert.ErrorContains(t, err, "client: Required")
}

func TestAPlanIsPureAndIgnoresOrder(t *testing.T) {
	t.Run("pools go", func(t *testing.T) { checkPurity(t) })
	t.Run("pools wait for a new one", func(t *testing.T) { checkPurity(t, newPool("new", 1)) })
}

func checkPurity(t *testing.T, added ...adapter.Pool) {
	w := stagedWorld(t, poolsync.Deployment, canaryFirst(""), "a", "b", "canary", "gone", "lost")
	w.openYurts("twin", "b", nil)
	w.edit("a", func(_ reconcilekit.Object, parts pool.Parts) { parts.Template.Spec.Containers[0].Image = "web:evil" })
	w.setImage("web:2")
	w.set.Spec.Topology.Pools = append(w.set.Spec.Topology.Pools[:3], added...)
	seen := observe(t, w)
	want, err := adapter.Plan(w.set, seen, w.opts)
	require.NoError(t, err)
	require.Greater(t, len(want.Steps)+len(want.Waits), 10)
	require.Equal(t, observe(t, w), seen, "Plan changed what it was shown")

	random := rand.New(rand.NewPCG(1, 2))
	for range 10 {
		seen := observe(t, w)
		shuffle(random, w.set.Spec.Topology.Pools)
		shuffle(random, seen.Deployments)
		shuffle(random, seen.Revisions)
		got, err := adapter.Plan(w.set, seen, w.opts)
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
}

func shuffle[T any](random *rand.Rand, list []T) {
	random.Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
}

func TestALargeSetIsCreatedInBatchesAndReportedInPart(t *testing.T) {
	set := newSet(poolsync.Deployment)
	for i := range 1_100 {
		set.Spec.Topology.Pools = append(set.Spec.Topology.Pools, newPool(fmt.Sprint("p", i), 2))
	}
	var creates []int
	seen := settle(t, func(seen adapter.Observed) (reconcilekit.Plan, error) {
		result, err := adapter.Plan(set, seen, adapter.Options{})
		creates = append(creates, len(result.Steps))
		assert.Equal(t, len(result.Steps) == 500, result.RequeueAfter > 0)
		return result.Plan, err
	})
	assert.Equal(t, []int{500, 500, 101, 0}, creates)

	last := &seen.Deployments[len(seen.Deployments)-1]
	last.Status = appsv1.DeploymentStatus{ObservedGeneration: 1, Conditions: []appsv1.DeploymentCondition{
		{Type: appsv1.DeploymentReplicaFailure, Status: "True", Reason: "FailedCreate", Message: "exceeded quota" + strings.Repeat("é", 9_000)},
	}}
	result, err := adapter.Plan(set, seen, adapter.Options{})
	require.NoError(t, err)
	status := result.Status
	assert.Len(t, status.WorkloadSummary, 1_000)
	assert.Equal(t, []int32{1_100, 2_200, 2_198}, []int32{status.TotalWorkloads, status.Replicas, status.ReadyReplicas})
	worst := status.WorkloadSummary[0]
	assert.Equal(t, last.Name+" FailedCreate", worst.WorkloadName+" "+worst.Reason)
	assert.Len(t, []rune(worst.Message), 512)
}

func TestOnePoolsCountIsItsPartOfASpread(t *testing.T) {
	w := newWorld(t, poolsync.Deployment, "a", "b", "c", "own")
	w.pool(0).Replicas, w.pool(1).Replicas, w.pool(2).Replicas = nil, nil, nil
	w.set.Spec.Spread = &pool.ReplicaSpread{Replicas: 11, Pools: []pool.Weight{
		{Name: "a", Weight: ptr.To[int32](3)}, {Name: "b", Weight: ptr.To[int32](9), Max: ptr.To[int32](1)}, {Name: "unknown", Min: 50},
	}}
	w.settle()
	assert.Equal(t, map[string]int32{"a": 6, "b": 1, "c": 2, "own": 2}, w.last.Status.PoolReplicas)
}

// Whatever a set says, Plan gives a status that the server accepts, blames only
// the spec, and after its own steps has no more to write.
func FuzzPlanOfAnySet(f *testing.F) {
	for _, kind := range allKinds {
		set := newSet(kind, "a", "canary")
		set.Spec.Topology.Pools[0].Patch, set.Spec.Topology.Pools[1].Replicas = imagePatch("web:2"), nil
		for range 2 {
			data, err := json.Marshal(set.Spec)
			require.NoError(f, err)
			f.Add(data)
			set.Spec.Spread, set.Spec.RolloutStrategy = &pool.ReplicaSpread{Replicas: 5}, canaryFirst("1m")
		}
	}
	f.Fuzz(func(t *testing.T, spec []byte) {
		set, opts := newSet(poolsync.Deployment), adapter.Options{Kinds: []pool.Kind{fleetKind}}
		if set.Spec = (adapter.YurtAppSetSpec{}); decode.Unmarshal(spec, &set.Spec) != nil {
			return
		}
		seen := adapter.Observed{Now: time.Unix(1e9, 0)}
		for pass := range 2 {
			result, err := adapter.Plan(set, seen, opts)
			require.True(t, err == nil || reconcilekit.IsTerminal(err), "%v", err)
			require.Empty(t, metavalidation.ValidateConditions(result.Status.Conditions, nil))
			// With no generation, the second pass compares every field.
			for _, step := range result.Steps {
				if _, isRevision := step.Object.(*appsv1.ControllerRevision); !isRevision {
					require.Zero(t, pass, "%s", step)
					seen.Others = append(seen.Others, step.Object)
				}
			}
		}
	})
}
