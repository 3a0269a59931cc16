package poolsync_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/internal/poolsync"
	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/rollout"
)

// breakPods takes down the pods that match one of "pool/image" or "pool", and mends the others.
func (w *world) breakPods(broken string) {
	w.NeverReady(func(pod *corev1.Pod) bool {
		name := pod.Labels[pool.PoolLabel]
		return slices.ContainsFunc(strings.Fields(broken), func(b string) bool { return b == name || b == name+"/"+pod.Spec.Containers[0].Image })
	})
	require.NoError(w.t, w.Advance(ctx, 0))
}

func aThenTheRest(rollsBack bool) *pool.Rollout {
	strategy := canaryFirst("2m")
	strategy.Groups[0].Pools, strategy.ProgressivePerGroup.ProgressDeadline, strategy.RollbackOnFailure = []string{"a"}, "5m", rollsBack
	return strategy
}

func TestARollbackUndoesNoRemedy(t *testing.T) {
	const outage = "a/web:2 b/web:2 "
	for name, test := range map[string]struct {
		before, image, after string // what is broken before and after the edit
		abort                bool
		want                 string
	}{
		"a fix stays where it ended an outage": {before: outage, image: "web:3", after: outage + "c/web:3", want: "a=web:3 b=web:3 c=web:2"},
		"and only there":                       {before: "a/web:2", image: "web:3", after: "a/web:2 c/web:3", want: "a=web:3 b=web:2 c=web:2"},
		"not where it did not":                 {before: "b", image: "web:3", after: "b c/web:3", want: "a=web:2 b=web:2 c=web:2"},
		"a revert stays where it serves":       {image: "web:1", after: "c/web:1", want: "a=web:1 b=web:1 c=web:2"},
		"an abort takes all back":              {before: outage, image: "web:3", after: "c/web:3", abort: true, want: "a=web:2 b=web:2 c=web:2"},
	} {
		for how, strategy := range map[string]func(bool) *pool.Rollout{"one by one": oneByOne, "by group": aThenTheRest} {
			t.Run(name+", "+how, func(t *testing.T) {
				forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
					w := stagedWorld(t, kind, strategy(true), "a", "b", "c")
					w.setImage("web:2")
					w.settle()
					w.breakPods(test.before)
					w.runFor(2)
					w.setImage(test.image)
					w.breakPods(test.after)
					w.runFor(20)
					w.set.Spec.RolloutStrategy.Abort = test.abort
					w.runFor(5)
					assert.Equal(t, test.want, w.images())
					assert.Equal(t, "True/RolledBack", w.condition("Stalled"))
				})
			})
		}
	}
}

func TestAPoolThatDoesAsBeforeHoldsNoneBack(t *testing.T) {
	abort := func(w *world) { w.set.Spec.RolloutStrategy.Abort = true }
	revert := func(w *world) { w.setImage("web:1") }
	for name, test := range map[string]struct {
		replicas int32 // of c, which has room for three
		minutes  int
		undo     func(*world)
	}{
		"an abort, one pod short":       {4, 6, abort},
		"an abort, far short":           {8, 6, abort},
		"a revert, one pod short":       {4, 6, revert},
		"a revert, far short":           {8, 6, revert},
		"a revert before it had a turn": {8, 1, revert},
	} {
		t.Run(name, func(t *testing.T) {
			forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
				w := stagedWorld(t, kind, oneByOne(false), "a", "b", "c")
				w.limit(map[string]int{"c": 3})
				w.pool(2).Replicas = ptr.To(test.replicas)
				w.runFor(6)
				w.setImage("web:2")
				w.runFor(test.minutes)
				require.Contains(t, w.images(), "a=web:2")
				test.undo(w)
				w.runFor(15)
				assert.Equal(t, "a=web:1 b=web:1 c=web:1", w.images())
			})
		})
	}
}

func TestWhatNeedsNoMissingCanary(t *testing.T) {
	die := func(z zonedWorld) {
		inA := func(pod *corev1.Pod) bool { return pod.Labels[pool.PoolLabel] == "a" }
		z.NeverSchedule(inA)
		z.LoseNode(func(pod *corev1.Pod) bool { return inA(pod) && pod.Spec.NodeName != "" })
	}
	for how, canary := range map[string]struct {
		zones string
		lose  func(zonedWorld)
	}{
		"is vacant":           {"b c", func(zonedWorld) {}},
		"is dead":             {"a b c", die},
		"dead under overflow": {"a b c", func(z zonedWorld) { z.daemon.Spec.Spread.Overflow = true; die(z) }},
		"has no replica":      {"a b c", func(z zonedWorld) { z.daemon.Spec.Spread.Pools = []pool.Weight{{Name: "a", Weight: ptr.To[int32](0)}} }},
		"is mandatory, and vacant": {"b c", func(z zonedWorld) {
			z.daemon.Spec.RolloutStrategy.ProgressivePerGroup.MandatoryDecisionGroups = []rollout.GroupKey{{GroupName: "canary"}}
		}},
	} {
		for name, test := range map[string]struct {
			broken, image string
			gated         bool
			want          string
		}{
			"a fix for an outage":  {broken: "b/web:2 c/web:2", image: "web:3", want: "b=web:3 c=web:3"},
			"a revert":             {image: "web:1", want: "b=web:1 c=web:1"},
			"but not past a gate":  {image: "web:1", gated: true, want: "b=web:2 c=web:2"},
			"nor any other update": {image: "web:3", want: "b=web:2 c=web:2"},
		} {
			t.Run(name+", the canary "+how, func(t *testing.T) {
				t.Parallel()
				z := newZonedWorld(t, poolsync.Deployment, aThenTheRest(true))
				z.setImage("web:2")
				z.runIn("a b c", 6)
				canary.lose(z)
				z.runIn(canary.zones, 8)
				z.breakPods(test.broken)
				z.runIn(canary.zones, 2)
				if z.setImage(test.image); test.gated {
					z.daemon.Spec.RolloutStrategy.Gates = []rollout.Gate{{GroupName: "canary"}}
				}
				z.runIn(canary.zones, 20)
				assert.Contains(t, z.images(), test.want)
			})
		}
	}
}
