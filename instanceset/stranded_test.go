package instanceset_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reconcilekit/reconcilekit/instanceset"
)

func TestAPodOnALostNodeHoldsUpUpdatesAndDrainsOnlyWhileItIsAMember(t *testing.T) {
	plain := func(set ...tweak) func(*testing.T) *story {
		return func(t *testing.T) *story { return running(t, append(set, replicas(4))...) }
	}
	const updated = "db-0=db:2 db-1=db:2 db-2=db:2 db-3=db:1!"
	for name, c := range map[string]struct {
		start        func(*testing.T) *story
		edit         tweak
		minAvailable int
		images       string
	}{
		"scaled in":         {plain(), replicas(3), 2, updated},
		"a voter":           {plain(roles(serial)), replicas(3), 2, updated},
		"offline":           {plain(), func(s *spec) { offline("db-3")(s); replicas(3)(s) }, 2, updated},
		"with a membership": {func(t *testing.T) *story { return runningRaft(t, replicas(4)).story }, replicas(3), 2, updated},
		"still wanted":      {plain(), replicas(4), 3, "db-0=db:1 db-1=db:1 db-2=db:1 db-3=db:1!"},
	} {
		t.Run(name, func(t *testing.T) {
			s := c.start(t)
			s.LoseNode(called("db-3"))
			s.advance(0)
			s.edit(c.edit)
			s.run(20 * time.Minute)
			budget, err := instanceset.DisruptionBudget(s.set(), instanceset.Options{Evictor: s.Cluster})
			require.NoError(t, err)
			require.Equal(t, c.minAvailable, budget.Spec.MinAvailable.IntValue())
			s.settle(image("db:2"))
			s.requireImages(c.images)
			s.requireCondition("Ready", "False", "db-3")
		})
	}
}
