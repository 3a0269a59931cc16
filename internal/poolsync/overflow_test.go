package poolsync_test

import (
	"context"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/adapter"
	"github.com/reconcilekit/reconcilekit/internal/poolsync"
	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

func spreadWorld(t *testing.T, kind *pool.Kind, spread pool.ReplicaSpread, pools ...string) *world {
	w := newWorld(t, kind, pools...)
	for i := range pools {
		w.pool(i).Replicas = nil
	}
	w.set.Spec.Spread = &spread
	return w
}

// counts returns "pool=replicas" in the order of the spec.
func (w *world) counts() string {
	var counts []string
	for _, p := range w.set.Spec.Topology.Pools {
		counts = append(counts, fmt.Sprint(p.Name, "=", w.replicas(p.Name)))
	}
	return strings.Join(counts, " ")
}

func (w *world) allPods() []corev1.Pod {
	var pods corev1.PodList
	require.NoError(w.t, w.List(ctx, namespace, nil, &pods))
	return pods.Items
}

// serving counts the pods that serve, by pool and under "".
func (w *world) serving() map[string]int {
	counts := map[string]int{"": 0}
	for _, pod := range w.allPods() {
		if pod.DeletionTimestamp == nil && pod.Status.Phase == corev1.PodRunning && podIsReady(&pod) {
			counts[""]++
			if name := pod.Labels[pool.PoolLabel]; name != "" {
				counts[name]++
			}
		}
	}
	return counts
}

func podIsReady(pod *corev1.Pod) bool {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodReady {
			return c.Status == corev1.ConditionTrue
		}
	}
	return false
}

// limit gives pools room for so many pods. A pod with the image web:huge fits nowhere.
func (w *world) limit(room map[string]int) {
	w.NeverSchedule(func(pod *corev1.Pod) bool {
		name := pod.Labels[pool.PoolLabel]
		left, limited := room[name]
		for _, other := range w.allPods() {
			if other.Labels[pool.PoolLabel] == name && other.Spec.NodeName != "" {
				left--
			}
		}
		return limited && left <= 0 || pod.Spec.Containers[0].Image == "web:huge"
	})
}

// fewestServing returns the lowest number of pods that served since it was last asked.
func (w *world) fewestServing() func() int {
	fewest := math.MaxInt
	w.AddStandIn("observer", func(context.Context, *reconciletest.Client) (time.Duration, error) {
		fewest = min(fewest, w.serving()[""])
		return 0, nil
	})
	return func() int {
		defer func() { fewest = math.MaxInt }()
		return fewest
	}
}

func (w *world) summary(poolName string) pool.WorkloadSummary {
	for _, s := range w.last.Status.WorkloadSummary {
		if s.Pool == poolName {
			return s
		}
	}
	return pool.WorkloadSummary{}
}

func spotFirst(total int32) pool.ReplicaSpread {
	return pool.ReplicaSpread{Replicas: total, Strategy: pool.Ordered, Overflow: true}
}

func TestOrderedFillsOnePoolAfterAnother(t *testing.T) {
	n := ptr.To[int32]
	for name, test := range map[string]struct {
		total   int32
		weights []pool.Weight
		want    string
	}{
		"the topology gives the order":        {5, nil, "z=5 m=0 a=0"},
		"the spread's list comes first":       {5, []pool.Weight{{Name: "a", Max: n(2)}}, "z=3 m=0 a=2"},
		"each to its maximum":                 {6, []pool.Weight{{Name: "m", Max: n(2)}, {Name: "a", Max: n(3)}}, "z=1 m=2 a=3"},
		"minimums are served before any":      {4, []pool.Weight{{Name: "m", Max: n(9)}, {Name: "a", Min: 1}}, "z=0 m=3 a=1"},
		"weight zero gets its minimum":        {4, []pool.Weight{{Name: "m", Weight: n(0), Min: 1}, {Name: "gone"}}, "z=3 m=1 a=0"},
		"what is over all maximums stays out": {9, []pool.Weight{{Name: "z", Max: n(1)}, {Name: "m", Max: n(1)}, {Name: "a", Max: n(1)}}, "z=1 m=1 a=1"},
	} {
		t.Run(name, func(t *testing.T) {
			w := spreadWorld(t, poolsync.Deployment, pool.ReplicaSpread{Replicas: test.total, Strategy: pool.Ordered, Pools: test.weights}, "z", "m", "a")
			w.sync()
			assert.Equal(t, test.want, w.counts())
		})
	}
}

func TestAnInvalidSpreadNamesItsField(t *testing.T) {
	for path, spread := range map[string]pool.ReplicaSpread{
		"spec.spread.strategy":                  {Strategy: "ordered"},
		"spec.spread.rescheduleCriticalSeconds": {Overflow: true, RescheduleCriticalSeconds: ptr.To[int32](0)},
		"spec.spread.replicas":                  {Strategy: pool.Ordered, Replicas: 1, Pools: []pool.Weight{{Name: "a", Min: 2}}},
	} {
		w := spreadWorld(t, poolsync.Deployment, spread, "a")
		err := w.syncWith(w)
		require.ErrorContains(t, err, path+":")
		assert.True(t, reconcilekit.IsTerminal(err))
		assert.Empty(t, w.last.Steps)
	}
}

func TestAFullPoolOverflowsAndReturns(t *testing.T) {
	forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
		w := spreadWorld(t, kind, spotFirst(6), "spot", "demand")
		fewest := w.fewestServing()
		w.limit(map[string]int{"spot": 2})
		w.settle()
		assert.Equal(t, map[string]int{"": 6, "spot": 2, "demand": 4}, w.serving())
		assert.Len(t, w.allPods(), 7, "one waits for room")
		assert.Equal(t, "True/Ready", w.condition("Ready"))
		assert.Equal(t, "True/Unschedulable", w.condition(pool.ConditionShortOfNodes))
		assert.Contains(t, w.message(pool.ConditionShortOfNodes), "spot: it is short of nodes, and has room for 2 of 6 replicas")
		assert.EqualValues(t, 4, w.summary("spot").UnschedulableReplicas)
		assert.Equal(t, 30*time.Second, w.last.RequeueAfter, "no status shows that the pod which waits has a node")

		t.Log("it stays so, through a lost status and past the Deployment's deadline")
		w.set.Status = adapter.YurtAppSetStatus{}
		require.NoError(t, w.Advance(ctx, time.Hour))
		w.requireSilent()
		assert.Equal(t, "True/Ready", w.condition("Ready"))

		fewest()
		for _, room := range []int{3, 5, 9} {
			w.limit(map[string]int{"spot": room})
			w.settle()
			assert.Equal(t, min(room, 6), w.serving()["spot"])
			assert.Equal(t, 6, w.serving()[""])
			assert.Equal(t, 6, fewest())
		}
		assert.Equal(t, "spot=6 demand=0", w.counts())
		assert.Empty(t, w.condition(pool.ConditionShortOfNodes))
		assert.Equal(t, "True/Ready", w.condition("Ready"))
	})
}

func TestAPoolWhoseNodesAreDeadOverflowsAndReturns(t *testing.T) {
	for name, test := range map[string]struct {
		kind *pool.Kind
		dead string // the end of the pods' names
		spot int
	}{
		"a Deployment":             {poolsync.Deployment, "", 0},
		"a StatefulSet":            {poolsync.StatefulSet, "", 0},
		"one pod of a StatefulSet": {poolsync.StatefulSet, "-0", 2},
	} {
		t.Run(name, func(t *testing.T) {
			w := spreadWorld(t, test.kind, spotFirst(3), "spot", "demand")
			w.settle()
			w.limit(map[string]int{"spot": 0})
			w.LoseNode(func(pod *corev1.Pod) bool {
				return pod.Labels[pool.PoolLabel] == "spot" && pod.Spec.NodeName != "" && strings.HasSuffix(pod.Name, test.dead)
			})
			w.runFor(8)
			w.requireSilent()
			assert.Equal(t, []int{3, test.spot}, []int{w.serving()[""], w.serving()["spot"]})
			assert.Equal(t, "True/Unschedulable", w.condition(pool.ConditionShortOfNodes))

			fewest := w.fewestServing()
			w.limit(nil)
			w.LoseNode(nil)
			w.settle()
			assert.Equal(t, "spot=3 demand=0", w.counts())
			assert.Equal(t, 3, fewest())
			assert.Equal(t, "True/Ready", w.condition("Ready"))
		})
	}
}

func TestWhereOverflowGoes(t *testing.T) {
	n := ptr.To[int32]
	for name, test := range map[string]struct {
		spread        pool.ReplicaSpread
		room          map[string]int
		counts, ready string
	}{
		"by weight": {pool.ReplicaSpread{Replicas: 9, Overflow: true, Pools: []pool.Weight{{Name: "a", Weight: n(5)}, {Name: "b", Weight: n(3)}}},
			map[string]int{"a": 1}, "a=2 b=6 c=2", "True/Ready"},
		"past a pool that is full too": {spotFirst(6), map[string]int{"a": 1, "b": 0}, "a=2 b=1 c=5", "True/Ready"},
		"a minimum is still asked for": {pool.ReplicaSpread{Replicas: 6, Strategy: pool.Ordered, Overflow: true, Pools: []pool.Weight{{Name: "a", Min: 4}}},
			map[string]int{"a": 1}, "a=4 b=5 c=0", "True/Ready"},
		"what fits nowhere waits at home": {pool.ReplicaSpread{Replicas: 6, Strategy: pool.Ordered, Overflow: true, Pools: []pool.Weight{{Name: "a"}, {Name: "b", Max: n(1)}, {Name: "c", Max: n(1)}}},
			map[string]int{"a": 1}, "a=4 b=1 c=1", "False/InsufficientCapacity"},
		"nowhere unless it is on": {pool.ReplicaSpread{Replicas: 6, Strategy: pool.Ordered}, map[string]int{"a": 1}, "a=6 b=0 c=0", "False/ProgressDeadlineExceeded"},
	} {
		t.Run(name, func(t *testing.T) {
			w := spreadWorld(t, poolsync.Deployment, test.spread, "a", "b", "c")
			w.limit(test.room)
			w.settle()
			assert.Equal(t, test.counts, w.counts())
			assert.Equal(t, test.ready, w.condition("Ready"))
		})
	}
}

func TestAPodIsGivenTimeToBeScheduled(t *testing.T) {
	w := spreadWorld(t, poolsync.Deployment, spotFirst(2), "spot", "demand")
	w.set.Spec.Spread.RescheduleCriticalSeconds = ptr.To[int32](120)
	w.limit(map[string]int{"spot": 0})
	w.sync()
	require.NoError(t, w.Advance(ctx, 100*time.Second))
	w.requireSilent()
	assert.Equal(t, 20*time.Second, w.last.RequeueAfter)
	require.NoError(t, w.Advance(ctx, 20*time.Second))
	w.sync()
	assert.Equal(t, "spot=1 demand=2", w.counts())
}

func TestAShortPoolFollowsTheSpec(t *testing.T) {
	w := spreadWorld(t, poolsync.Deployment, spotFirst(6), "spot", "demand")
	w.limit(map[string]int{"spot": 2})
	w.settle()

	t.Log("a pod that is replaced moves nothing")
	version := w.workload("demand").GetGeneration()
	for _, pod := range w.allPods() {
		if pod.Labels[pool.PoolLabel] == "spot" {
			pod.ResourceVersion = ""
			require.NoError(t, w.Delete(ctx, &pod))
			w.settle()
		}
	}
	assert.Equal(t, version, w.workload("demand").GetGeneration())

	for _, step := range []struct {
		total int32
		want  string
	}{{8, "spot=3 demand=6"}, {2, "spot=2 demand=0"}, {4, "spot=3 demand=2"}} {
		w.set.Spec.Spread.Replicas = step.total
		w.settle()
		assert.Equal(t, step.want, w.counts())
	}
	w.set.Spec.Spread.Overflow = false
	w.settle()
	assert.Equal(t, "spot=4 demand=2", w.counts(), "two of spot's still have no node")
	assert.Empty(t, w.condition(pool.ConditionShortOfNodes))
}

func TestAnUpdateGetsThroughAFullPool(t *testing.T) {
	forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
		for _, room := range []int{0, 1, 2, 4} {
			w := spreadWorld(t, kind, spotFirst(4), "spot", "demand")
			w.set.Spec.RolloutStrategy = &pool.Rollout{}
			w.set.Spec.RolloutStrategy.Type = "Progressive"
			w.limit(map[string]int{"spot": room})
			w.settle()
			w.setImage("web:2")
			w.settle()
			assert.Equal(t, "True/Ready", w.condition("Ready"), "room for %d: %s", room, w.message("Ready"))
			assert.Equal(t, room, w.serving()["spot"])
			for _, pod := range w.allPods() {
				assert.Equal(t, "web:2", pod.Spec.Containers[0].Image, "room for %d", room)
			}
		}
	})
}

func TestATemplateThatFitsNowhereDrainsNoPool(t *testing.T) {
	for name, test := range map[string]struct {
		kind   *pool.Kind
		total  int32
		staged bool
		edit   func(*pool.WorkloadTemplate)
		fewest int // what the workloads' own strategies allow
	}{
		"all at once":          {kind: poolsync.Deployment, total: 16, fewest: 12},
		"one pod in a pool":    {kind: poolsync.Deployment, total: 2, staged: true, fewest: 2},
		"in stages":            {kind: poolsync.Deployment, total: 16, staged: true, fewest: 14},
		"a StatefulSet":        {kind: poolsync.StatefulSet, total: 6, staged: true, fewest: 5},
		"a StatefulSet of one": {kind: poolsync.StatefulSet, total: 2, staged: true, fewest: 1},
		"all of a pool's pods": {kind: poolsync.Deployment, total: 4, staged: true, fewest: 2, edit: func(t *pool.WorkloadTemplate) {
			t.DeploymentTemplate.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType
		}},
	} {
		t.Run(name, func(t *testing.T) {
			w := spreadWorld(t, test.kind, pool.ReplicaSpread{Replicas: test.total, Overflow: true}, "a", "b")
			if test.staged {
				w.set.Spec.RolloutStrategy = &pool.Rollout{}
				w.set.Spec.RolloutStrategy.Type = "Progressive"
			}
			setImage := func(image string) {
				if w.setImage(image); test.edit != nil {
					test.edit(&w.set.Spec.WorkloadTemplate)
				}
				w.settle()
			}
			fewest := w.fewestServing()
			w.limit(nil)
			setImage("web:1")
			fewest()
			setImage("web:huge")
			assert.GreaterOrEqual(t, fewest(), test.fewest)
			assert.NotEqual(t, "True/Ready", w.condition("Ready"))
			if test.staged {
				assert.Equal(t, "a=web:huge b=web:1", w.images())
			}
			setImage("web:2")
			assert.Equal(t, "True/Ready", w.condition("Ready"))
			assert.Equal(t, fmt.Sprintf("a=%d b=%[1]d", test.total/2), w.counts())
		})
	}
}

func TestOverflowDeletesNoPVCOfAPodThatWaits(t *testing.T) {
	w := spreadWorld(t, poolsync.StatefulSet, spotFirst(3), "spot", "demand")
	setImage := func(image string) {
		w.setImage(image)
		w.set.Spec.WorkloadTemplate.StatefulSetTemplate.Spec.PersistentVolumeClaimRetentionPolicy = &appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{WhenScaled: "Delete"}
		w.settle()
	}
	setImage("web:1")
	w.limit(map[string]int{"spot": 2})
	pods := w.allPods()
	require.NoError(t, w.Delete(ctx, &pods[2]))
	w.settle()
	assert.Equal(t, "spot=3 demand=1", w.counts())
	setImage("web:2")
	assert.Equal(t, "spot=3 demand=1", w.counts())
}

func TestARenamedPoolWithoutNodesReplacesNone(t *testing.T) {
	w := spreadWorld(t, poolsync.Deployment, spotFirst(2), "old")
	w.limit(map[string]int{"new": 0})
	w.settle()
	w.pool(0).Name = "new"
	w.settle()
	assert.Equal(t, 2, w.serving()["old"])
}

func TestTheStatusServesAnAutoscaler(t *testing.T) {
	forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
		w := spreadWorld(t, kind, pool.ReplicaSpread{Replicas: 5}, "a", "b")
		w.sync()
		assert.Zero(t, w.last.Status.ObservedReplicas)
		first := w.last.Status.Selector
		w.settle()
		assert.EqualValues(t, 5, w.last.Status.ObservedReplicas)
		assert.Equal(t, first, w.last.Status.Selector)

		selector, err := labels.Parse(first)
		require.NoError(t, err)
		for _, pod := range w.allPods() {
			assert.True(t, selector.Matches(labels.Set(pod.Labels)), first)
		}
		assert.False(t, selector.Matches(labels.Set{"app": "web", pool.PoolLabel: "a", "reconcilekit.io/set-id": "other"}), first)
	})
}
