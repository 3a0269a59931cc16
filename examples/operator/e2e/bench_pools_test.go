//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/adapter"
	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

// copying counts the objects that lists return.
type copying struct {
	reconcilekit.Client
	objects int
}

func (c *copying) List(ctx context.Context, namespace string, selector labels.Selector, into runtime.Object) error {
	err := c.Client.List(ctx, namespace, selector, into)
	c.objects += meta.LenList(into)
	return err
}

// copiedBySettledPools is for a set of three pools, in a namespace with 9,999 others.
func copiedBySettledPools(b *testing.B) int {
	cluster := reconciletest.NewCluster()
	var set *adapter.YurtAppSet
	for i := range 10_000 {
		set = &adapter.YurtAppSet{Spec: newPooledApp("shop", pool.DeploymentTemplateType, "a", "b", "c").Spec}
		set.APIVersion, set.Kind = "apps.openyurt.io/v1alpha1", "YurtAppSet"
		set.Namespace, set.Name, set.UID = "shop", fmt.Sprint("app-", i), types.UID(fmt.Sprint(i))
		result, err := adapter.Plan(set, adapter.Observed{Now: time.Now()}, adapter.Options{})
		require.NoError(b, err)
		_, err = result.Apply(b.Context(), cluster, reconcilekit.ApplyOptions{})
		require.NoError(b, err)
	}
	_, err := adapter.Sync(b.Context(), cluster, set, adapter.Options{})
	require.NoError(b, err)
	counted := &copying{Client: cluster}
	result, err := adapter.Sync(b.Context(), counted, set, adapter.Options{})
	require.NoError(b, err)
	require.Empty(b, result.Steps)
	require.LessOrEqual(b, counted.objects, 4, "three workloads and a revision")
	return counted.objects
}
