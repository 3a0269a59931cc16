package poolsync_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/rollout"
)

func TestAFailingPoolTakesNoMoreReplicas(t *testing.T) {
	for name, test := range map[string]struct {
		minutes int
		zones   string
		change  func(zonedWorld)
		a, c    int32
	}{
		"of a lost zone":       {6, "a c", func(zonedWorld) {}, 2, 4},
		"before it has failed": {1, "a c", func(zonedWorld) {}, 2, 4},
		"of a higher total":    {6, "a b c", func(z zonedWorld) { z.daemon.Spec.Spread.Replicas = 12 }, 2, 5},
		"until it is mended":   {6, "a c", func(z zonedWorld) { z.runIn("a c", 1); z.setImage("web:1") }, 3, 3},
		"than the others lack room for": {6, "a c", func(z zonedWorld) {
			z.daemon.Spec.Spread.Replicas, z.daemon.Spec.Spread.Pools = 12, []pool.Weight{{Name: "c", Max: ptr.To[int32](9)}}
		}, 3, 9},
		"or no other has room": {6, "a c", func(z zonedWorld) { z.daemon.Spec.Spread.Pools = []pool.Weight{{Name: "c", Max: ptr.To[int32](3)}} }, 3, 3},
	} {
		t.Run(name, func(t *testing.T) {
			forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
				z := newZonedWorld(t, kind, zoneAFirst("5m"))
				z.NeverReady(failsIn("a", "web:2"))
				z.setImage("web:2")
				z.runIn("a b c", test.minutes)
				test.change(z)
				z.runIn(test.zones, 2)
				assert.Equal(t, []int32{test.a, test.c}, []int32{**z.parts("a").Replicas, **z.parts("c").Replicas})
			})
		})
	}
}

func TestAFailingPoolIsDrainedAsOthersServe(t *testing.T) {
	for name, test := range map[string]struct {
		room map[string]int
		a    int32
	}{
		"which have room":      {nil, 0},
		"which have some room": {map[string]int{"b": 2, "c": 3}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
				z := newZonedWorld(t, kind, zoneAFirst("5m"))
				z.setImage("web:bad")
				z.runIn("a b c", 6)
				z.limit(test.room)
				before, fewest := z.serving()[""], z.fewestServing()
				z.daemon.Spec.Spread.Pools = []pool.Weight{{Name: "a", Weight: ptr.To[int32](0)}}
				z.runIn("a b c", 2)
				assert.EqualValues(t, test.a, z.serving()["a"])
				if kind.Stateful && test.a > 0 {
					assert.Equal(t, test.a+1, z.replicas("a"), "the pod at which the update has stopped stays")
				} else {
					assert.Equal(t, test.a, z.replicas("a"))
				}
				assert.GreaterOrEqual(t, fewest(), before)
			})
		})
	}
}

func TestAnEmptyPoolTakesNoReplicasOnARevisionThatHasFailed(t *testing.T) {
	for name, test := range map[string]struct {
		failsIn string
		then    func(zonedWorld)
		want    []int32
	}{
		"while another has room":     {"b", func(zonedWorld) {}, []int32{0, 1, 8}},
		"until it is mended":         {"b", func(z zonedWorld) { z.setImage("web:3") }, []int32{3, 3, 3}},
		"or none has room":           {"b", func(z zonedWorld) { z.daemon.Spec.Spread.Pools = []pool.Weight{{Name: "c", Max: ptr.To[int32](3)}} }, []int32{5, 1, 3}},
		"or another has run it well": {"c", func(zonedWorld) {}, []int32{4, 4, 1}},
	} {
		t.Run(name, func(t *testing.T) {
			forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
				z := newZonedWorld(t, kind, &pool.Rollout{Strategy: rollout.Strategy{
					Type: rollout.Progressive, Progressive: &rollout.ProgressiveSettings{Health: rollout.Health{ProgressDeadline: "5m"}},
				}})
				z.daemon.Spec.Spread = &pool.ReplicaSpread{Replicas: 2, Pools: []pool.Weight{{Name: "b", Min: 1}, {Name: "c", Min: 1}}}
				z.runIn("a b c", 1)
				z.NeverReady(failsIn(test.failsIn, "web:2"))
				z.setImage("web:2")
				z.runIn("a b c", 7)
				z.daemon.Spec.Spread.Replicas = 9
				test.then(z)
				z.runIn("a b c", 3)
				assert.Equal(t, test.want, []int32{z.replicas("a"), z.replicas("b"), z.replicas("c")})
			})
		})
	}
}
