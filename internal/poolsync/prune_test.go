package poolsync_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/adapter"
	"github.com/reconcilekit/reconcilekit/internal/poolsync"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

func TestOldTemplatesStayUntilTheNewOneIsStored(t *testing.T) {
	set := newSet(poolsync.Deployment, "lyon")
	set.Spec.RevisionHistoryLimit = ptr.To[int32](0)
	cluster, errDown := reconciletest.NewCluster(set), errors.New("the server is down")
	numbersAfterSync := func(c *reconciletest.Client, wantErr error) (numbers []int64) {
		_, err := adapter.Sync(t.Context(), c, set, adapter.Options{})
		require.ErrorIs(t, err, wantErr)
		var history appsv1.ControllerRevisionList
		require.NoError(t, cluster.List(t.Context(), namespace, nil, &history))
		for _, r := range history.Items {
			numbers = append(numbers, r.Revision)
		}
		return numbers
	}
	require.Equal(t, []int64{1}, numbersAfterSync(&cluster.Client, nil))

	set.Spec.WorkloadTemplate = templateOf(poolsync.Deployment, podTemplate("web:2"))
	failing := cluster.Intercept(func(call reconciletest.Call, do func() error) error {
		if call.Verb == reconciletest.Create {
			return errDown
		}
		return do()
	})
	require.Equal(t, []int64{1}, numbersAfterSync(failing, errDown))
	require.Equal(t, []int64{2}, numbersAfterSync(&cluster.Client, nil))
}
