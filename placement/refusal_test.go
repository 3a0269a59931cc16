package placement_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reconcilekit/reconcilekit"
)

// refuse has the server refuse every write to p1's objects for d.
func (h *hub) refuse(d time.Duration) {
	end := h.Clock().Now().Add(d)
	h.AddWebhook(func(obj, _ reconcilekit.Object) error {
		if obj.GetNamespace() == "p1" && h.Clock().Now().Before(end) {
			return errors.New("against policy")
		}
		return nil
	})
	for ; h.Clock().Now().Before(end); require.NoError(h.t, h.Advance(h.t.Context(), 10*time.Second)) {
		_ = h.syncOver(h.Cluster) // a refusal is an error
	}
}

func TestARefusalIsAFailureOnceItHasLasted(t *testing.T) {
	const blip = 90 * time.Second
	for name, c := range map[string]struct {
		refuse      func(h *hub)
		during, end string
	}{
		"once":       {func(h *hub) { h.refuse(time.Second) }, "Unknown WriteFailed", "v2"},
		"for a time": {func(h *hub) { h.refuse(blip) }, "Unknown WriteFailed", "v2"},
		"twice, with a write between": {func(h *hub) {
			h.silent["p1"] = true
			h.refuse(blip)
			h.run(time.Minute)
			require.NoError(t, h.Delete(t.Context(), object(workVersion, "ManifestWork", "p1", "web", nil)))
			h.refuse(blip)
		}, "Unknown WriteFailed", "v2"},
		"for long": {func(h *hub) { h.refuse(3 * time.Minute) }, "False RolledBack", "v1"},
	} {
		t.Run(name, func(t *testing.T) {
			h := servingHub(t, `"type": "All", "rollbackOnFailure": true`)
			h.image = "v2"
			c.refuse(h)
			assert.Equal(t, c.during, h.ready())
			assert.Regexp(t, "p1: .*against policy", h.condition("Ready").Message)
			clear(h.silent)
			h.settle()
			assert.Equal(t, everywhere, h.on(c.end))
		})
	}
}

func TestARefusedRollbackDoesNotExcuseTheNextFailure(t *testing.T) {
	h := servingHub(t, rollsBack)
	isRefused := true
	h.onReturn(func(cluster string) error {
		if isRefused && cluster == "dev" {
			return errors.New("against policy")
		}
		return nil
	})
	h.image = "v2 breaks stage"
	for range 20 {
		_ = h.syncOver(h.Cluster) // a refusal is an error
		require.NoError(t, h.Advance(t.Context(), time.Minute))
	}
	require.Equal(t, "dev", h.on(h.image))
	h.image, isRefused = "v3 breaks dev", false
	h.settle()
	assert.Equal(t, "False RolledBack", h.ready())
	assert.Empty(t, h.on(h.image))
}
