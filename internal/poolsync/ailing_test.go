package poolsync_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/rollout"
)

func TestAPoolThatARevisionLeftDownExcusesNoLaterOne(t *testing.T) {
	for name, test := range map[string]struct {
		minutes int // between the edits
		mended  bool
		want    string
	}{
		"fixes follow quickly":                  {3, false, "a=web:1 b=web:1 c=web:1"},
		"or while it has gone back":             {7, false, "a=web:1 b=web:1 c=web:1"},
		"or when that has not helped":           {15, false, "a=web:1 b=web:1 c=web:1"},
		"once mended, it can go down by itself": {15, true, "a=web:5 b=web:5 c=web:5"},
	} {
		t.Run(name, func(t *testing.T) {
			forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
				z := newZonedWorld(t, kind, &pool.Rollout{Strategy: rollout.Strategy{
					Type: rollout.Progressive, RollbackOnFailure: true,
					Progressive: &rollout.ProgressiveSettings{Health: rollout.Health{MinSuccessTime: "1m", ProgressDeadline: "5m"}},
				}})
				// A revision takes down all pods of each pool that it reaches, whatever they run afterwards.
				down, harms := map[string]bool{}, true
				run := func(minutes int) {
					z.NeverReady(func(pod *corev1.Pod) bool {
						name := pod.Labels[pool.PoolLabel]
						down[name] = down[name] || harms && pod.Spec.Containers[0].Image != "web:1"
						return down[name]
					})
					require.NoError(t, z.Advance(ctx, 0))
					z.runIn("a b c", minutes)
				}
				for version := 2; version < 5; version++ {
					z.setImage(fmt.Sprint("web:", version))
					run(test.minutes)
				}
				run(20)
				assert.Equal(t, map[string]int{"": 4, "b": 2, "c": 2}, z.serving())
				if test.mended {
					z.setImage("web:1")
					harms, down["a"] = false, false
					run(5)
					down["a"] = true
					run(3)
					z.setImage("web:5")
					run(15)
				}
				assert.Equal(t, test.want, z.images())
			})
		})
	}
}

func TestFailedFixesOfAConfigurationReachOnlyOnePool(t *testing.T) {
	for name, minutes := range map[string]int{"in quick succession": 2, "after each rollback": 8, "long after": 30} {
		t.Run(name, func(t *testing.T) {
			forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
				c := newConfigured(t, kind, &pool.Rollout{Strategy: rollout.Strategy{
					Type: rollout.Progressive, RollbackOnFailure: true,
					Progressive: &rollout.ProgressiveSettings{Health: rollout.Health{ProgressDeadline: "5m"}},
				}})
				c.NeverReady(func(pod *corev1.Pod) bool { return strings.HasPrefix(c.read[pod.UID], "bad") })
				others := append(c.pods("b"), c.pods("canary")...)
				for attempt := range 4 {
					c.store(fmt.Sprint("bad", attempt))
					c.runFor(1)
					require.NoError(t, c.deletePods("a"))
					c.runFor(minutes)
				}
				assert.Equal(t, others, append(c.pods("b"), c.pods("canary")...))
				c.store("good")
				c.settle()
				c.requireDigests("good good good")
			})
		})
	}
}

func (w *world) deletePods(poolName string) error {
	var pods corev1.PodList
	err := w.List(ctx, namespace, labels.SelectorFromSet(labels.Set{pool.PoolLabel: poolName}), &pods)
	for i := range pods.Items {
		err = errors.Join(err, w.Delete(ctx, &pods.Items[i]))
	}
	return err
}
