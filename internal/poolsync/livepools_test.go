package poolsync_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/poolsync"
	"github.com/reconcilekit/reconcilekit/workload"
	"github.com/reconcilekit/reconcilekit/workload/v1beta1"
)

func TestAPoolMissingFromACacheKeepsItsWorkload(t *testing.T) {
	set := newSet(poolsync.Deployment)
	every, template := &metav1.LabelSelector{}, set.Spec.WorkloadTemplate
	daemon := &workload.YurtAppDaemon{TypeMeta: set.TypeMeta, ObjectMeta: set.ObjectMeta,
		Spec: workload.YurtAppDaemonSpec{Selector: set.Spec.Selector, NodePoolSelector: every, WorkloadTemplate: template}}
	tweaked := &v1beta1.YurtAppSet{TypeMeta: set.TypeMeta, ObjectMeta: set.ObjectMeta,
		Spec: v1beta1.YurtAppSetSpec{NodePoolSelector: every, Workload: v1beta1.Workload{WorkloadTemplate: template}}}
	both := []workload.NodePool{{ObjectMeta: metav1.ObjectMeta{Name: "lyon"}}, {ObjectMeta: metav1.ObjectMeta{Name: "oslo"}}}

	for name, sync := range map[string]func(reconcilekit.Client, []workload.NodePool, workload.Options) error{
		"workload": func(c reconcilekit.Client, pools []workload.NodePool, opts workload.Options) error {
			_, err := workload.Sync(ctx, c, daemon, pools, opts)
			return err
		},
		"v1beta1": func(c reconcilekit.Client, pools []workload.NodePool, opts workload.Options) error {
			_, err := v1beta1.Sync(ctx, c, tweaked, pools, opts)
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(set)
			live, reads := both, 0
			var failure error
			opts := workload.Options{LivePools: func(context.Context) ([]workload.NodePool, error) {
				reads++
				return live, failure
			}}
			require.NoError(t, errors.Join(sync(c, both, opts), sync(c, both, opts)))
			assert.Zero(t, reads, "a pass that can do no harm reads only the cache")

			require.NoError(t, sync(c, both[:1], opts))
			assert.Len(t, list(t, c, poolsync.Deployment), 2)

			live, failure = nil, errors.New("unreachable")
			require.ErrorIs(t, sync(c, both[:1], opts), failure)
			assert.Len(t, list(t, c, poolsync.Deployment), 2)

			live, failure = both[:1], nil
			require.NoError(t, sync(c, both[:1], opts))
			assert.Len(t, list(t, c, poolsync.Deployment), 1)
		})
	}
}
