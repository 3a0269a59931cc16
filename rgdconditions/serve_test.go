package rgdconditions_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/reconciletest"
	"github.com/reconcilekit/reconcilekit/rgdconditions"
)

// onlyServes fails the test if the operator ever registers another revision.
func (r *rig) onlyServes(revisions ...int64) {
	r.instances.onRegister = func(with rgdconditions.Registration) { assert.Contains(r.t, revisions, with.Serving.Revision) }
}

// failToBuild has the builder fail for the spec of one generation.
func (r *rig) failToBuild(generation int64, err error) {
	r.build = func(d *unstructured.Unstructured, cfg rgdconditions.RGDConfig) (rgdconditions.Graph, error) {
		if d.GetGeneration() == generation {
			return nil, err
		}
		return buildChain(d, cfg)
	}
}

func TestABadEditLeavesTheOldRevisionServing(t *testing.T) {
	for name, tc := range map[string]struct{ patch, condition, want string }{
		"no schema":    {`{spec: {schema: null}}`, "GraphAccepted", "spec.schema: Required"},
		"no spec":      {`{spec: null}`, "GraphAccepted", "spec: Required"},
		"a wrong type": {`{spec: {resources: [{id: 3}]}}`, "GraphAccepted", "spec.resources[0].id"},
		"a cycle":      {withNodes("cycle"), "GraphAccepted", "a cycle"},
		"breaking":     {removeSize, "KindReady", "v1.spec.size: Forbidden: removed"},
	} {
		t.Run(name, func(t *testing.T) {
			r := servingRig(t, config{})
			require.NoError(t, r.edit(withNodes("second")))
			crd := r.get(crdKind, appsCRD)
			r.patch(rgdKind, "app", tc.patch)
			for range 2 {
				r.onlyServes(2)
				assert.True(t, reconcilekit.IsTerminal(r.settle()))
				for _, conditionType := range []string{tc.condition, "Ready", "Stalled"} {
					assert.Contains(t, r.condition(conditionType), tc.want)
				}
				assert.Equal(t, rgdconditions.StateInactive, r.status("app").State)
				assert.Equal(t, []string{"second"}, r.status("app").TopologicalOrder)
				assert.EqualValues(t, 2, r.instances.serving())
				assert.Equal(t, crd, r.get(crdKind, appsCRD))
				r.restart()
			}
		})
	}
}

func TestPruningSparesTheRevisionBeingServed(t *testing.T) {
	r := servingRig(t, config{MaxGraphRevisions: 1})
	r.patch(rgdKind, "app", removeSize)
	for i := range 3 {
		assert.Error(t, r.edit(withNodes(fmt.Sprint("n", i))))
	}
	assert.Equal(t, []string{"app-r00001", "app-r00004"}, r.names(revisionKind))

	r.restart() // and this time the newest is compiled first
	_, err := r.compiler.Reconcile(t.Context(), "app-r00004")
	require.NoError(t, err)
	_, err = r.pass(t.Context(), "app")
	assert.Error(t, err)
	assert.Equal(t, []string{"app-r00001", "app-r00004"}, r.names(revisionKind))

	require.NoError(t, r.edit(allowBreaking))
	assert.EqualValues(t, 4, r.instances.serving())
	assert.Equal(t, []string{"app-r00004"}, r.names(revisionKind))
}

func TestARevisionThatIsCompiledDuringAPassIsNotPruned(t *testing.T) {
	for at, reached := 0, true; reached; at++ {
		r := servingRig(t, config{MaxGraphRevisions: 1})
		r.patch(rgdKind, "app", removeSize)
		require.Error(t, r.edit(withNodes("second")))
		require.Equal(t, []string{"app-r00001", "app-r00002"}, r.names(revisionKind))
		r.restart()
		_, err := r.compiler.Reconcile(t.Context(), "app-r00002")
		require.NoError(t, err)

		calls := 0
		r.fail = func(reconciletest.Call) error {
			if calls++; calls-1 == at {
				_, err := r.compiler.Reconcile(t.Context(), "app-r00001")
				assert.NoError(t, err)
			}
			return nil
		}
		_, _ = r.pass(t.Context(), "app")
		reached, r.fail = calls > at, nil

		assert.Error(t, r.settle())
		assert.Contains(t, r.names(revisionKind), "app-r00001", "compiled before call %d", at)
		assert.EqualValues(t, 1, r.instances.serving(), "compiled before call %d", at)
	}
}

func TestDeletingTheServedRevisionRollsNothingBack(t *testing.T) {
	for _, restart := range []bool{false, true} {
		r := servingRig(t, config{})
		require.NoError(t, r.edit(withNodes("second")))
		r.delete(revisionKind, "app-r00002")
		if restart {
			r.restart()
		}
		r.onlyServes(3)
		require.NoError(t, r.settle())
		assert.EqualValues(t, 3, r.instances.serving())
	}
}

func TestTheServedRevisionFailsToCompileAfterARestart(t *testing.T) {
	for name, tc := range map[string]struct {
		err  error
		want int64
	}{
		"for now, so nothing is rolled back": {errDown, 0},
		"for good, so the one before serves": {&reconcilekit.InvalidSpecError{}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			r := servingRig(t, config{})
			require.NoError(t, r.edit(withNodes("second")))
			r.restart()
			r.failToBuild(2, tc.err)
			assert.ErrorIs(t, r.settle(), tc.err)
			assert.Contains(t, r.condition("GraphRevisionsResolved"), "False/Failed: revision 2 did not compile")
			assert.Contains(t, r.condition("GraphAccepted"), "False/InvalidResourceGraph")
			assert.Equal(t, tc.want, r.instances.serving())

			r.patch(rgdKind, "app", withNodes("third"))
			r.failing(reconciletest.Get, crdKind, errDown)
			r.failToBuild(3, errDown)
			_, _ = r.pass(t.Context(), "app")
			assert.Contains(t, r.condition("GraphRevisionsResolved"), "False/", "a failed revision is not called resolved")

			r.build, r.fail = buildChain, nil
			_ = r.settle()
			assert.EqualValues(t, 3, r.instances.serving())
		})
	}
}

func TestACRDThatKroMadeIsServedDespiteABadEdit(t *testing.T) {
	for _, bad := range []string{removeSize, withNodes("cycle")} {
		r := servingRig(t, config{})
		require.NoError(t, r.edit(addColour))
		assert.Error(t, r.edit(bad))
		r.patch(crdKind, appsCRD, `{metadata: {annotations: null}}`)
		r.restart()
		r.onlyServes(2)
		assert.Error(t, r.settle())
		assert.EqualValues(t, 2, r.instances.serving())
	}
}

func TestADeletedCRDComesBackDespiteABadEdit(t *testing.T) {
	r := servingRig(t, config{})
	assert.Error(t, r.edit(withNodes("cycle")))
	r.delete(crdKind, appsCRD)
	assert.Error(t, r.settle())
	assert.Equal(t, []string{appsCRD}, r.names(crdKind))
	assert.Contains(t, r.condition("KindReady"), "True/")
}

func TestTwoDefinitionsOfOneKind(t *testing.T) {
	r := servingRig(t, config{AllowCRDDeletion: true})
	crd := r.get(crdKind, appsCRD)
	require.NoError(t, r.cluster.Create(t.Context(), definition("rival")))
	err := r.settle()
	assert.ErrorContains(t, err, "belongs to ResourceGraphDefinition app")
	assert.False(t, reconcilekit.IsTerminal(err), "the first may go")
	assert.Contains(t, describe(r.status("rival"), "Stalled"), "True/KindConflict")

	r.delete(rgdKind, "rival")
	_, err = r.pass(t.Context(), "rival")
	require.NoError(t, err)
	assert.Equal(t, []string{"app"}, r.names(rgdKind))
	assert.Equal(t, "app", r.instances.registered["apps.v1.kro.run"].Definition)
	assert.Equal(t, crd, r.get(crdKind, appsCRD))
}

func TestAKindThatPassesToAnotherIsNoLongerServed(t *testing.T) {
	for name, edit := range map[string]string{"a good spec": `{}`, "a bad spec": withNodes("cycle")} {
		t.Run(name, func(t *testing.T) {
			r := servingRig(t, config{})
			r.patch(crdKind, appsCRD, `{metadata: {labels: null}}`)
			assert.Error(t, r.edit(edit))
			assert.Empty(t, r.instances.registered)
			assert.Regexp(t, "^False/.*the kind is taken", r.condition("ControllerReady"))
		})
	}
}

func TestAnotherKindEndsTheOldRegistration(t *testing.T) {
	r := servingRig(t, config{})
	require.NoError(t, r.edit(`{spec: {schema: {kind: Site}}}`))
	assert.Len(t, r.instances.registered, 1)
	assert.Contains(t, r.instances.registered, "sites.v1.kro.run")
}

func TestDeletion(t *testing.T) {
	for name, tc := range map[string]struct {
		allow    bool
		prepare  func(*rig)
		wantCRDs []string
	}{
		"keeps the CRD":           {false, func(*rig) {}, []string{appsCRD}},
		"or deletes it":           {true, func(*rig) {}, nil},
		"after a restart":         {true, (*rig).restart, nil},
		"with no schema":          {true, func(r *rig) { r.patch(rgdKind, "app", `{spec: {schema: null}}`) }, []string{appsCRD}},
		"but not a namesake's":    {true, func(r *rig) { r.patch(rgdKind, "app", `{spec: {schema: {kind: Site}}}`) }, []string{appsCRD}},
		"nor one given up":        {true, func(r *rig) { r.patch(crdKind, appsCRD, `{metadata: {labels: {kro.run/owned: "false"}}}`) }, []string{appsCRD}},
		"with no finalizer ahead": {true, func(r *rig) { r.patch(rgdKind, "app", `{metadata: {finalizers: null}}`) }, []string{appsCRD}},
	} {
		t.Run(name, func(t *testing.T) {
			r := servingRig(t, config{AllowCRDDeletion: tc.allow})
			tc.prepare(r)
			r.delete(rgdKind, "app")
			require.NoError(t, r.settle())
			assert.Empty(t, r.names(rgdKind))
			assert.Empty(t, r.names(revisionKind))
			assert.Empty(t, r.instances.registered)
			assert.Equal(t, tc.wantCRDs, r.names(crdKind))
		})
	}
}

func TestAnyErrorKeepsTheFinalizer(t *testing.T) {
	for _, breakIt := range []func(*rig){
		func(r *rig) { r.instances.refuse = errDown },
		func(r *rig) { r.failing(reconciletest.List, crdKind, errDown) },
		func(r *rig) { r.failing(reconciletest.Delete, crdKind, errDown) },
	} {
		r := servingRig(t, config{AllowCRDDeletion: true})
		breakIt(r)
		r.delete(rgdKind, "app")
		_, err := r.pass(t.Context(), "app")
		assert.ErrorIs(t, err, errDown)
		assert.Equal(t, []string{"app"}, r.names(rgdKind))
	}
}

func TestARecreatedDefinitionIgnoresItsNamesakesEntries(t *testing.T) {
	r := servingRig(t, config{})
	stale, _ := r.registry.Get("app", 1)
	r.patch(rgdKind, "app", `{metadata: {finalizers: null}}`)
	r.delete(rgdKind, "app")
	r.delete(revisionKind, "app-r00001")
	require.NoError(t, r.cluster.Create(t.Context(), definition("app")))
	r.patch(rgdKind, "app", addColour)
	_, err := r.pass(t.Context(), "app")
	require.NoError(t, err)
	assert.Empty(t, r.instances.registered)

	r.registry.Put(stale) // as a compiler behind a lagging cache would
	require.NoError(t, r.settle())
	assert.Equal(t, []string{"app-r00001"}, r.names(revisionKind))
	assert.Equal(t, string(r.get(rgdKind, "app").GetUID()), r.get(crdKind, appsCRD).GetLabels()[rgdconditions.DefinitionIDLabel])
}

// Compiling is no event in the cluster, and a terminal error is not retried.
func TestABadEditStillWaitsForTheRegistryToFill(t *testing.T) {
	for _, bad := range []string{removeSize, `{spec: {schema: null}}`} {
		r := servingRig(t, config{})
		require.Error(t, r.edit(bad))
		r.restart()
		_, err := r.compiler.Reconcile(t.Context(), "app-r00002") // if there is one
		require.NoError(t, err)
		result, err := r.pass(t.Context(), "app")
		assert.True(t, reconcilekit.IsTerminal(err))
		assert.Zero(t, r.instances.serving())
		assert.Positive(t, result.RequeueAfter, bad)

		_, err = r.compiler.Reconcile(t.Context(), "app-r00001")
		require.NoError(t, err)
		result, _ = r.pass(t.Context(), "app")
		assert.EqualValues(t, 1, r.instances.serving())
		assert.Zero(t, result.RequeueAfter)
	}
}

func TestAnEditThatTheServerRefusesLeavesTheOldRevisionServing(t *testing.T) {
	r := servingRig(t, config{MaxGraphRevisions: 1})
	r.failing(reconciletest.Patch, crdKind, apierrors.NewInvalid(schema.GroupKind{Kind: crdKind}, appsCRD, nil))
	r.onlyServes(1)
	assert.True(t, reconcilekit.IsTerminal(r.edit(addColour)))

	// The CRD is lost, and the server refuses to create the new one too.
	r.delete(crdKind, appsCRD)
	require.NoError(t, r.cluster.Advance(t.Context(), 0))
	r.cluster.AddWebhook(func(obj, _ reconcilekit.Object) error {
		if obj.GetName() == appsCRD && strings.Contains(fmt.Sprint(obj), "colour") {
			return apierrors.NewInvalid(schema.GroupKind{Kind: crdKind}, appsCRD, nil)
		}
		return nil
	})
	r.restart()
	r.onlyServes(1)
	assert.Error(t, r.settle())
	assert.EqualValues(t, 1, r.instances.serving())
}

// The same happens when a new release of the builder makes a stricter CRD of the same spec.
func TestACRDLoosenedByHandIsStillServed(t *testing.T) {
	for _, edit := range []string{`{}`, withNodes("second"), withNodes("cycle")} {
		r := servingRig(t, config{})
		r.patch(crdKind, appsCRD, `{spec: {versions: [{name: v1, served: true, storage: true,
			schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {size: {}}}}}}}]}}`)
		crd := r.get(crdKind, appsCRD)
		r.restart()
		r.onlyServes(1)
		assert.True(t, reconcilekit.IsTerminal(r.edit(edit)))
		assert.Contains(t, r.condition("KindReady"), "v1.spec.size: Forbidden: type changed")
		assert.EqualValues(t, 1, r.instances.serving(), edit)
		assert.Equal(t, crd, r.get(crdKind, appsCRD))
	}
}
