package children_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

// explore tries every fault at every call, and with -short only a sample.
func explore(t *testing.T, s reconciletest.Scenario) (report reconciletest.Report) {
	t.Helper()
	var err error
	if testing.Short() {
		report, err = s.Soak(t.Context(), 1, 10)
	} else {
		report, err = s.Explore(t.Context())
	}
	require.NoError(t, err)
	return report
}

func TestEveryFaultAtEveryCall(t *testing.T) {
	shop := func() *unstructured.Unstructured { return custom("Shop", "prod", "shop", `{"stage":0}`) }
	pod := &corev1.Pod{ObjectMeta: named("p"), Spec: corev1.PodSpec{NodeSelector: map[string]string{"pool": "ours"}, Containers: []corev1.Container{{Name: "c", Image: "i"}}}}
	stages := [][]children.Child{
		of(configMap("a", "k", "1"), claim("data", "1Gi"), secret("s", "x"), pod),
		{{Object: configMap("a", "l", "2")}, after(clusterRole("r"), configMap("a"))},
	}
	report := explore(t, reconciletest.Scenario{
		Setup: func() *reconciletest.Cluster {
			c := reconciletest.NewCluster(shop())
			c.AddWebhook(mirror)
			c.AddWebhook(func(obj, old object) error {
				if pod, ok := obj.(*corev1.Pod); ok && old == nil {
					pod.Spec.NodeSelector["pool"] = "rewritten, and immutable from now on"
				}
				return nil
			})
			return c
		},
		Start: func(env reconciletest.Env) reconciletest.ReconcileFunc {
			return func(ctx context.Context) (time.Duration, error) {
				owner := shop()
				if err := env.Client.Get(ctx, child.KeyOf(owner), owner); err != nil {
					return 0, child.IgnoreNotFound(err)
				}
				stage, _, _ := unstructured.NestedInt64(owner.Object, "spec", "stage")
				result, err := children.Sync(ctx, env.Client, owner, stages[stage], children.Options{Clock: env.Clock})
				return result.RequeueAfter, err
			}
		},
		Steps: []reconciletest.Action{
			{Name: "change", Do: func(ctx context.Context, c *reconciletest.Cluster) error {
				return c.Patch(ctx, shop(), types.MergePatchType, []byte(`{"spec":{"stage":1}}`))
			}},
			{Name: "delete", Do: func(ctx context.Context, c *reconciletest.Cluster) error { return c.Delete(ctx, shop()) }},
		},
		Check: func(ctx context.Context, c *reconciletest.Cluster) error {
			for _, gone := range []object{shop(), configMap("a"), secret("s", ""), clusterRole("r")} {
				if err := c.Get(ctx, child.KeyOf(gone), gone); !apierrors.IsNotFound(err) {
					return fmt.Errorf("%s is left: %w", gone.GetName(), err)
				}
			}
			return c.Get(ctx, child.KeyOf(claim("data", "1Gi")), &corev1.PersistentVolumeClaim{})
		},
	})
	if !testing.Short() {
		require.Greater(t, report.Histories, 100)
	}
}
