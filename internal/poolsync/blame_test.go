package poolsync_test

import (
	"testing"

	"github.com/reconcilekit/reconcilekit/adapter"
	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/rollout"
)

func TestARollbackUndoesOnlyTheEditThatFailed(t *testing.T) {
	for name, test := range map[string]struct {
		edit func(*world)
		want string
	}{
		"a patch to one pool": {func(w *world) { w.pool(0).Patch = imagePatch("web:bad") }, "a=web:2 b=web:1 c=web:2 canary=web:2"},
		"and the patches that came with it": {func(w *world) {
			w.pool(0).Patch, w.pool(2).Patch = imagePatch("web:bad"), imagePatch("web:3")
		}, "a=web:2 b=web:1 c=web:2 canary=web:2"},
		"both, if the pool had yet to pass the first": {func(w *world) {
			w.pool(1).Patch, w.set.Spec.RolloutStrategy.Gates = imagePatch("web:bad"), nil
		}, "a=web:1 b=web:1 c=web:1 canary=web:1"},
		"or if the first fails elsewhere": {func(w *world) {
			w.NeverReady(failsIn("b", "web:2"))
			w.pool(0).Patch, w.set.Spec.RolloutStrategy.Gates = imagePatch("web:3"), nil
		}, "a=web:2 b=web:1 c=web:1 canary=web:1"},
	} {
		t.Run(name, func(t *testing.T) {
			forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
				strategy := rollingBack()
				strategy.Groups[1].Pools = []string{"a", "c"}
				strategy.Groups = append(strategy.Groups, pool.Group{Name: "third", Pools: []string{"b"}})
				w := stagedWorld(t, kind, strategy, "a", "b", "c", "canary")
				strategy.Gates = []rollout.Gate{{GroupName: "third"}}
				w.setImage("web:2")
				w.settle()
				test.edit(w)
				w.settle()
				w.requireRolledBack(test.want)

				w.set.Status = adapter.YurtAppSetStatus{}
				w.addPool("new")
				w.settle()
				w.requireRolledBack(test.want + " new=web:1")
			})
		})
	}
}
