package instanceset_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reconcilekit/reconcilekit/instanceset"
)

func TestAPlanSaysWhatTheNextPodWaitsFor(t *testing.T) {
	for want, c := range map[string]struct{ set, edit []tweak }{
		"db-4 is created once db-3 is available":                  {nil, []tweak{replicas(6)}},
		"db-1 is deleted once db-2 is gone":                       {nil, []tweak{replicas(0)}},
		"at most 2 new pods may be starting at once":              {[]tweak{parallel, concurrency("2")}, []tweak{replicas(9)}},
		"db-1 is updated after db-2":                              {nil, []tweak{image("db:2")}},
		"db-0 is updated after db-1":                              {[]tweak{maxUnavailable("2")}, []tweak{image("db:2")}},
		"a pass creates at most 500 objects, and the rest follow": {[]tweak{parallel}, []tweak{replicas(600)}},
	} {
		t.Run(want, func(t *testing.T) {
			s := running(t, c.set...)
			s.edit(c.edit...)
			result, err := instanceset.Plan(s.set(), s.observed(), instanceset.Options{})
			require.NoError(t, err)
			require.Len(t, result.Waits, 1, "%v", result.Waits)
			require.Equal(t, want, result.Waits[0].Message)
		})
	}
}
