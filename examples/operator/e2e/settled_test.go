//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/pool"
)

// It is not parallel: it keeps the control plane busy by itself.
func TestSettledOperatorSendsNoRequest(t *testing.T) {
	const size = 200
	ns := newNamespace(t)
	var pools []string
	for i := range size {
		pools = append(pools, fmt.Sprint("site-", i))
	}
	app, db := newPooledApp(ns, pool.DeploymentTemplateType, pools...), newDatabase(ns, size)
	app.Name, db.Spec.PodManagementPolicy = db.Name, appsv1.ParallelPodManagement
	config, calls := countCalls(adminConfig)
	passes := startCountedOperator(t, config, ns)
	require.NoError(t, errors.Join(admin.Create(t.Context(), app), admin.Create(t.Context(), db)))
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		assert.Equal(c, metav1.ConditionTrue, currentCondition(c, app, conditions.Ready).Status)
		assert.Equal(c, metav1.ConditionTrue, currentCondition(c, db, conditions.Ready).Status)
	}, 4*patience, time.Second, "thousands of writes come first")
	assert.EqualValues(t, size, app.Status.ReadyWorkloads)
	assert.EqualValues(t, size, db.Status.ReadyReplicas)
	assert.Len(t, claimUIDs(t, ns), size)
	assertSettled(t, ns, db.Name)

	// An annotation that the operator does not read wakes it. Events of the creation
	// may still be on their way to the server, hence the further tries.
	eventually(t, func(c *assert.CollectT) {
		calls.take()
		for range settledPasses {
			for controller, owner := range map[string]client.Object{"database": db, "pooledapp": app} {
				before := passes(c, controller)
				wake := fmt.Appendf(nil, `{"metadata":{"annotations":{"example.com/passes":"%d"}}}`, before)
				require.NoError(c, admin.Patch(t.Context(), owner, client.RawPatch(types.MergePatchType, wake)))
				require.EventuallyWithT(c, func(c *assert.CollectT) { assert.Greater(c, passes(c, controller), before) }, patience, pollInterval)
			}
		}
		reads, writes := calls.take()
		assert.Empty(c, reads)
		assert.Empty(c, writes)
	})
}
