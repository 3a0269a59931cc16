//go:build e2e

package e2e

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func TestOperatorRefusesBadFlags(t *testing.T) {
	t.Parallel()
	for want, args := range map[string][]string{
		`-controllers: "pools" is none of ["database" "pooledapp" "rgd"]`: {"-controllers=database,pools"},
		"-namespace: rgd serves the whole cluster":                        {"-controllers=database,rgd", "-namespace=shop"},
		`-lease: "mine" is not namespace/name`:                            {"-lease=mine"},
	} {
		operator := startOperatorWith(t, adminConfig, args...)
		eventually(t, func(c *assert.CollectT) { assert.Contains(c, operator.output(), want) })
		<-operator.exited
		assert.Equal(t, 1, operator.cmd.ProcessState.ExitCode())
	}
}

func TestOnlyTheLeaderWrites(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t)
	args := []string{"-namespace=" + ns, "-lease=default/" + ns}
	leader := startOperatorWith(t, adminConfig, args...)
	eventually(t, func(c *assert.CollectT) {
		assert.NoError(c, admin.Get(t.Context(), client.ObjectKey{Namespace: "default", Name: ns}, &coordinationv1.Lease{}))
	})
	config, calls := countCalls(adminConfig)
	startOperatorWith(t, config, args...)
	db := newDatabase(ns, 1)
	require.NoError(t, admin.Create(t.Context(), db))
	awaitReady(t, db)
	eventually(t, func(c *assert.CollectT) {
		reads, writes := calls.take()
		assert.Empty(t, writes)
		assert.Contains(c, reads, "GET /apis/coordination.k8s.io/v1/namespaces/default/leases/"+ns)
	})

	require.NoError(t, leader.cmd.Process.Signal(os.Interrupt))
	<-leader.exited
	assert.True(t, leader.cmd.ProcessState.Success(), leader.output())
	edit(t, db, func() { db.Spec.Replicas = new(int32(2)) })
	awaitReady(t, db)
}
