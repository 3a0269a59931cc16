package poolsync_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/poolsync"
	"github.com/reconcilekit/reconcilekit/pool"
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
			require.NoError(t, sync(c, both, opts))
			assert.Equal(t, 1, reads, "a cache may hide a workload, so making one can do harm")
			require.NoError(t, sync(c, both, opts))
			assert.Equal(t, 1, reads, "a pass that can do no harm reads only the cache")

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

func TestAPoolMissingFromACacheKeepsItsShare(t *testing.T) {
	both := []workload.NodePool{{ObjectMeta: metav1.ObjectMeta{Name: "lyon"}}, {ObjectMeta: metav1.ObjectMeta{Name: "oslo"}}}
	for name, test := range map[string]struct {
		live []workload.NodePool
		want []int32
	}{
		"it exists":  {both, []int32{2, 2}},
		"it is gone": {both[:1], []int32{4, 2}},
	} {
		t.Run(name, func(t *testing.T) {
			set := newSet(poolsync.Deployment)
			daemon := &workload.YurtAppDaemon{TypeMeta: set.TypeMeta, ObjectMeta: set.ObjectMeta, Spec: workload.YurtAppDaemonSpec{
				Selector: set.Spec.Selector, NodePoolSelector: &metav1.LabelSelector{}, WorkloadTemplate: set.Spec.WorkloadTemplate, Spread: &pool.ReplicaSpread{Replicas: 4},
			}}
			c := newCluster(set)
			_, err := workload.Sync(ctx, c, daemon, both, workload.Options{})
			require.NoError(t, errors.Join(err, c.Advance(ctx, time.Minute)))

			_, err = workload.Sync(ctx, c, daemon, both[:1], workload.Options{LivePools: func(context.Context) ([]workload.NodePool, error) { return test.live, nil }})
			require.NoError(t, err)
			var counts []int32
			for _, obj := range list(t, c, poolsync.Deployment) {
				counts = append(counts, **poolsync.Deployment.Parts(obj).Replicas)
			}
			assert.Equal(t, test.want, counts)
		})
	}
}
