package poolsync_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/pool"
)

func TestACopiedRecordGivesWayToTheSpec(t *testing.T) {
	forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
		w := settledWorld(t, kind, "canary")
		holdBack := func() {
			w.pool(0).Patch, w.set.Spec.RolloutStrategy = imagePatch("web:2"), canaryFirst("")
			w.set.Spec.RolloutStrategy.Paused = true
			w.settle()
		}
		w.edit("canary", func(_ reconcilekit.Object, parts pool.Parts) { parts.Template.Spec.Containers[0].Image = "web:debug" })
		holdBack()
		w.pool(0).Patch = nil
		w.settle()
		require.Equal(t, "canary=web:1", w.images())

		holdBack()
		require.NoError(t, w.Delete(ctx, w.workload("canary")))
		w.settle()
		assert.Equal(t, "canary=web:1", w.images())
	})
}

func TestARecordThatTheCacheLacksIsNotReplacedByACopy(t *testing.T) {
	forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
		w := newWorld(t, kind, "canary")
		empty := w.Lagging(&appsv1.ControllerRevision{})
		w.set.Spec.RolloutStrategy = canaryFirst("")
		w.settle()
		w.pool(0).Patch, w.set.Spec.RolloutStrategy.Paused = imagePatch("web:2"), true
		w.settle()

		w.edit("canary", func(_ reconcilekit.Object, parts pool.Parts) { parts.Template.Spec.Containers[0].Image = "web:debug" })
		w.opts.Live = w.Cluster
		require.NoError(t, w.syncWith(empty))
		assert.Equal(t, "canary=web:1", w.images())
	})
}
