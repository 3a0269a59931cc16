package placement_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/placement"
)

func TestClustersKeepTheirObjectsWhileTheRecordIsRefused(t *testing.T) {
	deleteWork := func(h *hub) {
		require.NoError(h.t, h.Delete(h.t.Context(), object(workVersion, "ManifestWork", "p1", "web", nil)))
	}
	join := func(h *hub) { h.decide(2, "prod", "p1", "p2", "p3", "p4", "p5") }
	for reason, c := range map[string]struct {
		isLost       bool
		event        func(h *hub)
		onV1, atLast string
	}{
		"it is lost, and so is a work":    {true, deleteWork, "stage p1 p2 p3 p4", everywhere},
		"it is lost, and a cluster joins": {true, join, "stage p1 p2 p3 p4 p5", everywhere + " p5"},
		"a work is deleted":               {false, deleteWork, "stage p1 p2 p3 p4", everywhere},
		"a cluster joins":                 {false, join, "stage p1 p2 p3 p4 p5", everywhere + " p5"},
	} {
		t.Run(reason, func(t *testing.T) {
			h, isFull := servingHub(t, rollsBack), true
			h.image = "v2"
			h.run(time.Minute)
			if c.isLost {
				require.NoError(t, h.Delete(t.Context(), h.record()))
			}
			h.AddWebhook(func(obj, _ reconcilekit.Object) error {
				if _, is := obj.(*corev1.ConfigMap); is && isFull && obj.GetLabels()[placement.DeliveryLabel] != "" {
					return errors.New("exceeded quota")
				}
				return nil
			})
			c.event(h)
			for range 10 {
				if err := h.syncOver(h.Cluster); err != nil { // a pass may have nothing to note
					require.ErrorContains(t, err, "exceeded quota")
				}
				require.NoError(t, h.Advance(t.Context(), 3*time.Minute))
			}
			assert.Equal(t, c.onV1, h.on("v1"))
			assert.Equal(t, "dev", h.on("v2"))
			assert.Contains(t, h.condition("Ready").Message, "exceeded quota")

			isFull = false
			h.settle()
			assert.Equal(t, c.atLast, h.on("v2"))
			assert.Equal(t, "True Ready", h.ready())
		})
	}
}
