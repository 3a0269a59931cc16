package poolsync_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit/adapter"
	"github.com/reconcilekit/reconcilekit/internal/poolsync"
	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/reconciletest"
	"github.com/reconcilekit/reconcilekit/rollout"
	"github.com/reconcilekit/reconcilekit/workload"
)

func (w *world) noteUnproven(set *adapter.YurtAppSet) {
	key, value := pool.UnprovenAnnotation(w.set, w.set, &w.set.Status.Status)
	metav1.SetMetaDataAnnotation(&set.ObjectMeta, key, value)
}

func (w *world) labelAsVelero(set *adapter.YurtAppSet) {
	set.Labels, set.CreationTimestamp.Time = map[string]string{"velero.io/restore-name": "nightly"}, w.Clock().Now()
}

// failedWorld has served web:1 and then web:2, and has failed on web:bad.
func failedWorld(t *testing.T, kind *pool.Kind, rollsBack bool) *world {
	strategy := canaryFirst("")
	strategy.RollbackOnFailure = rollsBack
	w := stagedWorld(t, kind, strategy, "a", "b", "canary")
	for _, image := range []string{"web:2", "web:bad"} {
		w.setImage(image)
		w.settle()
	}
	return w
}

func TestRestoredPoolsRunOnlyWhatTheyRan(t *testing.T) {
	for sign, mark := range map[string]func(*world, *adapter.YurtAppSet){
		"status":     func(*world, *adapter.YurtAppSet) {},
		"annotation": (*world).noteUnproven,
		"Velero":     (*world).labelAsVelero,
	} {
		for _, rollsBack := range []bool{true, false} {
			t.Run(fmt.Sprint(sign, "/rollback=", rollsBack), func(t *testing.T) {
				forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
					old := failedWorld(t, kind, rollsBack)
					for _, seed := range sample(t, 3, []uint64{0, 1, 2, 3, 4, 5, 6, 7, 8}) {
						w, backup := old.restoredOwner(sign == "status", func(set *adapter.YurtAppSet) { mark(old, set) })
						require.Empty(t, w.images())
						w.Watch(func(write reconciletest.Write) {
							if pod, ok := write.After().(*corev1.Pod); ok {
								assert.Contains(t, old.images(), pod.Labels[pool.PoolLabel]+"="+pod.Spec.Containers[0].Image, "seed %d", seed)
							}
						})
						// The workloads come too, or are left out of the backup.
						arrivals := backup[:len(backup)-3*int(seed%2)]
						rand.New(rand.NewPCG(seed, 0)).Shuffle(len(arrivals), func(i, j int) { arrivals[i], arrivals[j] = arrivals[j], arrivals[i] })
						for _, r := range arrivals {
							w.restore(r)
							w.sync()
							w.sync()
							require.NoError(t, w.Advance(ctx, time.Second))
						}
						w.settle()
						assert.Equal(t, old.images(), w.images(), "seed %d", seed)
						assert.Equal(t, old.condition("Ready"), w.condition("Ready"), "seed %d", seed)
					}
				})
			})
		}
	}
}

func TestTheWaitForARestoreEnds(t *testing.T) {
	for name, test := range map[string]struct {
		mark func(*world, *adapter.YurtAppSet)
		then func(*world)
		want string
	}{
		"with an edit":           {(*world).noteUnproven, func(w *world) { w.setImage("web:3") }, "web:3"},
		"with the strategy":      {(*world).noteUnproven, func(w *world) { w.set.Spec.RolloutStrategy = nil }, "web:bad"},
		"by itself after Velero": {(*world).labelAsVelero, func(w *world) { w.runFor(11) }, "web:bad"},
	} {
		t.Run(name, func(t *testing.T) {
			old := failedWorld(t, poolsync.Deployment, false)
			w, _ := old.restoredOwner(false, func(set *adapter.YurtAppSet) { test.mark(old, set) })
			assert.Equal(t, "False/Restoring", w.condition("Ready"))
			test.then(w)
			w.passes()
			assert.Equal(t, test.want, w.container("a").Image)
		})
	}
}

func TestARestoredOwnerWaitsThoughItHasNoZoneYet(t *testing.T) {
	strategy := zoneAFirst("5m")
	strategy.RollbackOnFailure = true
	old := newZonedWorld(t, poolsync.Deployment, strategy)
	old.setImage("web:bad")
	old.runIn("a b c", 10)
	status := old.statusAfter(1)

	daemon := old.daemon.DeepCopy()
	key, value := pool.UnprovenAnnotation(daemon, daemon, &status)
	require.Equal(t, "unproven.reconcilekit.io/web", key)
	require.Equal(t, "state=RolledBack revision=f1364fd2c6bebdcb template=web-5605vhdn", value, "backups have this text")
	daemon.Annotations, daemon.Status = map[string]string{key: value}, workload.YurtAppDaemonStatus{}
	w := newWorld(t, old.kind)
	for _, nodes := range [][]corev1.Node{{}, {*zoneNode("a")}} {
		result, err := workload.Sync(ctx, w.Cluster, daemon, workload.PoolsFromNodes(nodes, "zone"), workload.Options{Clock: w.Clock()})
		require.NoError(t, err)
		daemon.Status = result.Status
		assert.Empty(t, result.Steps)
	}
}

func TestASetThatWaitsForItsHistoryScales(t *testing.T) {
	forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
		w := rolledBackWorld(t, kind)
		for _, r := range w.revisions() {
			require.NoError(t, w.Delete(ctx, &r))
		}
		*w.pool(0).Replicas, *w.pool(1).Replicas = 4, 1
		w.passes()
		assert.Equal(t, "a=4 b=1 canary=2", w.counts())
		assert.Equal(t, "a=web:1 b=web:1 canary=web:1", w.images())
		assert.Equal(t, "False/RolledBack", w.condition("Ready"))
	})
}

func TestZonesThatABackupLackedServeBeforeTheirTurn(t *testing.T) {
	for image, want := range map[string]string{"web:bad": "d=web:1 e=web:1", "web:2": "d=web:2 e=web:2"} {
		t.Run(image, func(t *testing.T) {
			forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
				old := newZonedWorld(t, kind, &pool.Rollout{Strategy: rollout.Strategy{RollbackOnFailure: true,
					Type: rollout.Progressive, Progressive: &rollout.ProgressiveSettings{Health: rollout.Health{MinSuccessTime: "2m", ProgressDeadline: "5m"}},
				}})
				old.setImage(image)
				old.runIn("a b c", 1)

				z := zonedWorld{newWorld(t, kind), old.daemon.DeepCopy()}
				z.setImage(image)
				require.NoError(t, z.Advance(ctx, old.Clock().Now().Sub(z.Clock().Now())))
				for _, r := range old.revisions() {
					z.restore(&r)
				}
				z.runIn("d e", 2)
				assert.GreaterOrEqual(t, z.serving()[""], 5)
				z.runIn("d e", 8)
				assert.Equal(t, want, z.images())
			})
		})
	}
}
