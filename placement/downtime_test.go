package placement_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reconcilekit/reconcilekit/reconciletest"
	"github.com/reconcilekit/reconcilekit/rollout"
)

func TestTimeWithoutTheOperatorCountsTowardsNoDeadline(t *testing.T) {
	for _, c := range []struct {
		reason, strategy string
		before           func(h *hub)
	}{
		{"it stopped between the record and the objects", rollsBack, func(h *hub) {
			require.Error(t, h.syncOver(h.Intercept(func(call reconciletest.Call, do func() error) error {
				if call.Kind == "ManifestWork" && call.Verb == reconciletest.Patch {
					return errOutage
				}
				return do()
			})))
		}},
		{"the agent could not report either", rollsBack, func(h *hub) { h.silent["dev"] = true; h.run(10 * time.Minute) }},
		{"a relapse has ten minutes", `"type": "ProgressivePerGroup", "rollbackOnFailure": true, "progressivePerGroup": {"minSuccessTime": "10m"}`, func(h *hub) {
			h.run(2 * time.Minute)
			h.silent["dev"] = true
			require.NoError(t, h.Delete(t.Context(), object(workVersion, "ManifestWork", "dev", "web", nil)))
			h.run(time.Minute)
		}},
	} {
		for _, down := range []time.Duration{19 * time.Minute, 24 * time.Hour} {
			t.Run(c.reason+"/"+down.String(), func(t *testing.T) {
				h := servingHub(t, c.strategy)
				h.image = "v2"
				c.before(h)
				require.NoError(t, h.Advance(t.Context(), down))
				h.run(3 * time.Minute)
				clear(h.silent)
				h.settle()
				assert.Equal(t, everywhere, h.on("v2"))
			})
		}
	}
}

func TestADeadlineRunsOnAfterDowntime(t *testing.T) {
	h := servingHub(t, staged)
	h.image, h.silent["dev"] = "v2", true
	state := func(down, up time.Duration) rollout.State {
		require.NoError(t, h.Advance(t.Context(), down))
		h.run(up)
		return h.last.Status.Clusters[0].State
	}
	assert.Equal(t, rollout.Progressing, state(0, 15*time.Minute))
	assert.Equal(t, rollout.Progressing, state(time.Hour, 11*time.Minute))
	assert.Equal(t, rollout.TimeOut, state(0, 4*time.Minute))
	written := h.record().ResourceVersion
	assert.Equal(t, rollout.TimeOut, state(time.Hour, 0), "one that has passed is not given back")
	assert.Equal(t, written, h.record().ResourceVersion)
}
