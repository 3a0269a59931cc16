package placement_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/reconcilekit/reconcilekit/placement"
	"github.com/reconcilekit/reconcilekit/rollout"
)

func TestATrackerTellsADroppedClusterFromOneThatHasLeft(t *testing.T) {
	for reason, c := range map[string]struct {
		state          rollout.State
		revision       string
		restarts       bool
		start, removed []string
	}{
		"it is lost in flight, and keeps its place": {state: rollout.Unreachable, revision: "v2"},
		"over a restart too":                        {state: rollout.Unreachable, revision: "v2", restarts: true},
		"it is lost before its turn":                {state: rollout.Unreachable, revision: "v1", start: []string{"prod"}},
		"it has left":                               {state: rollout.Progressing, revision: "v2", start: []string{"prod"}, removed: []string{"lost"}},
	} {
		t.Run(reason, func(t *testing.T) {
			status := func(name string, state rollout.State, revision string) rollout.Status {
				return rollout.Status{Name: name, State: state, Revision: revision}
			}
			statuses := []rollout.Status{status("lost", rollout.Progressing, "v2"), status("dev", rollout.Succeeded, "v2"), status("prod", rollout.Succeeded, "v1")}
			r := settledRig(t, placement.Options{}, decision(0, "dev", "dev"), decision(1, "staging", "lost"), decision(2, "prod", "prod"))
			assert.Empty(t, r.rollout(t, perGroup, statuses...).Start)

			if c.restarts {
				r = newRig(t, placement.Options{})
			}
			statuses[0] = status("lost", c.state, c.revision)
			r.set(decision(0, "dev", "dev"), decision(1, "prod", "prod"))
			var result rollout.Result
			for range 3 {
				result = r.rollout(t, perGroup, statuses...)
				r.clock.Step(time.Hour)
			}
			var start []string
			for _, target := range result.Start {
				start = append(start, target.Name)
			}
			assert.Equal(t, c.start, start)
			assert.ElementsMatch(t, c.removed, result.Removed)
		})
	}
}
