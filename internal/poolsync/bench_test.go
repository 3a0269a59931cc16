package poolsync_test

import (
	"encoding/json"
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/adapter"
	"github.com/reconcilekit/reconcilekit/internal/poolsync"
	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/rollout"
	"github.com/reconcilekit/reconcilekit/workload"
	"github.com/reconcilekit/reconcilekit/workload/v1beta1"
)

// shopPod is a pod of ordinary size: two containers, probes, mounts and resources.
func shopPod(t testing.TB) (pod corev1.PodTemplateSpec) {
	data, err := os.ReadFile("testdata/pod.json")
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &pod))
	return pod
}

type planFunc func(adapter.Observed) (reconcilekit.Plan, error)

// planners make a set of n pools, and return the call that plans it.
var planners = map[string]func(t testing.TB, n int) planFunc{
	"plain":   func(t testing.TB, n int) planFunc { return planSet(largeSet(t, n, false)) },
	"patched": func(t testing.TB, n int) planFunc { return planSet(largeSet(t, n, true)) },
	"staged": func(t testing.TB, n int) planFunc {
		set := largeSet(t, n, false)
		set.Spec.RolloutStrategy = &pool.Rollout{Strategy: rollout.Strategy{Type: rollout.Progressive}}
		return planSet(set)
	},
	"tweaked": func(t testing.TB, n int) planFunc {
		base := largeSet(t, n, false)
		set := &v1beta1.YurtAppSet{TypeMeta: base.TypeMeta, ObjectMeta: base.ObjectMeta}
		set.Spec.NodePoolSelector, set.Spec.Workload.WorkloadTemplate = &metav1.LabelSelector{}, base.Spec.WorkloadTemplate
		pools := make([]workload.NodePool, n)
		for i, p := range base.Spec.Topology.Pools {
			pools[i].Name = p.Name
			set.Spec.Workload.WorkloadTweaks = append(set.Spec.Workload.WorkloadTweaks, v1beta1.WorkloadTweak{Pools: []string{p.Name},
				Tweaks: v1beta1.Tweaks{Replicas: p.Replicas, ContainerImages: []v1beta1.ContainerImage{{Name: "main", TargetImage: "web:" + p.Name}}}})
		}
		return func(seen adapter.Observed) (reconcilekit.Plan, error) {
			result, err := v1beta1.Plan(set, workload.Observed{Pools: pools, Deployments: seen.Deployments, Revisions: seen.Revisions}, workload.Options{})
			set.Status = result.Status
			return result.Plan, err
		}
	},
}

func planSet(set *adapter.YurtAppSet) planFunc {
	return func(seen adapter.Observed) (reconcilekit.Plan, error) {
		result, err := adapter.Plan(set, seen, adapter.Options{})
		set.Status = result.Status
		return result.Plan, err
	}
}

func largeSet(t testing.TB, n int, patched bool) *adapter.YurtAppSet {
	set := newSet(poolsync.Deployment)
	set.Spec.WorkloadTemplate = templateOf(poolsync.Deployment, shopPod(t))
	for i := range n {
		p := newPool(fmt.Sprintf("site-%05d", i), 2)
		p.Tolerations = []corev1.Toleration{{Key: "site", Value: p.Name, Effect: corev1.TaintEffectNoSchedule}}
		if patched {
			p.Patch = rawPatch(fmt.Sprintf(`{"spec":{"template":{"spec":{"containers":[{"name":"main","image":"web:2","env":[{"name":"SITE","value":%q}]}]}}}}`, p.Name))
		}
		set.Spec.Topology.Pools = append(set.Spec.Topology.Pools, p)
	}
	return set
}

// settle stores what plan writes, as rolled out, until it writes nothing. At these
// sizes a cluster that ran pods would take minutes.
func settle(t testing.TB, plan planFunc) (seen adapter.Observed) {
	revisionAt := map[string]int{}
	for {
		p, err := plan(seen)
		require.NoError(t, err)
		if len(p.Steps) == 0 {
			require.Empty(t, p.Waits)
			return seen
		}
		for _, step := range p.Steps {
			switch obj := step.Object.(type) {
			case *appsv1.Deployment:
				n := ptr.Deref(obj.Spec.Replicas, 1)
				obj.Generation, obj.Status = 1, appsv1.DeploymentStatus{ObservedGeneration: 1, Replicas: n, UpdatedReplicas: n, ReadyReplicas: n, AvailableReplicas: n}
				seen.Deployments = append(seen.Deployments, *obj)
			case *appsv1.ControllerRevision:
				if step.Verb == reconcilekit.Create {
					revisionAt[obj.Name], seen.Revisions = len(seen.Revisions), append(seen.Revisions, *obj)
				}
				seen.Revisions[revisionAt[obj.Name]] = *obj
			}
		}
	}
}

var sink *appsv1.Deployment

// The yardstick is one deep copy of the workloads.
func BenchmarkSettledPools(b *testing.B) {
	for _, name := range []string{"plain", "patched", "tweaked", "staged"} {
		for _, n := range []int{1_000, 10_000} {
			b.Run(fmt.Sprintf("%s/n=%d", name, n), func(b *testing.B) {
				plan := planners[name](b, n)
				seen := settle(b, plan)
				b.Run("ours", func(b *testing.B) {
					b.ReportAllocs()
					for b.Loop() {
						if p, err := plan(seen); err != nil || len(p.Steps) > 0 {
							b.Fatal(p, err)
						}
					}
				})
				b.Run("yardstick", func(b *testing.B) {
					b.ReportAllocs()
					for b.Loop() {
						for i := range seen.Deployments {
							sink = seen.Deployments[i].DeepCopy()
						}
					}
				})
			})
		}
	}
}

// One rendering makes some fifty allocations, so these bounds allow none.
func TestASettledPassRendersNothing(t *testing.T) {
	for name, perPool := range map[string]float64{"plain": 0.2, "patched": 0.2, "staged": 1.3, "tweaked": 4.3} {
		allocations := func(n int) float64 {
			plan := planners[name](t, n)
			seen := settle(t, plan)
			return testing.AllocsPerRun(50, func() { _, _ = plan(seen) })
		}
		assert.LessOrEqual(t, (allocations(220)-allocations(20))/200, perPool, name)
	}
}
