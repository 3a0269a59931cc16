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
	startOperator(t, ns)
	require.NoError(t, errors.Join(admin.Create(t.Context(), app), admin.Create(t.Context(), db)))
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		assert.Equal(c, metav1.ConditionTrue, currentCondition(c, app, conditions.Ready).Status)
		assert.Equal(c, metav1.ConditionTrue, currentCondition(c, db, conditions.Ready).Status)
	}, 4*patience, time.Second, "thousands of writes come first")
	assert.EqualValues(t, size, app.Status.ReadyWorkloads)
	assert.EqualValues(t, size, db.Status.ReadyReplicas)
	assert.Len(t, claimUIDs(t, ns), size)
	assertSettled(t, ns, db.Name)
}
