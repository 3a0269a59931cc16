//go:build e2e

package e2e

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/reconcilekit/reconcilekit/rgdconditions/graphrevision"
)

var grantRGDRights = sync.OnceValue(func() error {
	for _, file := range []string{"role.yaml", "binding.yaml", "aggregated.yaml"} {
		if _, err := createManifests("../config/rbac/rgd/"+file, ""); err != nil {
			return err
		}
	}
	return nil
})

// startRestricted runs the operator with the rights of config/rbac, and those that are aggregated to it.
func startRestricted(t *testing.T, config *rest.Config) *process {
	t.Helper()
	binary, err := installOperator()
	require.NoError(t, err)
	require.NoError(t, grantRGDRights())
	return startBinary(t, binary, proxyAs(t, config, operatorUser, true), "-controllers=rgd")
}

func createKroFile(t *testing.T, name string) *unstructured.Unstructured {
	t.Helper()
	created, err := createManifests("testdata/kro/"+name, "")
	require.NoError(t, err)
	return created[0]
}

// A shop is an instance of testdata/kro/shop.yaml, and its objects.
type shop struct{ instance, settings, server, banner, priority *unstructured.Unstructured }

func newShop(t *testing.T, spec string) shop {
	t.Helper()
	home, elsewhere := newNamespace(t), newNamespace(t)
	instance := manifest(t, fmt.Sprintf(`{apiVersion: kro.run/v1alpha1, kind: Shop, metadata: {namespace: %s, name: s}, spec: {elsewhere: %s, %s}}`, home, elsewhere, spec))
	return shop{
		createSoon(t, instance), objectNamed("v1", "ConfigMap", elsewhere, "s-settings"), objectNamed("apps/v1", "Deployment", home, "s"),
		objectNamed("v1", "ConfigMap", home, "s-banner"), objectNamed("scheduling.k8s.io/v1", "PriorityClass", "", home+"-s-banner"),
	}
}

func (s shop) page(name string) *unstructured.Unstructured {
	return objectNamed("v1", "ConfigMap", s.instance.GetNamespace(), "s-page-"+name)
}

// TestKroInstances is one story, in which each chapter starts where the last ended.
func TestKroInstances(t *testing.T) {
	needKro(t)
	config, calls := countCalls(adminConfig)
	operator := startRestricted(t, config)
	definition := createKroFile(t, "shop.yaml")
	awaitState(t, definition, "Active", "")
	revision := objectNamed("internal.kro.run/v1alpha1", "GraphRevision", "", graphrevision.Name("shop", 1))
	eventually(t, func(c *assert.CollectT) {
		assert.Equal(c, metav1.ConditionTrue, reread(c, revision, graphrevision.GraphVerified).Status)
		assert.Equal(c, valueAt(definition, "status.topologicalOrder"), valueAt(revision, "status.topologicalOrder"))
	})

	t.Log("a missing right is named, and a labelled role grants it")
	s := newShop(t, `image: "web:bad", pages: [a, b, c]`)
	awaitState(t, s.instance, "ERROR", "list priorityclasses")
	createKroFile(t, "role.yaml")

	t.Log("readyWhen holds back what depends on the server, and nothing else")
	awaitState(t, s.instance, "IN_PROGRESS", "server: ")
	eventually(t, func(c *assert.CollectT) { assert.True(c, exists(c, s.server) && exists(c, s.priority)) })
	assert.False(t, exists(t, s.page("a")))
	assert.Equal(t, status.InProgressStatus, kstatusOf(t, s.instance))
	mergeInto(t, s.instance, `{spec: {image: "web:1"}}`)
	awaitState(t, s.instance, "ACTIVE", "")
	assert.Equal(t, status.CurrentStatus, kstatusOf(t, s.instance))
	assert.Subset(t, s.instance.Object["status"], map[string]any{"available": int64(1), "pageCount": int64(3)})
	assert.Equal(t, []string{"kro.run/finalizer"}, s.instance.GetFinalizers())
	assert.Equal(t, metav1.ConditionTrue, reread(t, s.instance, "Open").Status)
	last := s.page("c")
	require.True(t, exists(t, last))
	assert.Subset(t, last.GetLabels(), map[string]string{
		"kro.run/instance-id": string(s.instance.GetUID()), "kro.run/instance-kind": "Shop", "kro.run/node-id": "pages",
		"kro.run/collection-index": "2", "kro.run/collection-size": "3", "app.kubernetes.io/managed-by": "kro",
	})

	t.Log("a settled instance sends no request, even when it is woken")
	eventually(t, func(c *assert.CollectT) {
		calls.take()
		mergeInto(t, s.instance, fmt.Sprintf(`{metadata: {annotations: {example.com/wake: "%d"}}}`, time.Now().UnixNano()))
		time.Sleep(4 * time.Second) // longer than InstanceRequeueInterval
		reads, writes := calls.take()
		assert.Empty(c, append(reads, writes...))
	})

	t.Log("an edit to a child is undone")
	mergeInto(t, s.settings, `{data: {width: edited}}`)
	eventually(t, func(c *assert.CollectT) {
		assert.True(c, exists(c, s.settings) && valueAt(s.settings, "data.width") == "60")
	})

	t.Log("a failing expression deletes nothing")
	mergeInto(t, s.instance, `{spec: {columns: 0, pages: [c, a], banner: false}}`)
	awaitState(t, s.instance, "ERROR", "division by zero")
	assert.Equal(t, status.FailedStatus, kstatusOf(t, s.instance))
	for _, obj := range []*unstructured.Unstructured{s.settings, s.server, s.page("b"), s.banner, s.priority} {
		assert.True(t, exists(t, obj) && obj.GetDeletionTimestamp() == nil, obj.GetName())
	}

	t.Log("a shrinking forEach, and an includeWhen that has turned false, prune")
	mergeInto(t, s.instance, `{spec: {columns: 2}}`)
	awaitAbsent(t, s.page("b"), s.priority, s.banner)
	awaitState(t, s.instance, "ACTIVE", "")
	first := s.page("c")
	require.True(t, exists(t, first))
	assert.Equal(t, last.GetUID(), first.GetUID())
	assert.Equal(t, "0", first.GetLabels()["kro.run/collection-index"])

	t.Log("an empty collection is ready, and a declared condition does not count")
	mergeInto(t, s.instance, `{spec: {pages: []}}`)
	awaitAbsent(t, s.page("a"), s.page("c"))
	awaitState(t, s.instance, "ACTIVE", "")
	assert.Equal(t, int64(0), valueAt(s.instance, "status.pageCount"))
	assert.Equal(t, metav1.ConditionFalse, reread(t, s.instance, "Open").Status)

	t.Log("an edit that does not build gets kro's reason, and the last revision is served")
	mergeInto(t, definition, `{spec: {schema: {status: {available: "${server.status.nonsense}"}}}}`)
	awaitState(t, definition, "Inactive", "undefined field 'nonsense'")
	mergeInto(t, s.instance, `{spec: {pages: [a, b], banner: true}}`)
	awaitState(t, s.instance, "ACTIVE", "")

	killInMidDeletion(t, s, operator)
	externalReferences(t)
	deleteAndAwait(t, definition)
}

// killInMidDeletion stops the deletion at each link of the chain with a finalizer.
func killInMidDeletion(t *testing.T, s shop, operator *process) {
	t.Log("deletion is in reverse, and goes on after a kill")
	chain := []*unstructured.Unstructured{s.page("a"), s.server, s.settings}
	for _, obj := range chain {
		mergeInto(t, obj, `{metadata: {finalizers: [example.com/hold]}}`)
	}
	require.NoError(t, admin.Delete(t.Context(), s.instance))
	for i, obj := range chain {
		eventually(t, func(c *assert.CollectT) {
			assert.True(c, exists(c, obj) && obj.GetDeletionTimestamp() != nil, obj.GetName())
		})
		awaitState(t, s.instance, "DELETING", "")
		if i == 0 {
			operator.kill()
		}
		for _, earlier := range chain[i+1:] {
			assert.True(t, exists(t, earlier) && earlier.GetDeletionTimestamp() == nil, "%s went before %s", earlier.GetName(), obj.GetName())
		}
		mergeInto(t, obj, `{metadata: {finalizers: null}}`)
		if i == 0 {
			startRestricted(t, adminConfig)
		}
	}
	awaitAbsent(t, s.instance)
	for _, obj := range append(chain, s.page("b"), s.banner, s.priority) {
		assert.False(t, exists(t, obj), "%s outlived the instance", obj.GetName())
	}
}

func externalReferences(t *testing.T) {
	t.Log("external objects are waited for, watched and never deleted")
	definition, home := createKroFile(t, "digest.yaml"), newNamespace(t)
	configMap := func(namespace, name, rest string) *unstructured.Unstructured {
		return createSoon(t, manifest(t, fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: %s, %s}`, namespace, name, rest)))
	}
	digest := createSoon(t, manifest(t, `{apiVersion: kro.run/v1alpha1, kind: Digest, metadata: {name: daily}, spec: {home: `+home+`}}`))
	awaitState(t, digest, "IN_PROGRESS", "/title does not exist yet")
	title := configMap(home, "title", `}, data: {text: first}`)
	awaitState(t, digest, "ACTIVE", "")
	assert.Equal(t, "first", valueAt(digest, "status.title"))

	story := configMap(newNamespace(t), "rain", `labels: {story-of: `+home+`}}`)
	mergeInto(t, title, `{data: {text: second}}`)
	copied := objectNamed("v1", "ConfigMap", home, "copy-of-rain")
	eventually(t, func(c *assert.CollectT) {
		assert.True(c, exists(c, copied) && valueAt(copied, "data.text") == "second")
	})
	mergeInto(t, story, `{metadata: {labels: null}}`)
	awaitAbsent(t, copied)

	deleteAndAwait(t, digest, definition)
	assert.True(t, exists(t, title) && exists(t, story))
}
