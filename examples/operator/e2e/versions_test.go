//go:build e2e

package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/instanceset"
	"github.com/reconcilekit/reconcilekit/pool"
)

// These tests make the edits that an older server drops or refuses.

func TestVersionsAttributesClass(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t)
	startOperator(t, ns)
	db := newDatabase(ns, 1)
	require.NoError(t, admin.Create(t.Context(), db))
	awaitReady(t, db)

	edit(t, db, func() {
		spec := &db.Spec.VolumeClaimTemplates[0].Spec
		spec.VolumeAttributesClassName, spec.Resources.Requests["storage"] = new("gold"), resource.MustParse("2Gi")
	})
	claim := &corev1.PersistentVolumeClaim{}
	eventually(t, func(c *assert.CollectT) {
		require.NoError(c, admin.Get(t.Context(), client.ObjectKey{Namespace: ns, Name: "data-db-0"}, claim))
		assert.Equal(c, "2Gi", claim.Status.Capacity.Storage().String())
	})
	if serverMinor >= 34 {
		assert.Equal(t, new("gold"), claim.Spec.VolumeAttributesClassName)
	} else {
		assert.Nil(t, claim.Spec.VolumeAttributesClassName)
		awaitCondition(t, db, instanceset.ConditionClaimsMatch, metav1.ConditionFalse, "Kubernetes 1.34")
	}
	awaitReady(t, db)
}

func TestVersionsHistoryLimit(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t)
	startOperator(t, ns)
	app := newPooledApp(ns, pool.StatefulSetTemplateType, "a")
	require.NoError(t, admin.Create(t.Context(), app))
	awaitReady(t, app)

	edit(t, app, func() {
		app.Spec.RevisionHistoryLimit, app.Spec.Topology.Pools[0].Replicas = new(int32(3)), new(int32(2))
	})
	awaitPods(t, ns, "a web:1", "a web:1")
	awaitReady(t, app)
	want := 3
	if serverMinor < 33 {
		want = 10
	}
	assert.EqualValues(t, want, *workloadOf(t, ns, pool.StatefulSetTemplateType, "a").(*appsv1.StatefulSet).Spec.RevisionHistoryLimit)
	assertSettled(t, ns, app.Name)
}

// Without the resize subresource, new resources take a new pod. Resizes themselves need the real node.
func TestVersionsWithoutResize(t *testing.T) {
	if serverMinor >= 33 {
		t.Skip("this server resizes pods")
	}
	t.Parallel()
	ns := newNamespace(t)
	startOperator(t, ns)
	db := newDatabase(ns, 1)
	db.Spec.Template.Spec.Containers[0].Resources.Limits["memory"] = resource.MustParse("64Mi")
	require.NoError(t, admin.Create(t.Context(), db))
	awaitReady(t, db)
	assertSettled(t, ns, db.Name) // though the server drops the resizePolicy for memory

	for name, amount := range map[corev1.ResourceName]string{"cpu": "200m", "memory": "128Mi"} {
		before := podUIDs(t, ns)
		edit(t, db, func() { db.Spec.Template.Spec.Containers[0].Resources.Limits[name] = resource.MustParse(amount) })
		eventually(t, func(c *assert.CollectT) {
			pods := listPods(c, ns)
			require.Len(c, pods, 1)
			assert.Equal(c, amount, new(pods[0].Spec.Containers[0].Resources.Limits[name]).String())
		})
		awaitReady(t, db)
		assert.NotEqual(t, before, podUIDs(t, ns), name)
	}
	assertSettled(t, ns, db.Name)
}
