package placement_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilekit/reconcilekit/placement"
)

func TestOnlyClustersThatHaveReallyLeftLoseTheirObjects(t *testing.T) {
	h := servingHub(t, staged)
	h.decide(2, "prod", "p1", "p2")
	h.run(50 * time.Second)
	assert.Equal(t, everywhere, h.on("v1"))
	assert.Equal(t, "Unknown DecisionsSettling", h.ready())
	assert.Equal(t, 10*time.Second, h.last.RequeueAfter)

	h.decide(3, "prod", "p3")
	h.run(50 * time.Second)
	assert.Equal(t, everywhere, h.on("v1"), "the scheduler is still at work")
	h.run(10 * time.Second)
	assert.Equal(t, "dev stage p1 p2 p3", h.on("v1"))
	assert.Equal(t, "True Ready", h.ready())
	assert.Empty(t, h.given, "the cluster that moved was left alone")
}

func TestDecisionsThatSayNothingRemoveNothing(t *testing.T) {
	for want, spoil := range map[string]func(h *hub, all []unstructured.Unstructured){
		"Unknown NoDecisions": func(h *hub, all []unstructured.Unstructured) {
			for i := range all {
				require.NoError(t, h.Delete(t.Context(), &all[i]))
			}
		},
		"Unknown DecisionsSettling": func(h *hub, all []unstructured.Unstructured) {
			delete(all[2].Object, "status")
			require.NoError(t, h.UpdateStatus(t.Context(), &all[2]))
		},
	} {
		h := servingHub(t, staged)
		spoil(h, h.list(placement.GroupVersion.String(), "PlacementDecision"))
		h.run(0)
		writes := len(h.Writes())
		h.run(30 * time.Minute)
		assert.Len(t, h.Writes(), writes, want)
		assert.Equal(t, want, h.ready())

		h.decide(0, "dev", "dev")
		h.decide(1, "staging", "stage")
		h.decide(2, "prod", "p1")
		h.run(50 * time.Second)
		assert.Equal(t, everywhere, h.on("v1"), "%s: the hold begins only now", want)
		h.settle()
		assert.NotContains(t, h.on("v1"), "p2", want)
	}
}

func TestProductionUnderTheCanarysLabelIsNotUpdated(t *testing.T) {
	h := servingHub(t, `"type": "ProgressivePerGroup", "progressivePerGroup": {"minSuccessTime": "10m"}`)
	h.decide(0, "dev", "p1", "p2", "p3", "p4")
	h.decide(2, "prod")
	h.image = "v2"
	h.run(30 * time.Second)
	assert.Empty(t, h.on("v2"))
	h.decide(0, "dev", "dev")
	h.decide(2, "prod", "p1", "p2", "p3", "p4")
	h.run(5 * time.Minute)
	assert.Equal(t, "dev", h.on("v2"))
}

func multicluster(name string, labels map[string]string, refs ...map[string]any) *unstructured.Unstructured {
	decisions := []any{}
	for _, ref := range refs {
		decisions = append(decisions, map[string]any{"clusterProfileRef": ref})
	}
	d := object("multicluster.x-k8s.io/v1alpha1", "PlacementDecision", web.Namespace, name, map[string]any{"decisions": decisions})
	prefixed := map[string]string{}
	for key, value := range labels {
		prefixed["multicluster.x-k8s.io/"+key] = value
	}
	d.SetLabels(prefixed)
	return d
}

func TestSIGMulticlustersDecisions(t *testing.T) {
	type all = []*unstructured.Unstructured
	type labels = map[string]string
	a, b := map[string]any{"name": "a"}, map[string]any{"name": "b", "namespace": "inventory"}
	unwritten := multicluster("x", labels{"placement-key": "web"})
	delete(unwritten.Object, "decisions")
	for _, c := range []struct {
		reason       string
		decisions    all
		given, fault string
	}{
		{"slices are stages", all{
			multicluster("x", labels{"placement-key": "web", "decision-key": "web-1", "decision-index": "1"}, a),
			multicluster("y", labels{"placement-key": "web", "decision-key": "web-1", "decision-index": "0"}, b),
			multicluster("z", labels{"placement-key": "other"}, map[string]any{"name": "c"}),
		}, "b=v1 a=v1", ""},
		{"the decision's key alone", all{multicluster("x", labels{"decision-key": "web"}, a)}, "a=v1", ""},
		{"but not another placement's", all{multicluster("x", labels{"decision-key": "web", "placement-key": "other"}, a)}, "", "no PlacementDecision"},
		{"an empty list is a choice", all{multicluster("x", labels{"placement-key": "web"})}, "", ""},
		{"a missing one is not", all{unwritten}, "", "no PlacementDecision"},
		{"an entry with no name", all{multicluster("x", labels{"placement-key": "web"}, a, map[string]any{})}, "", "decisions[1] has no clusterProfileRef.name"},
		{"one name twice", all{multicluster("x", labels{"placement-key": "web"}, b, map[string]any{"name": "b"})}, "", "cannot be told apart"},
	} {
		t.Run(c.reason, func(t *testing.T) {
			h := newHub(t, `"type": "ProgressivePerGroup"`)
			for _, d := range c.decisions {
				require.NoError(t, h.Create(t.Context(), d))
			}
			tracker, err := placement.NewTracker(web, placement.MulticlusterGetter(h).WithContext(t.Context()), placement.Options{})
			require.NoError(t, err)
			if err := tracker.Refresh(); c.fault != "" {
				require.ErrorContains(t, err, c.fault)
				return
			}
			h.opts.Getter = placement.MulticlusterGetter
			h.settle()
			assert.Equal(t, c.given, joined(h.given))
			assert.Equal(t, "True Ready", h.ready())
			assert.Len(t, tracker.ExistingClusterGroupsBesides().GetClusters(), len(h.given))
		})
	}
}
