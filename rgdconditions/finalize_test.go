package rgdconditions_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilekit/reconcilekit/reconciletest"
	"github.com/reconcilekit/reconcilekit/rgdconditions"
)

// addInstance creates an App that, once deleted, goes only if its kind is served.
// It returns the function that deletes it.
func (r *rig) addInstance() (remove func()) {
	app := &unstructured.Unstructured{Object: fromYAML(`{apiVersion: kro.run/v1, kind: App, metadata: {namespace: shop, name: a, finalizers: [kro.run/finalizer]}}`)}
	require.NoError(r.t, r.cluster.Create(r.t.Context(), app))
	app.SetResourceVersion("")
	return func() {
		require.NoError(r.t, r.cluster.Delete(r.t.Context(), app))
		require.NoError(r.t, r.settle())
		require.NotZero(r.t, r.instances.serving(), "nothing would remove the finalizer")
		require.NoError(r.t, mergePatch(r.t.Context(), r.cluster, app, `{metadata: {finalizers: null}}`))
	}
}

func TestADeletedDefinitionServesItsKindUntilTheInstancesAreGone(t *testing.T) {
	for _, policy := range []metav1.DeletionPropagation{metav1.DeletePropagationBackground, metav1.DeletePropagationForeground, metav1.DeletePropagationOrphan} {
		for _, deleteCRD := range []bool{false, true} {
			t.Run(fmt.Sprint(policy, ", AllowCRDDeletion=", deleteCRD), func(t *testing.T) {
				r := servingRig(t, config{AllowCRDDeletion: deleteCRD})
				require.NoError(t, r.edit(addColour))
				removeInstance := r.addInstance()
				require.NoError(t, r.cluster.DeleteWith(t.Context(), ref(rgdKind, "app"), policy))
				for range 2 {
					r.onlyServes(2)
					require.NoError(t, r.settle())
					assert.EqualValues(t, 2, r.instances.serving())
					assert.Regexp(t, "^Unknown/WaitingForInstances: .*apps.kro.run", r.condition("Ready"))
					assert.Equal(t, deleteCRD, r.get(crdKind, appsCRD).GetDeletionTimestamp() != nil)
					r.restart()
				}
				require.NoError(t, r.settle())
				r.onlyServes() // polling requeues no instance
				result, err := r.pass(t.Context(), "app")
				require.NoError(t, err)
				assert.Positive(t, result.RequeueAfter)

				removeInstance()
				require.NoError(t, r.settle())
				assert.Empty(t, r.names(rgdKind))
				assert.Empty(t, r.instances.registered)
				assert.Equal(t, deleteCRD, len(r.names(crdKind)) == 0)
			})
		}
	}
}

func TestADeletedDefinitionWithABadSpecStillServes(t *testing.T) {
	for _, bad := range []string{removeSize, withNodes("cycle"), `{spec: {schema: null}}`} {
		r := servingRig(t, config{})
		r.addInstance()
		require.Error(t, r.edit(bad))
		r.delete(rgdKind, "app")
		r.restart()
		r.onlyServes(1)
		require.NoError(t, r.settle())
		assert.EqualValues(t, 1, r.instances.serving(), bad)
	}
}

func TestInstancesThatNothingCanServeAreReported(t *testing.T) {
	r := servingRig(t, config{})
	r.addInstance()
	require.Error(t, r.edit(removeSize))
	require.NoError(t, r.cluster.DeleteWith(t.Context(), ref(rgdKind, "app"), metav1.DeletePropagationForeground))
	require.NoError(t, r.cluster.Advance(t.Context(), 0))
	r.restart()
	require.NoError(t, r.settle())
	assert.Zero(t, r.instances.serving())
	assert.Regexp(t, "^False/.*restore the spec", r.condition("ControllerReady"))

	require.NoError(t, r.edit(restoreSize))
	assert.NotZero(t, r.instances.serving())
	assert.Contains(t, r.condition("ControllerReady"), "True/")
}

func TestInstancesThatCannotBeListedKeepTheFinalizer(t *testing.T) {
	r := servingRig(t, config{AllowCRDDeletion: true})
	r.failing(reconciletest.List, "App", errDown)
	r.delete(rgdKind, "app")
	assert.ErrorIs(t, r.settle(), errDown)
	assert.Equal(t, []string{"app"}, r.names(rgdKind))
	assert.EqualValues(t, 1, r.instances.serving())
}

func TestADefinitionDoesNotWaitForAnothersInstances(t *testing.T) {
	r := servingRig(t, config{})
	r.addInstance()
	require.NoError(t, r.cluster.Create(t.Context(), definition("rival")))
	require.Error(t, r.settle())
	r.delete(rgdKind, "rival")
	require.NoError(t, r.settle())
	assert.Equal(t, []string{"app"}, r.names(rgdKind))
}

func TestADefinitionGoesAfterTheKindGraphRevisionHas(t *testing.T) {
	r := servingRig(t, config{})
	r.failing(reconciletest.List, revisionKind, &meta.NoKindMatchError{})
	r.delete(rgdKind, "app")
	_, err := r.pass(t.Context(), "app")
	require.NoError(t, err)
	assert.Empty(t, r.names(rgdKind))
}

func TestADeletedCRDIsServedUntilItsInstancesAreGone(t *testing.T) {
	for name, tc := range map[string]struct{ crd, edit string }{
		"as it was":       {`{}`, `{}`},
		"edited since":    {`{}`, addColour},
		"that kro made":   {`{metadata: {annotations: null}}`, `{}`},
		"made and edited": {`{metadata: {annotations: null}}`, addColour},
	} {
		t.Run(name, func(t *testing.T) {
			r := servingRig(t, config{})
			removeInstance := r.addInstance()
			r.patch(crdKind, appsCRD, tc.crd)
			r.delete(crdKind, appsCRD)
			r.restart()
			require.NoError(t, r.edit(tc.edit))
			assert.EqualValues(t, 1, r.instances.serving())
			assert.Regexp(t, "^Unknown/.*is being deleted", r.condition("Ready"))
			removeInstance()
			require.NoError(t, r.settle())
			assert.Equal(t, "True/Ready: ", r.condition("Ready"))
		})
	}
}

func TestAFormerKindIsServedUntilItsInstancesAreGone(t *testing.T) {
	r := servingRig(t, config{MaxGraphRevisions: 1})
	removeInstance := r.addInstance()
	require.NoError(t, r.edit(`{spec: {schema: {kind: Site}}}`))
	require.NoError(t, r.edit(addColour))
	assert.EqualValues(t, 1, r.instances.serving())

	r.restart() // and the newest is compiled first
	_, err := r.compiler.Reconcile(t.Context(), "app-r00003")
	require.NoError(t, err)
	result, err := r.pass(t.Context(), "app")
	require.NoError(t, err)
	assert.Positive(t, result.RequeueAfter)
	require.NoError(t, r.settle())
	assert.Equal(t, []string{"app-r00001", "app-r00003"}, r.names(revisionKind))
	assert.EqualValues(t, 1, r.instances.serving())
	assert.EqualValues(t, 3, r.instances.registered["sites.v1.kro.run"].Serving.Revision)
	assert.Equal(t, "True/Ready: ", r.condition("Ready"))

	removeInstance()
	require.NoError(t, r.settle())
	assert.Zero(t, r.instances.serving())
	assert.Equal(t, []string{"app-r00003"}, r.names(revisionKind))
}

func TestKrosFinalizersOutliveNoDefinition(t *testing.T) {
	r := servingRig(t, config{})
	r.patch(revisionKind, "app-r00001", `{metadata: {finalizers: [`+rgdconditions.Finalizer+`]}}`)
	r.delete(rgdKind, "app")
	require.NoError(t, r.settle())
	assert.Empty(t, r.names(revisionKind))
}
