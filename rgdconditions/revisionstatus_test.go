package rgdconditions_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/reconciletest"
	"github.com/reconcilekit/reconcilekit/rgdconditions"
	"github.com/reconcilekit/reconcilekit/rgdconditions/graphrevision"
)

func TestARevisionsStatus(t *testing.T) {
	r := servingRig(t, config{})
	require.Nil(t, r.get(revisionKind, "app-r00001").Object["status"], "it takes a right that must be asked for")
	compile := func() (graphrevision.Status, error) {
		r.compiler.Status = r.cluster
		_, err := r.compiler.Reconcile(t.Context(), "app-r00001")
		status, convertErr := reconcilekit.Convert[graphrevision.Status](r.get(revisionKind, "app-r00001").Object["status"])
		require.NoError(t, convertErr)
		return *status, err
	}
	status, err := compile()
	require.NoError(t, err)
	assert.True(t, meta.IsStatusConditionTrue(status.Conditions, rgdconditions.Ready))
	assert.Equal(t, []string{"config", "web"}, status.TopologicalOrder)
	assert.Equal(t, []graphrevision.Resource{{ID: "web", Dependencies: []graphrevision.Dependency{{ID: "config"}}}}, status.Resources)
	r.restart()
	assert.Empty(t, r.writesDuring(func() { _, _ = compile() }))

	r.restart()
	r.build = func(*unstructured.Unstructured, rgdconditions.RGDConfig) (rgdconditions.Graph, error) {
		return nil, errDown
	}
	status, err = compile()
	require.ErrorIs(t, err, errDown)
	verified := meta.FindStatusCondition(status.Conditions, graphrevision.GraphVerified)
	assert.Equal(t, []any{metav1.ConditionFalse, errDown.Error()}, []any{verified.Status, verified.Message})
	assert.True(t, meta.IsStatusConditionFalse(status.Conditions, rgdconditions.Ready))
	assert.Empty(t, status.TopologicalOrder)
}

func TestARefusedStatusLeavesTheRevisionCompiled(t *testing.T) {
	for refusal, want := range map[error]error{errDown: errDown, apierrors.NewNotFound(schema.GroupResource{}, "status"): nil} {
		r := servingRig(t, config{})
		r.restart()
		r.compiler.Status = r.cluster.Intercept(func(reconciletest.Call, func() error) error { return refusal })
		_, err := r.compiler.Reconcile(t.Context(), "app-r00001")
		require.ErrorIs(t, err, want)
		entry, _ := r.registry.Get("app", 1)
		assert.Equal(t, rgdconditions.RevisionActive, entry.State)
	}
}

func TestANewBuilderMayRetypeOnlyTheStatus(t *testing.T) {
	building := func(field, schema string) builderFunc {
		return func(d *unstructured.Unstructured, cfg rgdconditions.RGDConfig) (rgdconditions.Graph, error) {
			graph, err := buildChain(d, cfg)
			version := graph.CRD().Object["spec"].(object)["versions"].([]object)[0]
			version["schema"].(object)["openAPIV3Schema"].(object)["properties"].(object)[field] = fromYAML(schema)
			return graph, err
		}
	}
	const loose, typed = `{type: object, properties: {size: {x-kubernetes-preserve-unknown-fields: true}}}`, `{type: object, properties: {size: {type: string}}}`
	for name, tc := range map[string]struct{ field, edit, refusal string }{
		"the status":          {"status", `{}`, ""},
		"the spec":            {"spec", `{}`, "spec.size: Forbidden: type changed"},
		"the status, by edit": {"status", addColour, ""}, // the old revision is served first, by the new builder
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, config{}, definition("app"))
			r.build = building(tc.field, loose)
			require.NoError(t, r.settle())
			r.restart()
			r.build = building(tc.field, typed)
			if err := r.edit(tc.edit); tc.refusal != "" {
				assert.ErrorContains(t, err, tc.refusal)
			} else {
				assert.NoError(t, err)
				assert.Contains(t, r.condition(rgdconditions.Ready), "True/")
			}
		})
	}
}

func TestTheRecorderOfALongKindHasAValidName(t *testing.T) {
	const kind = "AKindWhoseNameLeavesNoRoomForTheGroupAndTheSuffix"
	long := definition("app")
	require.NoError(t, unstructured.SetNestedField(long.Object, kind, "spec", "schema", "kind"))
	r := newRig(t, config{}, long)
	require.NoError(t, r.settle())
	require.Len(t, r.instances.registered, 1)
	for _, with := range r.instances.registered {
		assert.Empty(t, validation.IsQualifiedName(with.RecorderName))
	}
}
