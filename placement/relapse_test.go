package placement_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// crash has dev report that its workload is no longer rolled out, for d.
func (h *hub) crash(d time.Duration) {
	h.silent["dev"] = true
	w := h.list(workVersion, "ManifestWork")[0]
	w.Object["status"] = map[string]any{"conditions": []any{
		map[string]any{"type": "Applied", "status": "True", "observedGeneration": w.GetGeneration()},
		map[string]any{"type": "Progressing", "status": "True", "observedGeneration": w.GetGeneration()},
	}}
	require.NoError(h.t, h.UpdateStatus(h.t.Context(), &w))
	h.run(d)
	h.silent["dev"] = false
}

func TestRelapsesShareOneDeadline(t *testing.T) {
	for _, c := range []struct {
		reason, deadline string
		up, down         time.Duration
		times            int
		rolledBack       bool
	}{
		{"a crash loop", "3m", time.Minute, 2 * time.Minute, 2, true},
		{"one short relapse, late in the soak", "3m", 4 * time.Minute, 2 * time.Minute, 1, false},
		{"relapses with a whole soak between", "3m", 6 * time.Minute, 2 * time.Minute, 2, false},
		{"with no deadline, ten minutes", "", time.Minute, 6 * time.Minute, 2, true},
		{"unless it is turned off", "None", time.Minute, 11 * time.Minute, 1, false},
	} {
		t.Run(c.reason, func(t *testing.T) {
			h := servingHub(t, `"type": "All"`)
			h.image, h.strategy = "v2", fmt.Sprintf(`"type": "ProgressivePerGroup", "rollbackOnFailure": true, "gates": [{"groupName": "staging"}],
				"progressivePerGroup": {"minSuccessTime": "5m", "progressDeadline": %q}`, c.deadline)
			for range c.times {
				h.run(c.up)
				h.crash(c.down)
			}
			assert.Equal(t, c.rolledBack, h.on("v2") == "")
		})
	}
}

func TestADeadlineStandsStillWhileAClusterIsUnreachable(t *testing.T) {
	for name, c := range map[string]struct {
		times      int
		away       time.Duration
		rolledBack bool
	}{
		"short losses do not begin it again": {3, time.Second, true},
		"a long one does not count":          {1, 10 * time.Minute, false},
	} {
		t.Run(name, func(t *testing.T) {
			h := servingHub(t, `"type": "All", "all": {"progressDeadline": "5m"}, "rollbackOnFailure": true`)
			h.image, h.silent["dev"] = "v2", true
			for range c.times {
				h.run(2 * time.Minute)
				h.reach(false, "dev")
				h.run(c.away)
				h.reach(true, "dev")
				h.silent["dev"] = true
			}
			h.run(time.Minute)
			assert.Equal(t, c.rolledBack, h.ready() == "False RolledBack")
		})
	}
}
