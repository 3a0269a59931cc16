package poolsync_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/workload"
)

// zonedWorld spreads six replicas of web:1 over the zones a, b and c.
type zonedWorld struct {
	*world
	daemon *workload.YurtAppDaemon
}

func newZonedWorld(t *testing.T, kind *pool.Kind, strategy *pool.Rollout) zonedWorld {
	w := newWorld(t, kind)
	z := zonedWorld{w, &workload.YurtAppDaemon{TypeMeta: w.set.TypeMeta, ObjectMeta: w.set.ObjectMeta, Spec: workload.YurtAppDaemonSpec{
		Selector: w.set.Spec.Selector, NodePoolSelector: &metav1.LabelSelector{}, Spread: &pool.ReplicaSpread{Replicas: 6}, RolloutStrategy: strategy,
	}}}
	z.daemon.Spec.WorkloadTemplate = w.set.Spec.WorkloadTemplate
	w.runInZones(z.daemon, "a", "b", "c")
	return z
}

// runIn lets the minutes pass while only the zones have Nodes.
func (z zonedWorld) runIn(zones string, minutes int) {
	var nodes []corev1.Node
	for _, zone := range strings.Fields(zones) {
		nodes = append(nodes, *zoneNode(zone))
	}
	z.daemon.Spec.WorkloadTemplate = z.set.Spec.WorkloadTemplate
	for range minutes {
		for range 100 {
			writes := len(z.Writes())
			_, err := workload.Sync(ctx, z.Cluster, z.daemon, workload.PoolsFromNodes(nodes, "zone"), workload.Options{Clock: z.Clock()})
			require.NoError(z.t, err)
			moved, err := z.Step(ctx)
			require.NoError(z.t, err)
			if !moved && writes == len(z.Writes()) {
				break
			}
		}
		require.NoError(z.t, z.Advance(ctx, time.Minute))
	}
}

func zoneAFirst(deadline string) *pool.Rollout {
	strategy := canaryFirst("3m")
	strategy.Groups[0].Pools, strategy.ProgressivePerGroup.ProgressDeadline = []string{"a"}, deadline
	return strategy
}

func TestADeadlineStandsStillWhileAPoolIsVacant(t *testing.T) {
	for name, test := range map[string]struct {
		startsIn int  // minutes after its return
		oldServe bool // so they are scaled away meanwhile
		want     string
	}{
		"it has the rest of its time": {2, false, "a=web:2 b=web:2 c=web:2"},
		"and no more":                 {4, false, "a=web:1 b=web:1 c=web:1"},
		"even if it was emptied":      {4, true, "a=web:1 b=web:1 c=web:1"},
	} {
		t.Run(name, func(t *testing.T) {
			forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
				strategy := zoneAFirst("5m")
				strategy.RollbackOnFailure = true
				z, down := newZonedWorld(t, kind, strategy), true
				z.NeverReady(func(pod *corev1.Pod) bool {
					return down && (failsIn("a", "web:2")(pod) || !test.oldServe && failsIn("a", "web:1")(pod))
				})
				z.setImage("web:2")
				z.runIn("a b c", 2)
				z.runIn("b c", 15)
				z.runIn("a b c", test.startsIn)
				down = false
				z.runIn("a b c", 6)
				assert.Equal(t, test.want, z.images())
			})
		})
	}
}

// statusAfter lets the minutes pass in all three zones.
func (z zonedWorld) statusAfter(minutes int) pool.Status {
	z.runIn("a b c", minutes)
	pools := workload.PoolsFromNodes([]corev1.Node{*zoneNode("a"), *zoneNode("b"), *zoneNode("c")}, "zone")
	result, err := workload.Sync(ctx, z.Cluster, z.daemon, pools, workload.Options{Clock: z.Clock()})
	require.NoError(z.t, err)
	return result.Status.Status
}
