package placement_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAGateHoldsClustersThatWereAwayDuringTheRollout(t *testing.T) {
	const gated = `"type": "ProgressivePerGroup", "gates": [{"groupName": "prod", "approvedRevision": %q}]`
	for reason, leave := range map[string]func(h *hub){
		"their group is empty": func(h *hub) { h.decide(2, "prod") },
		"or gone":              func(h *hub) { h.undecide(2); h.selects(2) },
		"they are dropped":     func(h *hub) { h.reach(false, "p1", "p2", "p3", "p4"); h.decide(2, "prod") },
	} {
		t.Run(reason, func(t *testing.T) {
			h := servingHub(t, staged)
			h.strategy = fmt.Sprintf(gated, "")
			leave(h)
			h.image = "v2"
			h.settle()
			h.reach(true, "p1", "p2", "p3", "p4")
			h.decide(2, "prod", "p1", "p2", "p3", "p4")
			h.settle()
			assert.Equal(t, "p1 p2 p3 p4", h.on("v1"))
			h.strategy = fmt.Sprintf(gated, h.last.Status.Rollout.Revision)
			h.settle()
			assert.Equal(t, everywhere, h.on("v2"))
		})
	}
}

func TestReadyNamesTheGateWhileAClusterBehindItIsUnwell(t *testing.T) {
	h := servingHub(t, `"type": "ProgressivePerGroup"`)
	h.silent["p1"] = true
	require.NoError(t, h.Delete(t.Context(), object(workVersion, "ManifestWork", "p1", "web", nil)))
	h.image, h.strategy = "v2", h.strategy+gatedProd
	h.run(time.Minute)
	assert.Equal(t, "Unknown AwaitingApproval", h.ready())
	assert.Regexp(t, "approvedRevision.*p1", h.condition("Ready").Message)
}
