//go:build e2e

package e2e

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/examples/operator/api/v1alpha1"
	"github.com/reconcilekit/reconcilekit/pool"
)

func TestSamples(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t)
	for _, site := range []string{"lab", "shop"} {
		addNode(t, site, map[string]string{"example.reconcilekit.io/site": site})
	}
	startOperator(t, ns)
	for _, sample := range []string{"database.yaml", "pooledapp.yaml"} {
		_, err := createManifests("../config/samples/"+sample, ns)
		require.NoError(t, err)
	}
	awaitReady(t, &v1alpha1.Database{ObjectMeta: metav1.ObjectMeta{Namespace: ns, Name: "cache"}}, &v1alpha1.PooledApp{ObjectMeta: metav1.ObjectMeta{Namespace: ns, Name: "web"}})
	assert.Len(t, listPods(t, ns), 6)
	eventually(t, func(c *assert.CollectT) {
		var events eventsv1.EventList
		require.NoError(c, admin.List(t.Context(), &events, client.InNamespace(ns)))
		var kinds []string
		for _, event := range events.Items {
			kinds = append(kinds, event.Regarding.Kind)
		}
		assert.Subset(c, kinds, []string{"Database", "PooledApp"})
	})
}

// It is not parallel: definitions are cluster-wide, and no other test may have its rights.
func TestSampleDefinition(t *testing.T) {
	useCRDs(t, ourCRDs(t, "kro.run"))
	ns := newNamespace(t)
	for _, file := range []string{"role.yaml", "binding.yaml"} {
		created, err := createManifests("../config/rbac/rgd/"+file, "")
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, admin.Delete(context.Background(), created[0])) })
	}
	startOperatorWith(t, adminConfig, "-controllers=rgd")
	created, err := createManifests("../config/samples/resourcegraphdefinition.yaml", "")
	require.NoError(t, err)
	definition := created[0]
	eventually(t, func(c *assert.CollectT) {
		require.NoError(c, admin.Get(t.Context(), client.ObjectKeyFromObject(definition), definition))
		status, err := reconcilekit.Convert[conditions.Status](definition.Object["status"])
		require.NoError(c, err)
		assert.True(c, meta.IsStatusConditionTrue(status.Conditions, conditions.Ready), "%v", status)
	})

	instance := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "kro.run/v1alpha1", "kind": "WebApp", "metadata": map[string]any{"namespace": ns, "name": "shop"}, "spec": map[string]any{"image": "web:1"},
	}}
	eventually(t, func(c *assert.CollectT) { assert.NoError(c, admin.Create(t.Context(), instance)) })
	awaitPods(t, ns, " web:1")

	require.NoError(t, errors.Join(admin.Delete(t.Context(), instance), admin.Delete(t.Context(), definition)))
	eventually(t, func(c *assert.CollectT) {
		assert.True(c, apierrors.IsNotFound(admin.Get(t.Context(), client.ObjectKeyFromObject(definition), definition)))
	})
}

// Deleting with --cascade=orphan and creating again is how people move an owner.
func TestSuccessorsOfOrphans(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t)
	startOperator(t, ns)
	create := func() (db, app client.Object) {
		db, app = newDatabase(ns, 1), newPooledApp(ns, pool.DeploymentTemplateType, "a")
		require.NoError(t, errors.Join(admin.Create(t.Context(), db), admin.Create(t.Context(), app)))
		return db, app
	}
	db, app := create()
	awaitReady(t, db, app)
	pods, claims := podUIDs(t, ns), claimUIDs(t, ns)
	for _, owner := range []client.Object{db, app} {
		require.NoError(t, admin.Delete(t.Context(), owner, client.PropagationPolicy(metav1.DeletePropagationOrphan)))
		eventually(t, func(c *assert.CollectT) {
			assert.True(c, apierrors.IsNotFound(admin.Get(t.Context(), client.ObjectKeyFromObject(owner), owner)))
		})
	}

	t.Log("everything is adopted, and no pod restarts")
	db, app = create()
	awaitReady(t, db, app)
	eventually(t, func(c *assert.CollectT) {
		for name, obj := range map[string]client.Object{"db-0": &corev1.Pod{}, "db-headless": &corev1.Service{}} {
			require.NoError(c, admin.Get(t.Context(), client.ObjectKey{Namespace: ns, Name: name}, obj))
			assert.True(c, metav1.IsControlledBy(obj, db), name)
		}
	})
	assert.Equal(t, pods, podUIDs(t, ns))
	assert.Equal(t, claims, claimUIDs(t, ns))

	require.NoError(t, errors.Join(admin.Delete(t.Context(), db), admin.Delete(t.Context(), app)))
	awaitNoChildren(t, ns)
}
