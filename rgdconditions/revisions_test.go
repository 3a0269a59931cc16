package rgdconditions_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/reconciletest"
	"github.com/reconcilekit/reconcilekit/rgdconditions"
)

func TestPruning(t *testing.T) {
	for keep, want := range map[int]int{0: 5, 1: 1, 3: 3, -1: 7} {
		r := servingRig(t, config{MaxGraphRevisions: keep})
		for i := range 6 { // back and forth, and each a new number
			require.NoError(t, r.edit(withNodes(fmt.Sprint("n", i%2))))
		}
		names := r.names(revisionKind)
		assert.Len(t, names, want)
		assert.Equal(t, "app-r00007", names[want-1])
		_, remembered := r.registry.Get("app", 1)
		assert.Equal(t, keep < 0, remembered)
	}
}

func TestAPassPrunesAtMost500(t *testing.T) {
	r := servingRig(t, config{MaxGraphRevisions: 1})
	rev := r.get(revisionKind, "app-r00001")
	for number := int64(2); number <= 503; number++ {
		next := ref(revisionKind, fmt.Sprintf("app-r%05d", number))
		next.SetLabels(rev.GetLabels())
		next.SetOwnerReferences(rev.GetOwnerReferences())
		next.Object["spec"] = object{"revision": number, "snapshot": rev.Object["spec"].(object)["snapshot"]}
		require.NoError(t, r.cluster.Create(t.Context(), next))
		_, err := r.compiler.Reconcile(t.Context(), next.GetName())
		require.NoError(t, err)
	}
	for _, left := range []int{3, 1} {
		result, err := r.pass(t.Context(), "app")
		require.NoError(t, err)
		assert.Len(t, r.names(revisionKind), left)
		assert.Equal(t, left > 1, result.RequeueAfter > 0)
	}
}

func TestAFailedPruneIsReportedAndRetried(t *testing.T) {
	r := servingRig(t, config{MaxGraphRevisions: 1})
	r.failing(reconciletest.Delete, revisionKind, errDown)
	require.NoError(t, r.edit(addColour))
	result, err := r.pass(t.Context(), "app")
	require.NoError(t, err)
	assert.ErrorIs(t, result.PruneErr, errDown)
	assert.Positive(t, result.RequeueAfter)
	assert.Equal(t, "True/Ready: ", r.condition("Ready"))
}

func TestNothingIsPrunedUntilTheInstancesHaveMovedOn(t *testing.T) {
	for name, obstruct := range map[string]func(*rig){
		"registering fails": func(r *rig) { r.instances.refuse = errDown },
		"the CRD is terminating": func(r *rig) {
			r.patch(crdKind, appsCRD, `{metadata: {finalizers: [example.com/hold]}}`)
			r.delete(crdKind, appsCRD)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := servingRig(t, config{MaxGraphRevisions: 1})
			obstruct(r)
			_ = r.edit(addColour)
			assert.EqualValues(t, 1, r.instances.serving())
			assert.Equal(t, []string{"app-r00001", "app-r00002"}, r.names(revisionKind))
		})
	}
}

func TestNothingIsPrunedAfterAFailedRead(t *testing.T) {
	r := servingRig(t, config{MaxGraphRevisions: 2})
	require.NoError(t, r.edit(addColour))
	r.patch(rgdKind, "app", withNodes("more"))
	_, err := r.pass(t.Context(), "app")
	require.NoError(t, err)
	_, err = r.compiler.Reconcile(t.Context(), "app-r00003")
	require.NoError(t, err)

	r.fail = func(call reconciletest.Call) error {
		if call.Kind != crdKind {
			return nil
		}
		r.fail = nil // the next read succeeds
		return errDown
	}
	_, err = r.pass(t.Context(), "app")
	assert.ErrorIs(t, err, errDown)
	assert.Len(t, r.names(revisionKind), 3)
}

func TestAFinalizerOnARevisionBlocksNoEdit(t *testing.T) {
	for finalizer, want := range map[string][]string{
		rgdconditions.Finalizer: {"app-r00004"},
		"example.com/hold":      {"app-r00001", "app-r00003", "app-r00004"},
	} {
		r := servingRig(t, config{MaxGraphRevisions: 1})
		hold := `{metadata: {finalizers: [` + finalizer + `]}}`
		r.patch(revisionKind, "app-r00001", hold)
		require.NoError(t, r.edit(addColour)) // which prunes it
		require.NoError(t, r.edit(withNodes("third")))
		assert.EqualValues(t, 3, r.instances.serving())

		r.patch(revisionKind, "app-r00003", hold)
		r.delete(revisionKind, "app-r00003")
		r.restart()
		require.NoError(t, r.settle())
		assert.EqualValues(t, 4, r.instances.serving())
		assert.Equal(t, "True/Ready: ", r.condition("Ready"))
		assert.Equal(t, want, r.names(revisionKind))
	}
}

func TestANumberIsNeverReused(t *testing.T) {
	r := servingRig(t, config{})
	r.delete(revisionKind, "app-r00001")
	require.NoError(t, r.settle())
	assert.Equal(t, []string{"app-r00002"}, r.names(revisionKind))

	stored := r.get(rgdKind, "app")
	stored.Object["status"].(object)["lastIssuedRevision"] = int64(math.MaxInt64)
	require.NoError(t, r.cluster.UpdateStatus(t.Context(), stored))
	assert.ErrorContains(t, r.edit(addColour), "status.lastIssuedRevision")
}

func TestAdoption(t *testing.T) {
	for name, tc := range map[string]struct{ owners, wantErr string }{
		"an orphan":          {`null`, ""},
		"of a namesake":      {`[{apiVersion: kro.run/v1alpha1, kind: ResourceGraphDefinition, name: app, uid: old, controller: true}]`, ""},
		"of some other kind": {`[{apiVersion: v1, kind: Node, name: other, uid: other, controller: true}]`, "already controlled by Node"},
	} {
		t.Run(name, func(t *testing.T) {
			r := servingRig(t, config{})
			r.patch(revisionKind, "app-r00001", `{metadata: {ownerReferences: `+tc.owners+`}}`)
			clear(r.instances.registered)
			_, err := r.pass(t.Context(), "app")
			assert.EqualValues(t, 1, r.instances.serving())
			if tc.wantErr != "" {
				assert.ErrorContains(t, err, tc.wantErr)
				return
			}
			require.NoError(t, err)
			revision := r.get(revisionKind, "app-r00001")
			assert.Len(t, revision.GetOwnerReferences(), 1)
			assert.True(t, metav1.IsControlledBy(revision, r.get(rgdKind, "app")))
		})
	}
}

func TestARevisionThatOnlyHasOurLabelIsNotOurs(t *testing.T) {
	stranger := ref(revisionKind, "other-r00009")
	stranger.SetLabels(map[string]string{rgdconditions.DefinitionNameLabel: "app"})
	stranger.Object["spec"] = fromYAML(`{revision: 9, snapshot: {name: other, spec: {schema: {kind: Other, apiVersion: v1}}}}`)
	r := newRig(t, config{}, definition("app"), stranger)
	require.NoError(t, r.settle())
	assert.EqualValues(t, 1, r.instances.serving())
	assert.Empty(t, r.get(revisionKind, "other-r00009").GetOwnerReferences())
}

func TestASnapshotThatLosesFieldsIsNotIssuedForEver(t *testing.T) {
	r := servingRig(t, config{})
	r.cluster.AddWebhook(func(obj, _ reconcilekit.Object) error {
		unstructured.RemoveNestedField(obj.(*unstructured.Unstructured).Object, "spec", "snapshot", "spec", "future")
		return nil
	})
	assert.ErrorContains(t, r.edit(`{spec: {future: 1}}`), "bring its CRD up to date")
	assert.Len(t, r.names(revisionKind), 2)
	assert.Equal(t, r.get(revisionKind, "app-r00001").GetLabels()[rgdconditions.RevisionHashLabel],
		r.instances.registered["apps.v1.kro.run"].Serving.Hash, "the old spec is still served")
}
