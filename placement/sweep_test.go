package placement_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

func TestAClusterThatIsStuckKeepsNothingOnTheOthers(t *testing.T) {
	// Each keeps the work of p4 from being written.
	for reason, block := range map[string]func(h *hub, stuck *unstructured.Unstructured){
		"its writes are refused": func(h *hub, stuck *unstructured.Unstructured) {
			require.NoError(t, h.Delete(t.Context(), stuck))
			h.AddWebhook(func(obj, _ reconcilekit.Object) error {
				if obj.GetNamespace() == "p4" {
					return errors.New("against policy")
				}
				return nil
			})
		},
		"a stranger has the name": func(h *hub, stuck *unstructured.Unstructured) { h.put(stuck) },
		"its agent does not let go of a deleted work": func(h *hub, stuck *unstructured.Unstructured) {
			require.NoError(t, h.Patch(t.Context(), stuck, types.MergePatchType, []byte(`{"metadata":{"finalizers":["example.com/agent"]}}`)))
			require.NoError(t, h.Delete(t.Context(), stuck))
		},
	} {
		t.Run(reason, func(t *testing.T) {
			h := newHub(t, rollsBack)
			h.render = func(_, image string) ([]children.Child, error) {
				want := children.Of(work("v1"))
				if image != "v1" {
					added := work(image)
					added.SetName("added")
					want = append(want, children.Child{Object: added})
				}
				return want, nil
			}
			h.settle()
			h.image = "v2"
			h.run(5 * time.Minute)
			require.Equal(t, "dev", h.on("v2"))
			block(h, object(workVersion, "ManifestWork", "p4", "web", nil))
			h.strategy += `, "abort": true`
			_ = h.trySettle() // a refusal is an error
			assert.Empty(t, h.on("v2"), "a rollback takes away what the revision added")

			h.decide(2, "prod", "p2", "p3", "p4")
			_ = h.trySettle()
			assert.Equal(t, "dev stage p2 p3", strings.TrimSuffix(h.on("v1"), " p4"), "a cluster that has left is emptied")
		})
	}
}

func TestWhatIsReplacedStaysUntilItsReplacementIsWritten(t *testing.T) {
	h := newHub(t, `"type": "All"`)
	h.render = func(_, image string) ([]children.Child, error) {
		w := work(image)
		w.SetName("web-" + image)
		return children.Of(w), nil
	}
	h.settle()
	h.AddWebhook(func(obj, _ reconcilekit.Object) error {
		if obj.GetNamespace() == "p4" && obj.GetName() == "web-v2" {
			return errors.New("against policy")
		}
		return nil
	})
	h.image = "v2"
	require.ErrorContains(t, h.trySettle(), "against policy")
	assert.Equal(t, "p4", h.on("v1"))
}

func TestAJoinerCostsTheOtherClustersNoWrite(t *testing.T) {
	h := servingHub(t, staged)
	before := len(h.Writes())
	h.decide(0, "dev", "a", "dev")
	h.settle()
	for _, write := range h.Writes()[before:] {
		if write.Kind == "ManifestWork" && write.Changed() {
			assert.Equal(t, "a", write.Key.Namespace, write)
		}
	}
	assert.Contains(t, h.given, "a=v1")
}

func TestWithoutTheRightToSeeLostClustersNothingIsJudged(t *testing.T) {
	h := servingHub(t, rollsBack)
	h.image = "v2"
	err := h.syncOver(h.Intercept(func(call reconciletest.Call, do func() error) error {
		if call.Kind == "ManagedCluster" {
			return apierrors.NewForbidden(schema.GroupResource{Resource: "managedclusters"}, "", errors.New("no such right"))
		}
		return do()
	}))
	require.ErrorContains(t, err, "managedclusters")
	assert.Empty(t, h.given)
}
