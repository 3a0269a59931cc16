package poolsync_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/poolsync"
	"github.com/reconcilekit/reconcilekit/pool"
)

func (w *world) addPool(name string) {
	w.set.Spec.Topology.Pools = append(w.set.Spec.Topology.Pools, newPool(name, 2))
}

func TestANewPoolIsSparedAHaltedRollout(t *testing.T) {
	forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
		w := stagedWorld(t, kind, canaryFirst(""), "a", "canary")
		w.set.Spec.RevisionHistoryLimit = ptr.To[int32](0)
		for _, image := range []string{"web:2", "web:bad", "web:also-bad"} {
			w.setImage(image)
			w.settle()
		}
		w.addPool("new")
		w.settle()
		assert.Equal(t, "a=web:2 canary=web:also-bad new=web:2", w.images())
		assert.Equal(t, "canary=Failed a=Held new=Held", w.states())

		pods := w.pods("new")
		w.setImage("web:2")
		w.settle()
		assert.Equal(t, pods, w.pods("new"), "a revert finds it up to date")

		w.setImage("web:3")
		w.settle()
		assert.Equal(t, "a=web:3 canary=web:3 new=web:3", w.images())
		assert.Len(t, w.revisions(), 1+3, "the earlier template is kept no longer")
	})
}

func TestWhichTemplateANewPoolGets(t *testing.T) {
	for name, test := range map[string]struct {
		edit func(*world)
		want string
	}{
		"the earlier one, until its turn": {func(w *world) { w.setImage("web:2") }, "web:1"},
		"the latest, if every pool has it": {func(w *world) {
			w.set.Spec.RolloutStrategy.Paused, w.set.Spec.Topology.Pools = false, w.set.Spec.Topology.Pools[:1]
			w.set.Spec.RolloutStrategy.Groups[0].Pools = []string{"a"}
			w.setImage("web:2")
			w.settle()
			w.set.Spec.RolloutStrategy.Paused = true
			w.addPool("new")
		}, "web:2"},
		"the latest, if its turn has come": {func(w *world) {
			w.set.Spec.RolloutStrategy.Paused, w.set.Spec.RolloutStrategy.Groups[0].Pools = false, []string{"new"}
			w.setImage("web:2")
		}, "web:2"},
		"none, if the earlier one is lost": {func(w *world) {
			require.NoError(w.t, w.Delete(ctx, &w.revisions()[0]))
			w.setImage("web:2")
		}, ""},
		"none, if its patch has the unproven image": {func(w *world) {
			w.pool(0).Patch, w.pool(1).Patch = imagePatch("web:2"), imagePatch("web:2")
		}, ""},
		"none, if it has the unproven patch": {func(w *world) {
			w.pool(0).Patch = rawPatch(`{"spec":{"template":{"spec":{"hostNetwork":true}}}}`)
			w.pool(1).Patch = w.pool(0).Patch
		}, ""},
		"its own patch, beside another's": {func(w *world) {
			w.pool(0).Patch, w.pool(1).Patch = imagePatch("web:2"), imagePatch("web:arm")
		}, "web:arm"},
	} {
		t.Run(name, func(t *testing.T) {
			w := settledWorld(t, poolsync.Deployment, "a")
			w.set.Spec.RolloutStrategy = canaryFirst("")
			w.set.Spec.RolloutStrategy.Paused = true
			w.addPool("new")
			test.edit(w)
			w.sync()
			_, got, _ := strings.Cut(w.images(), "new=")
			assert.Equal(t, test.want, got)
		})
	}
}

func TestAStrategyThatArrivesWithItsEditHoldsNoDrift(t *testing.T) {
	w := settledWorld(t, poolsync.Deployment, "a")
	w.edit("a", func(_ reconcilekit.Object, p pool.Parts) { p.Template.Spec.Containers[0].Image = "web:evil" })
	w.setImage("web:2")
	w.set.Spec.RolloutStrategy = canaryFirst("")
	w.set.Spec.RolloutStrategy.Paused = true
	w.settle()
	assert.Equal(t, "a=web:1", w.images())
}
