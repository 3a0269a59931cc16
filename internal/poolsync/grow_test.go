package poolsync_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/poolsync"
	"github.com/reconcilekit/reconcilekit/pool"
)

func TestAnInvalidTemplateDoesNotStopScalingOut(t *testing.T) {
	for name, slip := range map[string]func(*world){
		"pod labels that do not match": func(w *world) { w.editPod(func(pod *corev1.PodTemplateSpec) { pod.Labels["app"] = "wbe" }) },
		"a changed selector": func(w *world) {
			w.editPod(func(pod *corev1.PodTemplateSpec) { pod.Labels["tier"] = "front" })
			w.set.Spec.Selector.MatchLabels["tier"] = "front"
		},
		"no template":                          func(w *world) { w.set.Spec.WorkloadTemplate = pool.WorkloadTemplate{} },
		"a template of a kind that is unknown": func(w *world) { w.set.Spec.WorkloadTemplate = templateOf(&fleetKind, podTemplate("web:1")) },
		"a selector that cannot be parsed":     func(w *world) { w.set.Spec.Selector.MatchLabels["app"] = "not a value" },
		"no selector":                          func(w *world) { w.set.Spec.Selector = nil },
		"an invalid strategy":                  func(w *world) { w.set.Spec.RolloutStrategy = canaryFirst("soon") },
		"a bad patch that mentions replicas":   func(w *world) { w.pool(0).Patch = rawPatch(`{"spec":{"template":{"replicas":3}}}`) },
		"a patch that cannot be applied":       func(w *world) { w.pool(0).Patch = rawPatch(`{"spec":{"template":3}}`) },
	} {
		for how, strategy := range map[string]*pool.Rollout{"no strategy": nil, "rolling back": oneByOne(true)} {
			t.Run(name+", "+how, func(t *testing.T) {
				forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
					w := spreadWorld(t, kind, pool.ReplicaSpread{Replicas: 4}, "a", "b")
					w.set.Spec.RolloutStrategy = strategy
					w.settle()
					valid, pods := w.set.Spec.DeepCopy(), w.pods("a")
					slip(w)
					for _, total := range []int32{8, 2} {
						w.set.Spec.Spread.Replicas = total
						for range 2 {
							require.ErrorAs(t, w.syncWith(w.Cluster), new(*reconcilekit.InvalidSpecError))
							require.NoError(t, w.Advance(ctx, 0))
						}
						assert.EqualValues(t, 4, w.replicas("a"), "it grows, and does not shrink")
						assert.Subset(t, w.pods("a"), pods)
					}
					w.set.Spec = *valid
					w.settle()
					assert.Equal(t, "a=2 b=2", w.counts())
				})
			})
		}
	}
}

func TestABadPatchStillSetsItsCount(t *testing.T) {
	for patch, want := range map[string]int32{
		`{"spec":{"replicas":3,"template":3}}`: 3,
		`{"spec":{"replicas":1,"template":3}}`: 2,
		`{"spec":{"replicas":"three"}}`:        2,
		`{"spec":{"replicas":3`:                2,
	} {
		w := settledWorld(t, poolsync.Deployment, "a")
		*w.pool(0).Replicas, w.pool(0).Patch = 5, rawPatch(patch)
		require.Error(t, w.syncWith(w.Cluster))
		assert.Equal(t, want, w.replicas("a"), patch)
	}
}
