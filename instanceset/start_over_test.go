package instanceset_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reconcilekit/reconcilekit/instanceset"
)

func TestInstancesThatHaveLostTheirDataStartInOrder(t *testing.T) {
	deletedWhenScaled := func(s *spec) {
		s.PersistentVolumeClaimRetentionPolicy = &instanceset.PersistentVolumeClaimRetentionPolicy{WhenScaled: instanceset.DeletePersistentVolumeClaimRetentionPolicyType}
	}
	for name, c := range map[string]struct {
		set   []tweak
		away  tweak // or else the pods are lost
		wiped []string
		first int
	}{
		"after a stop":            {[]tweak{storage("1Gi")}, stopped(true), []string{"db-1", "db-2"}, 1},
		"after a scale to zero":   {[]tweak{storage("1Gi")}, replicas(0), []string{"db-1", "db-2"}, 1},
		"by the retention policy": {[]tweak{storage("1Gi"), deletedWhenScaled}, replicas(0), nil, 1},
		"with their pods":         {[]tweak{storage("1Gi")}, nil, []string{"db-0", "db-1", "db-2"}, 1},
		"but not those with data": {[]tweak{storage("1Gi")}, stopped(true), []string{"db-1"}, 2},
		"nor without volumes":     {nil, nil, nil, 3},
		"nor in parallel":         {[]tweak{storage("1Gi"), parallel}, stopped(true), []string{"db-1", "db-2"}, 3},
	} {
		t.Run(name, func(t *testing.T) {
			s := running(t, c.set...)
			if c.away != nil {
				s.settle(c.away)
			} else {
				s.drain("db-0", "db-1", "db-2")
			}
			for _, instance := range c.wiped {
				require.NoError(t, s.Delete(t.Context(), s.claim("data-"+instance)))
			}
			s.advance(time.Minute)
			s.NeverReady(called("db-0"))
			s.edit(stopped(false), replicas(3))
			s.run(20 * time.Minute)
			require.Len(t, s.pods(), c.first, s.images())

			s.NeverReady(called())
			s.settle()
			s.requireImages("db-0=db:1 db-1=db:1 db-2=db:1")
		})
	}
}
