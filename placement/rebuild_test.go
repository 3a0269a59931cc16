package placement_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/placement"
)

// endure lets d pass while writes are refused, which is an error.
func (h *hub) endure(d time.Duration) {
	for end := h.Clock().Now().Add(d); h.Clock().Now().Before(end); require.NoError(h.t, h.Advance(h.t.Context(), 30*time.Second)) {
		_ = h.syncOver(h.Cluster)
	}
}

func TestARefusedRevisionLeavesNoClusterEmpty(t *testing.T) {
	const all = `"type": "All"`
	lose := func(h *hub) {
		require.NoError(h.t, h.Delete(h.t.Context(), object(workVersion, "ManifestWork", "dev", "web", nil)))
	}
	refuseRecord := func(h *hub) {
		end := h.Clock().Now().Add(3 * time.Minute)
		h.AddWebhook(func(obj, _ reconcilekit.Object) error {
			if _, is := obj.(*corev1.ConfigMap); is && h.Clock().Now().Before(end) && obj.GetLabels()[placement.DeliveryLabel] != "" {
				return errors.New("exceeded quota")
			}
			return nil
		})
	}
	for name, c := range map[string]struct {
		strategy      string
		before, after func(h *hub)
		runs          string
	}{
		"a work is deleted":          {strategy: byCluster + "}", after: lose, runs: "v1"},
		"all are refused":            {strategy: all, after: lose, runs: "v1"},
		"so is the next":             {strategy: all, after: func(h *hub) { h.image = "banned too"; h.endure(time.Minute); lose(h) }, runs: "v1"},
		"so is the record":           {strategy: all, after: func(h *hub) { refuseRecord(h); h.image = "banned too"; lose(h) }, runs: "v1"},
		"it is deleted at once":      {strategy: all, before: lose, runs: "v1"},
		"a cluster joins":            {strategy: all, after: func(h *hub) { h.decide(0, "dev", "dev", "late") }, runs: "v1"},
		"one joins while it is lost": {strategy: all, after: func(h *hub) { h.reach(false, "late"); h.decide(0, "dev", "dev", "late") }, runs: "v1"},
		"it ran a newer revision than the last good one": {strategy: byGroup + "}", before: func(h *hub) {
			h.image, h.strategy = "v2", h.strategy+`, "gates": [{"groupName": "staging"}]`
			h.settle()
		}, after: lose, runs: "v2"},
		"it never served on the one between": {strategy: byGroup + "}", before: func(h *hub) {
			h.image = "v2 breaks dev"
			h.settle()
		}, after: lose, runs: "v1"},
		"it came after another": {strategy: all, before: func(h *hub) {
			h.render = func(_, image string) ([]children.Child, error) {
				first := object("v1", "ConfigMap", "", "settings", nil)
				return []children.Child{{Object: first}, {Object: work(image), After: []reconcilekit.Object{first}}}, nil
			}
			h.settle()
		}, after: lose, runs: "v1"},
		"the revision renames the work": {strategy: all, before: func(h *hub) {
			h.render = func(_, image string) ([]children.Child, error) {
				w := work(image)
				if image != "v1" {
					w.SetName("renamed")
				}
				return children.Of(w), nil
			}
		}, after: lose, runs: "v1"},
		"the work waits for one that is refused": {strategy: all, before: func(h *hub) {
			h.render = func(_, image string) ([]children.Child, error) {
				if image == "v1" {
					return children.Of(work(image)), nil
				}
				first := work(image)
				first.SetName("first")
				return []children.Child{{Object: first}, {Object: work(image), After: []reconcilekit.Object{first}}}, nil
			}
		}, after: lose, runs: "v1"},
	} {
		t.Run(name, func(t *testing.T) {
			h, bans := servingHub(t, c.strategy), true
			h.AddWebhook(func(obj, _ reconcilekit.Object) error {
				if w, ok := obj.(*unstructured.Unstructured); ok && bans && strings.HasPrefix(imageOf(w), "banned") {
					return errors.New("against policy")
				}
				return nil
			})
			if c.before != nil {
				c.before(h)
			}
			h.image = "banned"
			if h.endure(7 * time.Minute); c.after != nil {
				c.after(h)
			}
			h.endure(time.Minute)
			assert.Contains(t, h.on(c.runs), "dev")
			for _, cluster := range h.last.Status.Clusters {
				assert.Contains(t, h.on("v1")+h.on("v2"), cluster.Name)
			}
			assert.NotEqual(t, "True Ready", h.ready())

			h.given = nil
			h.endure(5 * time.Minute)
			assert.NotContains(t, h.given, "dev="+c.runs, "it is made only once")

			bans = false
			h.endure(5 * time.Minute)
			assert.NotContains(t, h.on(c.runs), "dev", "it follows once the server allows that")
		})
	}
}
