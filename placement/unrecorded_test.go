package placement_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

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

// recordRefuser answers each write of the record's ConfigMap with err.
type recordRefuser struct {
	reconcilekit.Client
	err error
}

func (c recordRefuser) Create(ctx context.Context, obj reconcilekit.Object) error {
	if isRecord(obj) {
		return c.err
	}
	return c.Client.Create(ctx, obj)
}

func (c recordRefuser) Patch(ctx context.Context, obj reconcilekit.Object, kind types.PatchType, patch []byte) error {
	if isRecord(obj) {
		return c.err
	}
	return c.Client.Patch(ctx, obj, kind, patch)
}

func isRecord(obj reconcilekit.Object) bool {
	_, is := obj.(*corev1.ConfigMap)
	return is && obj.GetLabels()[placement.DeliveryLabel] != ""
}

func TestARollbackGoesOnWhileTheRecordIsRefused(t *testing.T) {
	forbidden := apierrors.NewForbidden(corev1.Resource("configmaps"), "app", errors.New("not today"))
	isDown := apierrors.NewInternalError(errors.New(`failed calling webhook "policy": not today`))
	fail, lose := func(h *hub) { h.sick["stage"] = true }, func(h *hub) { require.NoError(h.t, h.Delete(h.t.Context(), h.record())) }
	nothing := func(*hub) {}
	for reason, c := range map[string]struct {
		refusal       error
		before, after func(h *hub)
		ready         string
	}{
		"a cluster fails":         {forbidden, fail, nothing, "False RolledBack"},
		"a webhook is down":       {isDown, fail, nothing, "False RolledBack"},
		"a cluster times out":     {forbidden, nothing, nothing, "False RolledBack"},
		"it is aborted":           {forbidden, func(h *hub) { h.strategy += `, "abort": true` }, nothing, "False RolledBack"},
		"the record is lost":      {forbidden, func(h *hub) { fail(h); lose(h) }, nothing, "False RolledBack"},
		"the record is then lost": {forbidden, fail, lose, "False RolledBack"},
		"a fix waits":             {forbidden, fail, func(h *hub) { h.image = "v3" }, "True Ready"},
	} {
		t.Run(reason, func(t *testing.T) {
			h := servingHub(t, rollsBack)
			h.image, h.silent["stage"] = "v2", true
			h.run(11 * time.Minute)
			require.Equal(t, "dev stage", h.on("v2"))
			runRefused := func(passes int) {
				for range passes {
					if err := h.syncOver(recordRefuser{h.Cluster, c.refusal}); err != nil { // a pass may have nothing to note
						require.ErrorContains(t, err, "not today")
					}
					if h.on("v2") != "dev stage" {
						h.sick["stage"] = false
					}
					h.silent["stage"] = !h.sick["stage"] && h.on("v2") == "dev stage"
					require.NoError(t, h.Advance(t.Context(), 2*time.Minute))
				}
			}
			h.given = nil
			c.before(h)
			runRefused(20)
			assert.Equal(t, everywhere, h.on("v1"))
			c.after(h)
			runRefused(3)
			assert.Equal(t, []string{"stage=v1", "dev=v1"}, h.given, "what serves goes back in its turn, and nothing comes again")
			assert.ErrorContains(t, h.syncOver(recordRefuser{h.Cluster, c.refusal}), "not today")
			writes := len(h.Writes())
			runRefused(2)
			assert.Len(t, h.Writes(), writes)

			h.settle()
			assert.Equal(t, c.ready, h.ready())
			assert.NotContains(t, joined(h.given), "v2")
			for _, obj := range h.list("apps/v1", "ControllerRevision") {
				assert.NotContains(t, obj.GetAnnotations(), "reconcilekit.io/standby-record")
			}
		})
	}
}

func TestRepairsGoOnWhileTheStrategyIsInvalid(t *testing.T) {
	h := servingHub(t, rollsBack)
	h.image = "v2"
	h.run(time.Minute)
	h.strategy, h.given = `"type": "Misspelt"`, nil
	h.deleteWorks("dev", "web")
	h.deleteWorks("p1", "web")
	record := h.recordText()
	for range 3 {
		require.True(t, reconcilekit.IsTerminal(h.syncOver(h.Cluster)))
		require.NoError(t, h.Advance(t.Context(), time.Hour))
	}
	assert.ElementsMatch(t, []string{"dev=v2", "p1=v1"}, h.given)
	assert.Equal(t, record, h.recordText())
	assert.Contains(t, h.condition("Ready").Message, "Misspelt")
}
