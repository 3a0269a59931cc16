package placement_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
)

func TestOnlyTheNewRevisionWaitsWhileItCannotBeStored(t *testing.T) {
	deleteWork := func(h *hub) {
		require.NoError(h.t, h.Delete(h.t.Context(), object(workVersion, "ManifestWork", "p1", "web", nil)))
	}
	loseRecord := func(h *hub) { require.NoError(h.t, h.Delete(h.t.Context(), h.record())) }
	for name, c := range map[string]struct {
		// earlier is an image whose rollout has reached dev.
		earlier      string
		event        func(h *hub)
		onV1, atLast string
	}{
		"a work is deleted": {"v1", deleteWork, everywhere, everywhere},
		"a cluster joins":   {"v1", func(h *hub) { h.decide(2, "prod", "p1", "p2", "p3", "p4", "p5") }, everywhere + " p5", everywhere + " p5"},
		"a cluster leaves":  {"v1", func(h *hub) { h.decide(2, "prod", "p1", "p2", "p3") }, "dev stage p1 p2 p3", "dev stage p1 p2 p3"},
		"an earlier one times out": {"v2", func(h *hub) {
			h.silent["dev"] = true
			require.NoError(h.t, h.Delete(h.t.Context(), object(workVersion, "ManifestWork", "dev", "web", nil)))
		}, everywhere, everywhere},
		"an earlier one goes no more":        {"v2", deleteWork, "stage p1 p2 p3 p4", everywhere},
		"an earlier one has failed":          {"v2 breaks dev", deleteWork, everywhere, everywhere},
		"the record is lost":                 {"v1", func(h *hub) { loseRecord(h); deleteWork(h) }, everywhere, everywhere},
		"it is lost as an earlier one fails": {"v2", func(h *hub) { loseRecord(h); h.sick["dev"] = true }, everywhere, everywhere},
	} {
		t.Run(name, func(t *testing.T) {
			h, isFull := servingHub(t, rollsBack), true
			h.image = c.earlier
			h.run(time.Minute)
			h.AddWebhook(func(obj, old reconcilekit.Object) error {
				if _, isRevision := obj.(*appsv1.ControllerRevision); isRevision && old == nil && isFull {
					return errors.New("exceeded quota")
				}
				return nil
			})
			h.image = "v3"
			c.event(h)
			for range 40 {
				require.ErrorContains(t, h.syncOver(h.Cluster), "exceeded quota")
				require.NoError(t, h.Advance(t.Context(), time.Minute))
			}
			assert.Equal(t, c.onV1, h.on("v1"))
			assert.Len(t, h.list(workVersion, "ManifestWork"), len(strings.Fields(c.atLast)))
			assert.NotEqual(t, "True", string(h.condition("Ready").Status))
			assert.Contains(t, h.condition("Ready").Message, "exceeded quota")
			assert.NotEqual(t, "True", string(h.condition("RolledOut").Status))

			isFull = false
			clear(h.silent)
			clear(h.sick)
			h.settle()
			assert.Equal(t, c.atLast, h.on("v3"))
			assert.Equal(t, "True Ready", h.ready())
		})
	}
}

func TestThePreviousGoodRevisionDoesNotWaitForItsControllerRevision(t *testing.T) {
	h, isFull := servingHub(t, rollsBack), true
	h.image = "v2"
	h.settle()
	h.AddWebhook(func(obj, old reconcilekit.Object) error {
		if _, isRevision := obj.(*appsv1.ControllerRevision); isRevision && old == nil && isFull {
			return errors.New("exceeded quota")
		}
		return nil
	})
	h.image = "v1"
	for pass := range 30 {
		require.ErrorContains(t, h.syncOver(h.Cluster), "exceeded quota")
		if require.NoError(t, h.Advance(t.Context(), 4*time.Minute)); pass == 1 {
			assert.Equal(t, "dev", h.on("v1"), "it goes out in stages")
		}
	}
	assert.Equal(t, everywhere, h.on("v1"))
	isFull = false
	h.settle()
	assert.Equal(t, "True Ready", h.ready())
}

func TestARevisionThatCannotBeRenderedHoldsUpNoRollback(t *testing.T) {
	h := servingHub(t, rollsBack)
	h.render = func(_, image string) ([]children.Child, error) {
		if image == "typo" {
			return nil, errors.New("no such image")
		}
		return children.Of(work(image)), nil
	}
	h.image, h.silent["dev"] = "v2", true
	h.run(time.Minute)
	h.image = "typo"
	for range 40 {
		require.ErrorContains(t, h.syncOver(h.Cluster), "no such image")
		require.NoError(t, h.Advance(t.Context(), time.Minute))
	}
	assert.Equal(t, everywhere, h.on("v1"))
	assert.Contains(t, h.condition("Ready").Message, "no such image")
	assert.NotContains(t, h.condition("ClustersReady").Message, "0 of 6")

	h.image, h.silent["dev"] = "v3", false
	h.settle()
	assert.Equal(t, everywhere, h.on("v3"))
}
