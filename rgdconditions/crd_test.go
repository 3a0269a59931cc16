package rgdconditions_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

func TestBreakingChanges(t *testing.T) {
	for _, tc := range []struct{ from, to, want string }{ // want "" is allowed
		{`{properties: {a: {}}}`, `{properties: {a: {}, b: {}}}`, ""},
		{`{properties: {a: {}}}`, `{}`, "v1.spec.a: Forbidden: removed"},
		{`{properties: {a: {type: string}}}`, `{properties: {a: {type: integer}}}`, `type changed from "string" to "integer"`},
		{`{items: {properties: {a: {}}}}`, `{items: {}}`, "spec[*].a: Forbidden: removed"},
		{`{additionalProperties: {type: string}}`, `{additionalProperties: {type: integer}}`, "spec[*]: Forbidden: type changed"},
		{`{properties: {a: {}}}`, `{properties: {a: {}}, required: [a]}`, "spec.a: Forbidden: newly required"},
		{`{properties: {a: {}}, required: [a]}`, `{properties: {a: {}}}`, ""},
		{`{}`, `{properties: {optional: {properties: {a: {}}, required: [a]}}}`, ""},
		{`{properties: {a: {default: 0}}, required: [a]}`, `{properties: {a: {}}, required: [a]}`, "default was dropped"},
		{`{properties: {a: {default: 0}}}`, `{properties: {a: {}}}`, ""},
		{`{}`, `{enum: [a]}`, "enum tightened"},
		{`{enum: [a, b]}`, `{enum: [a, c]}`, "enum tightened"},
		{`{enum: [a]}`, `{enum: [b, a]}`, ""},
		{`{enum: [a]}`, `{}`, ""},
		{`{pattern: a}`, `{pattern: b}`, "pattern changed"},
		{`{pattern: a}`, `{}`, ""},
		{`{}`, `{format: date}`, "format changed"},
		{`{}`, `{minimum: 0}`, "minimum tightened to 0"},
		{`{minimum: 1}`, `{minimum: 1.5}`, "minimum tightened to 1.5"},
		{`{minimum: 1}`, `{minimum: 1, exclusiveMinimum: true}`, "minimum tightened"},
		{`{minimum: 1, maximum: 5}`, `{minimum: 0, maximum: 6, exclusiveMaximum: true}`, ""},
		{`{maximum: 5}`, `{maximum: 4}`, "maximum tightened"},
		{`{}`, `{minLength: 0}`, ""},
		{`{}`, `{minItems: 1}`, "minItems tightened"},
		{`{}`, `{maxLength: 9}`, "maxLength tightened"},
		{`{maxProperties: 3}`, `{}`, ""},
		{`{x-kubernetes-preserve-unknown-fields: true}`, `{}`, "turned off"},
	} {
		t.Run(tc.from+" to "+tc.to, func(t *testing.T) {
			r := newRig(t, config{}, definition("app"))
			use := func(openAPI string) error {
				r.patch(rgdKind, "app", `{spec: {schema: {spec: null}}}`)
				return r.edit(`{spec: {schema: {spec: ` + openAPI + `}}}`)
			}
			require.NoError(t, use(tc.from))
			if err := use(tc.to); tc.want == "" {
				require.NoError(t, err)
			} else {
				require.ErrorContains(t, err, tc.want)
				require.NoError(t, r.edit(allowBreaking))
			}
			version := r.get(crdKind, appsCRD).Object["spec"].(object)["versions"].([]any)[0].(object)
			got, _, _ := unstructured.NestedMap(version, "schema", "openAPIV3Schema", "properties", "spec")
			assert.Equal(t, fromYAML(tc.to), got)
		})
	}
}

func TestBreakingChangesBeyondTheSchema(t *testing.T) {
	r := servingRig(t, config{})
	r.patch(rgdKind, "app", `{metadata: {annotations: {kro.run/allow-breaking-changes: "yes"}}}`)
	err := r.edit(`{spec: {schema: {apiVersion: v2, kind: APP}}}`)
	assert.ErrorContains(t, err, "v1: Forbidden: version removed or renamed")
	assert.ErrorContains(t, err, "kind: Forbidden: changed")
	assert.ErrorContains(t, r.edit(`{spec: {schema: {scope: Cluster}}}`), "scope: Forbidden: changed")
}

func TestWhoseCRDItIs(t *testing.T) {
	const name = "kro.run/resource-graph-definition-name: app"
	for labels, want := range map[string]string{
		`{kro.run/owned: "true", kro.run/resource-graph-definition-id: old, ` + name + `}`: "",
		`{app.kubernetes.io/managed-by: kro, ` + name + `}`:                                "",
		`{app.kubernetes.io/managed-by: kro, kro.run/owned: "false", ` + name + `}`:        "was not generated",
		`{` + name + `}`:          "was not generated",
		`{kro.run/owned: "true"}`: "was not generated",
		`{kro.run/owned: "true", kro.run/resource-graph-definition-name: other}`: "belongs to ResourceGraphDefinition other",
	} {
		r := servingRig(t, config{})
		ours := r.get(crdKind, appsCRD).GetLabels()
		r.patch(crdKind, appsCRD, `{metadata: {labels: null}}`)
		r.patch(crdKind, appsCRD, `{metadata: {labels: `+labels+`}}`)
		before := r.get(crdKind, appsCRD)
		if _, err := r.pass(t.Context(), "app"); want == "" {
			require.NoError(t, err, labels)
			assert.Subset(t, r.get(crdKind, appsCRD).GetLabels(), ours)
		} else {
			assert.ErrorContains(t, err, want, labels)
			assert.Equal(t, before, r.get(crdKind, appsCRD))
		}
	}
}

func TestOursIsRepairedAndOtherPeoplesKept(t *testing.T) {
	r := servingRig(t, config{})
	require.NoError(t, r.edit(`{spec: {schema: {shortNames: [ap], metadata: {labels: {old: x, kro.run/owned: "no"}, annotations: {old: x}}}}}`))
	r.patch(crdKind, appsCRD, `{metadata: {labels: {theirs: x}, annotations: {theirs: x}}, spec: {conversion: {strategy: None}, names: {singular: app}}}`)
	assert.Empty(t, r.writesDuring(func() { require.NoError(t, r.settle()) }), "additions and defaults are not drift")

	r.patch(crdKind, appsCRD, `{metadata: {labels: {old: edited}}, spec: {names: {shortNames: [edited]}}}`)
	require.NoError(t, r.settle())
	crd := r.get(crdKind, appsCRD)
	shortNames, _, _ := unstructured.NestedStringSlice(crd.Object, "spec", "names", "shortNames")
	assert.Equal(t, []string{"ap"}, shortNames)
	assert.Equal(t, "x", crd.GetLabels()["old"])

	require.NoError(t, r.edit(`{spec: {schema: {shortNames: null, metadata: null}}}`))
	crd = r.get(crdKind, appsCRD)
	for _, keys := range []map[string]string{crd.GetLabels(), crd.GetAnnotations()} {
		assert.NotContains(t, keys, "old")
		assert.Contains(t, keys, "theirs")
	}
	assert.Contains(t, crd.Object["spec"], "conversion")
	assert.NotContains(t, crd.Object["spec"].(object)["names"], "shortNames")
}

func TestRefusedNames(t *testing.T) {
	for established, want := range map[string]int64{"False": 0, "True": 1} {
		r := servingRig(t, config{})
		crd := r.get(crdKind, appsCRD)
		crd.Object["status"] = fromYAML(`{conditions: [{type: NamesAccepted, status: "False", message: ap is in use}, {type: Established, status: "` + established + `"}]}`)
		require.NoError(t, r.cluster.UpdateStatus(t.Context(), crd))
		clear(r.instances.registered)
		_, err := r.pass(t.Context(), "app")
		assert.ErrorContains(t, err, "ap is in use")
		assert.Contains(t, r.condition("KindReady"), "False/Failed")
		assert.Equal(t, want, r.instances.serving())
	}
}

func TestACRDThatTheServerCallsInvalid(t *testing.T) {
	r := servingRig(t, config{})
	r.failing(reconciletest.Patch, crdKind, apierrors.NewInvalid(schema.GroupKind{Kind: crdKind}, appsCRD, nil))
	assert.True(t, reconcilekit.IsTerminal(r.edit(addColour)))
	assert.Contains(t, r.condition("Stalled"), "spec.schema: Invalid")
	assert.EqualValues(t, 1, r.instances.serving())
}

func TestATerminatingCRDIsWaitedFor(t *testing.T) {
	r := servingRig(t, config{})
	r.patch(crdKind, appsCRD, `{metadata: {finalizers: [example.com/hold]}}`)
	r.delete(crdKind, appsCRD)
	result, err := r.pass(t.Context(), "app")
	require.NoError(t, err)
	assert.Positive(t, result.RequeueAfter)
	assert.Contains(t, r.condition("KindReady"), "Unknown/")
}
