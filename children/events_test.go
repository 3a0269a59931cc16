package children_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/reconcilekit/reconcilekit/children"
)

func TestAnOrdinaryRecreationIsNoWarning(t *testing.T) {
	for name, c := range map[string]struct {
		status   string
		recreate bool
	}{
		"a Job that has passed": {jobPassed, true},
		"a Job that runs":       {`{"active":1}`, true},
		"without Recreate":      {jobPassed, false},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.release([]children.Child{{Object: job("migrate", "app:1"), Recreate: c.recreate}}, c.status)
			_, _ = w.try(w, children.Child{Object: job("migrate", "app:2"), Recreate: c.recreate}, children.Child{Object: configMap("other")})
			events := strings.Join(w.events, "\n")
			assert.Equal(t, !c.recreate, strings.Contains(events, "Warning UpdateFailed"), events)
			assert.Equal(t, c.recreate, strings.Contains(events, "Normal Recreate"), events)
			assert.Contains(t, events, "prod/other")
		})
	}
}
