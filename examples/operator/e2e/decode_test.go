//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/examples/operator/api/v1alpha1"
	"github.com/reconcilekit/reconcilekit/pool"
)

func TestAnOwnerThatDoesNotDecodeStallsAlone(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t)
	operator := startOperator(t, ns)
	db, app := newDatabase(ns, 1), newPooledApp(ns, pool.DeploymentTemplateType, "a")
	app.Name = db.Name
	require.NoError(t, errors.Join(admin.Create(t.Context(), db), admin.Create(t.Context(), app)))
	awaitReady(t, db, app)
	pods := podUIDs(t, ns)
	operator.kill()

	fields := map[string]string{"Database": "minReadySeconds", "PooledApp": "revisionHistoryLimit"}
	stored := func(kind string) *unstructured.Unstructured {
		return &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": v1alpha1.GroupVersion.String(), "kind": kind, "metadata": map[string]any{"namespace": ns, "name": db.Name},
		}}
	}
	set := func(value string) {
		for kind, name := range fields {
			patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{%q:%s}}`, name, value))
			require.NoError(t, admin.Patch(t.Context(), stored(kind), patch))
		}
	}
	set("99999999999")
	startOperator(t, ns)
	for kind, name := range fields {
		eventually(t, func(c *assert.CollectT) {
			owner := stored(kind)
			require.NoError(c, admin.Get(t.Context(), client.ObjectKeyFromObject(owner), owner))
			assert.Equal(c, status.FailedStatus, kstatusOf(c, owner))
			assert.Contains(c, fmt.Sprint(owner.Object["status"]), "spec."+name)
			assert.Contains(c, owner.Object["status"], "readyReplicas", "the rest of the status stays")
		})
	}
	assert.Equal(t, pods, podUIDs(t, ns))

	otherDB, otherApp := newDatabase(ns, 1), newPooledApp(ns, pool.DeploymentTemplateType, "b")
	otherDB.Name = "other"
	require.NoError(t, errors.Join(admin.Create(t.Context(), otherDB), admin.Create(t.Context(), otherApp)))
	awaitReady(t, otherDB, otherApp)
	set("null")
	awaitReady(t, db, app)
}
