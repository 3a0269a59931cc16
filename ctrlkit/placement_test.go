package ctrlkit

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/placement"
	"github.com/reconcilekit/reconcilekit/rollout"
)

type shipped = owner[struct {
	conditions.Status `json:",inline"`
	Delivery          placement.Status `json:"delivery,omitzero"`
}]

// deliveryOf gives each cluster a ConfigMap that names the image. The image "bad" fails.
func deliveryOf(s *shipped) placement.Delivery {
	return placement.Delivery{
		Placement: types.NamespacedName{Name: "web"},
		Strategy:  rollout.Strategy{Type: rollout.All, RollbackOnFailure: true},
		Template: placement.Render(s.Spec.Template.Spec.Containers[0].Image, func(_, image string) ([]children.Child, error) {
			health := map[bool]children.Health{true: children.Failed, false: children.Healthy}[image == "bad"]
			return []children.Child{{
				Object: &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "web"}, Data: map[string]string{"image": image}},
				Health: func(reconcilekit.Object) (children.Health, string) { return health, "it runs " + image },
			}}, nil
		}),
	}
}

func syncShipped(ctx context.Context, p *Pass, s *shipped) error {
	_, err := p.SyncPlacement(ctx, deliveryOf(s), &s.Status.Delivery, placement.Options{})
	return err
}

// newHub returns a rig with a Placement, and a function that gives it its clusters.
func newHub(t *testing.T) (*rig, func(clusters ...string)) {
	r, decision := newRig(t, newStore("db", 0)), &unstructured.Unstructured{}
	decision.SetGroupVersionKind(placement.GroupVersion.WithKind("PlacementDecision"))
	decision.SetNamespace("shop")
	decision.SetName("web-1")
	decision.SetLabels(map[string]string{placement.PlacementLabel: "web"})
	r.Mapper.(*meta.DefaultRESTMapper).Add(decision.GroupVersionKind(), meta.RESTScopeNamespace)
	require.NoError(t, r.Create(t.Context(), decision))
	return r, func(clusters ...string) {
		var chosen []any
		for _, name := range clusters {
			chosen = append(chosen, map[string]any{"clusterName": name})
		}
		decision.Object["status"] = map[string]any{"decisions": chosen}
		require.NoError(t, r.UpdateStatus(t.Context(), decision))
	}
}

func (r *rig) imageIn(cluster string) string {
	var delivered corev1.ConfigMap
	_ = r.Get(context.Background(), types.NamespacedName{Namespace: cluster, Name: "web"}, &delivered) // "" if there is none
	return delivered.Data["image"]
}

func TestADeliveryFollowsItsDecisionsAndRollsBack(t *testing.T) {
	r, decide := newHub(t)
	decide("oslo")
	r.manage(For(storeKind, syncShipped), manager.Options{})
	r.await("db", "True")
	assert.Equal(t, "db:1", r.imageIn("oslo"))

	r.patch("db", `{"spec":{"template":{"spec":{"containers":[{"name":"main","image":"bad"}]}}}}`)
	r.await("db", "False RolledBack")
	assert.Contains(t, r.condition("db", conditions.Stalled), "oslo")
	decide("oslo", "lima")
	r.eventually(func(c *assert.CollectT) {
		assert.Equal(c, []string{"db:1", "db:1"}, []string{r.imageIn("oslo"), r.imageIn("lima")})
	})

	r.rest()
	before := r.passes.Load()
	r.patch("db", `{"metadata":{"annotations":{"example.com/note":"x"}}}`)
	r.Take()
	r.eventually(func(c *assert.CollectT) { assert.Greater(c, r.passes.Load(), before) })
	assert.Empty(t, r.Take(), "a settled pass sends no request")

	require.NoError(t, r.Delete(t.Context(), r.stored("db")))
	r.eventually(func(c *assert.CollectT) { assert.Empty(c, r.imageIn("oslo")+r.imageIn("lima")) })
}

func TestADeliveryThatIsMisusedIsNotReady(t *testing.T) {
	for want, reconcile := range map[string]func(context.Context, *Pass, *shipped) error{
		"a delivery needs a status": func(ctx context.Context, p *Pass, s *shipped) error {
			_, err := p.SyncPlacement(ctx, deliveryOf(s), nil, placement.Options{})
			return err
		},
		"needs a status of its own": func(ctx context.Context, p *Pass, s *shipped) error {
			_ = syncShipped(ctx, p, s)
			return syncShipped(ctx, p, s)
		},
		"needs a name of its own": func(ctx context.Context, p *Pass, s *shipped) error {
			_ = syncShipped(ctx, p, s)
			_, err := p.SyncChildren(ctx, nil, children.Options{Name: placement.DefaultName})
			return err
		},
		"the operator made no Sync for": func(_ context.Context, p *Pass, _ *shipped) error {
			p.Mark("Licensed", metav1.ConditionTrue, "Paid", "")
			return nil
		},
	} {
		t.Run(want, func(t *testing.T) {
			r, decide := newHub(t)
			decide("oslo")
			r.settle(For(storeKind, syncShipped), "db")
			_, _ = r.pass(For(storeKind, reconcile), "db")
			assert.Contains(t, r.condition("db", conditions.Ready), want)
			assert.Equal(t, "db:1", r.imageIn("oslo"))
		})
	}
}

func TestADeliveryThatThePassDoesNotReachStaysOnlyIfItIsOrphaned(t *testing.T) {
	for policy, left := range map[metav1.DeletionPropagation]string{metav1.DeletePropagationOrphan: "db:1", metav1.DeletePropagationBackground: ""} {
		t.Run(string(policy), func(t *testing.T) {
			r, decide := newHub(t)
			decide("oslo")
			r.settle(For(storeKind, syncShipped), "db")
			require.NoError(t, r.DeleteWith(t.Context(), r.stored("db"), policy))
			owner := r.stored("db")
			for range 3 {
				require.NoError(t, r.Advance(t.Context(), 0))
				_, _ = r.pass(For(storeKind, func(context.Context, *Pass, *shipped) error { return nil }), "db")
			}
			assert.Equal(t, left, r.imageIn("oslo"))
			assert.True(t, apierrors.IsNotFound(r.Get(t.Context(), types.NamespacedName{Namespace: "shop", Name: "db"}, owner)))
		})
	}
}
