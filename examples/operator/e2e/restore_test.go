//go:build e2e

package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/adapter"
	"github.com/reconcilekit/reconcilekit/instanceset"
	"github.com/reconcilekit/reconcilekit/pool"
)

func TestARevisionThatIsRestoredWithSpaces(t *testing.T) {
	t.Parallel()
	ctx, ns := t.Context(), newNamespace(t)
	owner := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: ns, Name: "owner"}}
	require.NoError(t, admin.Create(ctx, owner))
	set := &instanceset.InstanceSet{ObjectMeta: metav1.ObjectMeta{Name: "db"},
		Spec: instanceset.InstanceSetSpec{Replicas: ptr.To[int32](2), Template: podTemplate("db", "db:1")}}
	sync := func(ctx context.Context, c reconcilekit.Client) ([]metav1.Condition, error) {
		result, err := instanceset.Sync(ctx, c, set, instanceset.Options{Owner: owner, Scheme: newScheme()})
		set.Status = result.Status
		return result.Status.Conditions, err
	}
	onlyRevision := func() *appsv1.ControllerRevision {
		var list appsv1.ControllerRevisionList
		require.NoError(t, admin.List(ctx, &list, client.InNamespace(ns)))
		require.Len(t, list.Items, 1)
		return &list.Items[0]
	}
	converge(t, sync)
	before, restored := podsAndPVCs(t, ns), onlyRevision()
	restoreWithSpaces(t, restored)

	converge(t, sync)
	require.Equal(t, restored.Name+"-copy-1", onlyRevision().Name)
	require.True(t, metav1.IsControlledBy(onlyRevision(), owner))
	require.Equal(t, before, podsAndPVCs(t, ns))
	set.Spec.Template = podTemplate("db", "db:2")
	converge(t, sync)
}

func TestAPoolsRevisionsThatAreRestoredWithSpaces(t *testing.T) {
	t.Parallel()
	ctx, ns := t.Context(), newNamespace(t)
	owner := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: ns, Name: "owner"}}
	require.NoError(t, admin.Create(ctx, owner))
	set := &adapter.YurtAppSet{ObjectMeta: metav1.ObjectMeta{Name: "web"}, Spec: newPooledApp(ns, pool.DeploymentTemplateType, "a", "b").Spec}
	require.NoError(t, json.Unmarshal([]byte(`{"rolloutStrategy":{"type":"Progressive"}}`), &set.Spec))
	sync := func(ctx context.Context, c reconcilekit.Client) ([]metav1.Condition, error) {
		result, err := adapter.Sync(ctx, c, set, adapter.Options{Owner: owner, Scheme: newScheme()})
		set.Status = result.Status
		return result.Status.Conditions, err
	}
	converge(t, sync)
	var before, after appsv1.ControllerRevisionList
	require.NoError(t, admin.List(ctx, &before, client.InNamespace(ns)))
	require.NotEmpty(t, before.Items)
	for i := range before.Items {
		restoreWithSpaces(t, &before.Items[i])
	}

	converge(t, sync)
	require.NoError(t, admin.List(ctx, &after, client.InNamespace(ns)))
	require.Len(t, after.Items, len(before.Items))
	for i := range after.Items {
		require.Equal(t, before.Items[i].Name+"-copy-1", after.Items[i].Name)
		require.True(t, metav1.IsControlledBy(&after.Items[i], owner))
	}
	set.Spec.WorkloadTemplate = workloadTemplate(pool.DeploymentTemplateType, "web", "web:next")
	converge(t, sync)
}

func restoreWithSpaces(t *testing.T, r *appsv1.ControllerRevision) {
	require.NoError(t, admin.Delete(t.Context(), r))
	var spaced bytes.Buffer
	require.NoError(t, json.Indent(&spaced, r.Data.Raw, "", " "))
	r.UID, r.ResourceVersion, r.OwnerReferences, r.Data.Raw = "", "", nil, spaced.Bytes()
	require.NoError(t, admin.Create(t.Context(), r))
}
