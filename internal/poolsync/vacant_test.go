package poolsync_test

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/poolsync"
	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/rollout"
	"github.com/reconcilekit/reconcilekit/workload"
)

func zoneNode(zone string) *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: zone, Labels: map[string]string{"zone": zone}}}
}

// runInZones settles daemon over the zones, and returns "pool=replicas" for every workload.
func (w *world) runInZones(daemon *workload.YurtAppDaemon, zones ...string) string {
	var nodes []corev1.Node
	for _, zone := range zones {
		nodes = append(nodes, *zoneNode(zone))
	}
	require.NoError(w.t, w.Settle(ctx, func(context.Context) (time.Duration, error) {
		result, err := workload.Sync(ctx, w.Cluster, daemon, workload.PoolsFromNodes(nodes, "zone"), workload.Options{Clock: w.Clock()})
		w.last.Status.Status = result.Status.Status
		return result.RequeueAfter, err
	}))
	var counts []string
	for _, obj := range list(w.t, w, w.kind) {
		counts = append(counts, fmt.Sprint(poolOf(w.kind, obj), "=", **w.kind.Parts(obj).Replicas))
	}
	return strings.Join(counts, " ")
}

func TestPodsThatServeInAVacantPool(t *testing.T) {
	type spec = workload.YurtAppDaemonSpec
	for name, test := range map[string]struct {
		kind        *pool.Kind
		before      func(*spec)
		then        func(*world, *spec) // as the zone b turns into c
		want, ready string
	}{
		"go once they are replaced": {want: "a=2 b=0 c=2", ready: "True/Ready"},
		"as a StatefulSet's do":     {kind: poolsync.StatefulSet, want: "a=2 b=0 c=2", ready: "True/Ready"},
		"under a rollout strategy": {want: "a=2 b=0 c=2", ready: "True/Ready", before: func(s *spec) {
			s.RolloutStrategy = &pool.Rollout{Strategy: rollout.Strategy{Type: rollout.Progressive}}
		}},
		"and without a spread": {want: "a=2 b=0 c=2", ready: "True/Ready", before: func(s *spec) {
			s.Spread, s.WorkloadTemplate.DeploymentTemplate.Spec.Replicas = nil, ptr.To[int32](2)
		}},
		"stay as far as they are not": {want: "a=2 b=1 c=2", ready: "False/ProgressDeadlineExceeded", then: func(w *world, _ *spec) { w.limit(map[string]int{"c": 1}) }},
		"or fit nowhere else": {want: "a=2 b=1 c=1", ready: "False/InsufficientCapacity", then: func(_ *world, s *spec) {
			s.Spread.Pools = []pool.Weight{{Name: "a", Max: ptr.To[int32](2)}, {Name: "c", Max: ptr.To[int32](1)}}
		}},
		"stay if the list of Nodes was short": {want: "a=2 b=1 c=1", ready: "False/PoolListIncomplete", then: func(w *world, s *spec) {
			s.Spread.Pools = []pool.Weight{{Name: "a", Min: 2}}
			require.NoError(w.t, w.Create(ctx, zoneNode("b")))
		}},
		"stay if the count is an autoscaler's": {want: "a=1 b=1 c=1", ready: "False/NoNodes", before: func(s *spec) { s.Spread = nil }},
		"stay if their PVCs would go": {kind: poolsync.StatefulSet, want: "a=2 b=2 c=2", ready: "False/NoNodes", before: func(s *spec) {
			s.WorkloadTemplate.StatefulSetTemplate.Spec.PersistentVolumeClaimRetentionPolicy = &appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{WhenScaled: "Delete"}
		}},
		"those that do not serve wait for nodes": {want: "a=2 b=2 c=2", ready: "True/Ready", then: func(w *world, _ *spec) {
			w.NeverReady(func(pod *corev1.Pod) bool { return pod.Labels[pool.PoolLabel] == "b" })
			require.NoError(w.t, w.Advance(ctx, 0))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, cmp.Or(test.kind, poolsync.Deployment))
			daemon := &workload.YurtAppDaemon{TypeMeta: w.set.TypeMeta, ObjectMeta: w.set.ObjectMeta, Spec: spec{
				Selector: w.set.Spec.Selector, NodePoolSelector: &metav1.LabelSelector{}, WorkloadTemplate: w.set.Spec.WorkloadTemplate, Spread: &pool.ReplicaSpread{Replicas: 4},
			}}
			if test.before != nil {
				test.before(&daemon.Spec)
			}
			first := w.runInZones(daemon, "a", "b")
			if test.then != nil {
				test.then(w, &daemon.Spec)
			}
			records := len(w.revisions())
			before, fewest := w.serving()[""], w.fewestServing()
			assert.Equal(t, test.want, w.runInZones(daemon, "a", "c"))
			assert.Equal(t, test.ready, w.condition("Ready"))
			assert.GreaterOrEqual(t, fewest(), before)
			if daemon.Spec.RolloutStrategy != nil {
				assert.Len(t, w.revisions(), records+1, "b keeps its record")
			}
			if test.then == nil {
				assert.EqualValues(t, w.serving()[""], w.last.Status.ObservedReplicas)
				assert.Contains(t, w.runInZones(daemon, "a", "b"), first, "the zone is back")
			}
		})
	}
}

func TestAVacantPoolOutlastsDamageToItsAnnotations(t *testing.T) {
	const key = "reconcilekit.io/node-label"
	for name, damage := range map[string]func(annotations map[string]string){
		"emptied":               func(a map[string]string) { a[key] = "" },
		"removed":               func(a map[string]string) { delete(a, key) },
		"another label":         func(a map[string]string) { a[key] = "rack" },
		"no label at all":       func(a map[string]string) { a[key] = "?" },
		"with the list of ours": func(a map[string]string) { delete(a, key); a["reconcilekit.io/managed"] = "annotations=x" },
		"all removed":           func(a map[string]string) { clear(a) },
	} {
		for how, test := range map[string]struct {
			listIsShort bool
			want        string
		}{
			"its Nodes are gone":     {false, "a=4 b=0"},
			"the list leaves it out": {true, "a=2 b=2"},
		} {
			t.Run(name+"/"+how, func(t *testing.T) {
				w := newWorld(t, poolsync.Deployment)
				daemon := &workload.YurtAppDaemon{TypeMeta: w.set.TypeMeta, ObjectMeta: w.set.ObjectMeta, Spec: workload.YurtAppDaemonSpec{
					Selector: w.set.Spec.Selector, NodePoolSelector: &metav1.LabelSelector{}, WorkloadTemplate: w.set.Spec.WorkloadTemplate, Spread: &pool.ReplicaSpread{Replicas: 4},
				}}
				w.runInZones(daemon, "a", "b")
				if test.listIsShort {
					require.NoError(t, w.Create(ctx, zoneNode("b")))
				}
				w.edit("b", func(obj reconcilekit.Object, _ pool.Parts) { damage(obj.GetAnnotations()) })
				want := test.want
				if name == "all removed" && !test.listIsShort {
					want = "a=4 b=2" // nothing says that the count is the set's
				}
				assert.Equal(t, want, w.runInZones(daemon, "a"))
			})
		}
	}
}
