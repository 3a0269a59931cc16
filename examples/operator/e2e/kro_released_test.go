//go:build e2e

package e2e

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// restore creates the objects of a file with their statuses, and returns them by "Kind/name".
// A UID cannot be chosen, so each is replaced by its object's new one.
func restore(t *testing.T, file string) map[string]*unstructured.Unstructured {
	text, err := os.ReadFile(file)
	require.NoError(t, err)
	restored := map[string]*unstructured.Unstructured{}
	var uids []string
	for line := range bytes.Lines(text) {
		obj := &unstructured.Unstructured{}
		require.NoError(t, obj.UnmarshalJSON([]byte(strings.NewReplacer(uids...).Replace(string(line)))))
		uid, status := obj.GetUID(), obj.Object["status"]
		obj.SetUID("")
		obj.SetResourceVersion("")
		if createSoon(t, obj); status != nil && strings.Contains(obj.GetAPIVersion(), "kro.run") {
			obj.Object["status"] = status
			require.NoError(t, admin.Status().Update(t.Context(), obj))
		}
		uids, restored[obj.GetKind()+"/"+obj.GetName()] = append(uids, string(uid), string(obj.GetUID())), obj
	}
	return restored
}

// The file holds what the first release's operator left in a cluster.
func TestKroServesWhatTheReleaseLeft(t *testing.T) {
	needKro(t)
	stored := restore(t, "testdata/stored/definitions-1.jsonl")
	webapp, gateway := stored["ResourceGraphDefinition/webapp"], stored["ResourceGraphDefinition/gateway"]
	shop, edge := stored["WebApp/shop"], stored["Gateway/edge"]
	awaitPods(t, "released", " web:1", " web:1")
	pods := podUIDs(t, "released")

	// While no operator runs, a resource leaves a graph. Only the old inventory tells of its object.
	require.NoError(t, admin.Patch(t.Context(), gateway, client.RawPatch(types.JSONPatchType, []byte(`[{"op":"remove","path":"/spec/resources/2"}]`))))
	config, calls := countCalls(adminConfig)
	startRestricted(t, config)
	awaitState(t, gateway, "Active", "")
	awaitAbsent(t, stored["ConfigMap/edge-notes"])
	for _, instance := range []*unstructured.Unstructured{shop, edge} {
		awaitState(t, instance, "ACTIVE", "")
		assert.NotContains(t, instance.Object["status"], "appliedResources")
		text, err := instance.MarshalJSON()
		require.NoError(t, err)
		assert.NotContains(t, string(text), "ResourcesApplied")
	}
	awaitState(t, webapp, "Active", "")
	assert.Equal(t, int64(1), valueAt(webapp, "status.lastIssuedRevision"))
	assert.Equal(t, int64(2), valueAt(shop, "status.available"))
	assert.Equal(t, int64(80), valueAt(edge, "status.first.port"))

	var kept []*unstructured.Unstructured
	for name, owner := range map[string]*unstructured.Unstructured{"ConfigMap/shop-settings": shop, "Deployment/shop": shop, "Service/edge": edge, "ConfigMap/edge-routes": edge} {
		before, now := stored[name], stored[name].DeepCopy()
		require.True(t, exists(t, now), name)
		assert.Equal(t, before.GetUID(), now.GetUID(), name)
		assert.Equal(t, []any{before.Object["spec"], before.Object["data"]}, []any{now.Object["spec"], now.Object["data"]}, name)
		assert.True(t, metav1.IsControlledBy(now, owner), name)
		kept = append(kept, now)
	}
	assert.Equal(t, pods, podUIDs(t, "released"))
	_, writes := calls.take()
	for _, write := range writes {
		assert.NotRegexp(t, `^POST .*/released/(configmaps|services|deployments)`, write)
	}

	deleteAndAwait(t, shop, edge)
	for _, obj := range kept {
		assert.False(t, exists(t, obj), obj.GetName())
	}
	deleteAndAwait(t, webapp, gateway, stored["CustomResourceDefinition/webapps.kro.run"], stored["CustomResourceDefinition/gateways.kro.run"])
}
