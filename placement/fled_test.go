package placement_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const prod = "p1 p2 p3 p4"

// mend has the clusters fail for a minute, and then makes one pass with the image in the spec.
func (h *hub) mend(clusters, image string) {
	for _, cluster := range strings.Fields(clusters) {
		h.sick[cluster] = true
	}
	h.run(time.Minute)
	h.image = image
	require.NoError(h.t, h.syncOver(h.Cluster))
	clear(h.sick)
}

// mendedHub has finished v2, seen that fail in prod, and mended prod by a return to v1.
func mendedHub(t *testing.T) *hub {
	h := servingHub(t, rollsBack)
	h.image = "v2"
	h.settle()
	h.mend(prod, "v1")
	h.run(time.Minute)
	require.Equal(t, "dev "+prod, h.on("v1"))
	return h
}

func TestARollbackTakesNoClusterBackToWhatItWasFailingOn(t *testing.T) {
	fail := func(cluster string, d time.Duration) func(*hub) {
		return func(h *hub) {
			h.sick[cluster] = true
			h.run(d)
			clear(h.sick)
		}
	}
	for name, c := range map[string]struct {
		then func(*hub)
		onV1 string
	}{
		"the canary fails for a moment": {fail("dev", 0), prod},
		"a mended one does too":         {func(h *hub) { fail("dev", 0)(h); fail("p1", time.Minute)(h) }, prod},
		"a mended one stays down":       {func(h *hub) { fail("dev", 0)(h); fail("p1", 31*time.Minute)(h) }, "p2 p3 p4"},
		"a bad revision follows":        {func(h *hub) { h.image = "v3 breaks dev" }, prod},
		"an abort is obeyed":            {func(h *hub) { h.strategy += `, "abort": true` }, ""},
	} {
		t.Run(name, func(t *testing.T) {
			h := mendedHub(t)
			c.then(h)
			h.settle()
			assert.Equal(t, "False RolledBack", h.ready())
			assert.Equal(t, c.onV1, h.on("v1"))
		})
	}
}

func TestAMendedClusterThatFailsForAMomentOnlyHaltsTheRollout(t *testing.T) {
	h := mendedHub(t)
	h.sick["p1"], h.sick["p2"], h.sick["p3"], h.sick["p4"] = true, true, true, true
	h.run(time.Minute)
	clear(h.sick)
	h.settle()
	assert.Equal(t, "True Ready", h.ready())
	assert.Equal(t, everywhere, h.on("v1"))
}

func TestAClusterStaysAwayWhenTheRecordIsLost(t *testing.T) {
	for name, lose := range map[string]func(h *hub, earlier []*unstructured.Unstructured) *hub{
		"it is deleted": func(h *hub, _ []*unstructured.Unstructured) *hub {
			require.NoError(h.t, h.Delete(h.t.Context(), h.record()))
			return h
		},
		"all but the works are restored from before the failure": func(h *hub, earlier []*unstructured.Unstructured) *hub {
			r := restoring(t, append(slices.DeleteFunc(earlier, isWork), h.storedWorks()...), h.image)
			r.bring(allKinds)
			return r.hub
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := servingHub(t, rollsBack)
			h.image = "v2"
			h.settle()
			earlier := h.stored()
			h.mend(prod, "v1")
			h = lose(h, earlier)
			h.run(time.Minute)
			h.sick["dev"] = true
			h.run(0)
			clear(h.sick)
			h.settle()
			assert.Equal(t, "False RolledBack", h.ready())
			assert.Equal(t, prod, h.on("v1"))
		})
	}
}

func TestARevertStillSkipsTheLineWhenTheRecordIsLost(t *testing.T) {
	h := servingHub(t, rollsBack)
	h.image = "v2"
	h.settle()
	require.NoError(t, h.Delete(t.Context(), h.record()))
	h.mend(prod, "v1")
	assert.Equal(t, "dev "+prod, h.on("v1"))
}
