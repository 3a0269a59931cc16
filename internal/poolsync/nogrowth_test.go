package poolsync_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/pool"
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
