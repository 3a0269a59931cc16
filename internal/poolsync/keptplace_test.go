package poolsync_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/reconcilekit/reconcilekit/internal/poolsync"
	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/rollout"
)

func TestAPoolThatLosesItsNodesInFlightKeepsItsPlace(t *testing.T) {
	for name, test := range map[string]struct {
		before, away int // minutes
		image, want  string
	}{
		"nothing follows it":         {1, 4, "web:2", "a=web:2 b=web:1 c=web:1"},
		"for one deadline":           {1, 6, "web:2", "a=web:2 b=web:2 c=web:1"},
		"unless it had passed":       {4, 3, "web:2", "a=web:2 b=web:2 c=web:2"},
		"or had not yet been picked": {0, 1, "web:2", "a=web:1 b=web:2 c=web:1"},
		"a revert does not wait":     {4, 1, "web:1", "a=web:2 b=web:1 c=web:1"},
	} {
		t.Run(name, func(t *testing.T) {
			z := newZonedWorld(t, poolsync.Deployment, &pool.Rollout{Strategy: rollout.Strategy{
				Type: rollout.Progressive, Progressive: &rollout.ProgressiveSettings{Health: rollout.Health{MinSuccessTime: "3m", ProgressDeadline: "5m"}},
			}})
			z.setImage("web:2")
			z.runIn("a b c", test.before)
			z.setImage(test.image)
			z.runIn("b c", test.away)
			assert.Equal(t, test.want, z.images())
		})
	}
}
