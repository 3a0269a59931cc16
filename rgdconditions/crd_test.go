package rgdconditions_test

import (
	"maps"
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
		{`{}`, `{enum: [a]}`, "enum added"},
		{`{enum: [a, b]}`, `{enum: [a, c]}`, "enum changed"},
		{`{enum: [a]}`, `{enum: [b, a]}`, ""},
		{`{enum: [a]}`, `{}`, ""},
		{`{pattern: a}`, `{pattern: b}`, "pattern changed"},
		{`{pattern: a}`, `{}`, ""},
		{`{}`, `{format: date}`, "format added"},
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
		{`{}`, `{properties: {a: {default: 0}}, required: [a]}`, ""},
		{`{properties: {a: {}}}`, `{properties: {a: {default: false}}, required: [a]}`, ""},
		{`{}`, `{properties: {a: {properties: {b: {default: 1}}}}, required: [a]}`, "spec.a: Forbidden: newly required"},
		{`{}`, `{multipleOf: 2}`, "multipleOf added"},
		{`{multipleOf: 2}`, `{multipleOf: 4}`, "multipleOf changed"},
		{`{multipleOf: 0.3}`, `{multipleOf: 0.1}`, ""},
		{`{}`, `{uniqueItems: true}`, "uniqueItems added"},
		{`{}`, `{uniqueItems: false, description: d, title: t, example: 1, default: 1, nullable: true}`, ""},
		{`{}`, `{x-kubernetes-validations: [{rule: a}]}`, "validations added"},
		{`{x-kubernetes-validations: [{rule: a}]}`, `{x-kubernetes-validations: [{rule: a}, {rule: b}]}`, "validations changed"},
		{`{x-kubernetes-validations: [{rule: a}]}`, `{x-kubernetes-validations: [{rule: a, optionalOldSelf: true}]}`, "validations changed"},
		{`{x-kubernetes-validations: [{rule: a}, {rule: b}]}`, `{x-kubernetes-validations: [{rule: b, message: m}]}`, ""},
		{`{items: {additionalProperties: {properties: {a: {}}}}}`, `{items: {additionalProperties: {properties: {a: {x-kubernetes-validations: [{rule: a}]}}}}}`, "spec[*][*].a: Forbidden"},
		{`{}`, `{properties: {a: {minimum: 1, x-kubernetes-validations: [{rule: a}]}}}`, ""},
		{`{}`, `{allOf: [{minimum: 1}]}`, "allOf added"},
		{`{allOf: [{minimum: 1}]}`, `{allOf: [{minimum: 2}]}`, "allOf changed"},
		{`{allOf: [{maximum: 5}, {minimum: 2}]}`, `{allOf: [{minimum: 1}]}`, ""},
		{`{allOf: [{}]}`, `{allOf: [{properties: {a: {minimum: 1}}}]}`, "allOf changed"},
		{`{}`, `{anyOf: [{minimum: 1}]}`, "anyOf added"},
		{`{anyOf: [{required: [a]}, {required: [b]}]}`, `{anyOf: [{required: [a]}]}`, "anyOf changed"},
		{`{anyOf: [{required: [a]}]}`, `{anyOf: [{required: [b]}, {required: [a]}]}`, ""},
		{`{oneOf: [{required: [a]}]}`, `{oneOf: [{required: [a]}, {required: [b]}]}`, "oneOf changed"},
		{`{oneOf: [{minimum: 1}, {maximum: 0}]}`, `{oneOf: [{maximum: 0}, {minimum: 1}]}`, ""},
		{`{}`, `{not: {}}`, "not added"},
		{`{not: {minimum: 2}}`, `{not: {minimum: 1}}`, "not changed"},
		{`{not: {minimum: 2}, multipleOf: 2, oneOf: [{}]}`, `{}`, ""},
		{`{}`, `{x-kubernetes-list-type: set}`, "list-type added"},
		{`{x-kubernetes-list-type: set}`, `{x-kubernetes-list-type: atomic, x-kubernetes-map-type: atomic}`, ""},
		{`{x-kubernetes-list-map-keys: [a, b]}`, `{x-kubernetes-list-map-keys: [a]}`, "list-map-keys changed"},
		{`{x-kubernetes-list-map-keys: [a]}`, `{x-kubernetes-list-map-keys: [b, a]}`, ""},
		{`{x-kubernetes-preserve-unknown-fields: true}`, `{x-kubernetes-preserve-unknown-fields: true, x-kubernetes-int-or-string: true}`, "int-or-string added"},
		{`{}`, `{x-kubernetes-embedded-resource: true}`, "embedded-resource added"},
		{`{x-kubernetes-embedded-resource: true}`, `{}`, "embedded-resource turned off"},
		{`{x-kubernetes-embedded-resource: true}`, `{x-kubernetes-embedded-resource: true, properties: {metadata: {type: object, properties: {name: {type: string, maxLength: 9}}}}}`, "spec.metadata.name: Forbidden: maxLength"},
		{`{x-kubernetes-embedded-resource: true}`, `{x-kubernetes-embedded-resource: true, properties: {kind: {type: string}, metadata: {type: object}}}`, ""},
		{`{x-kubernetes-preserve-unknown-fields: true}`, `{x-kubernetes-preserve-unknown-fields: true, properties: {a: {type: string}}}`, "spec.a: Forbidden: type changed"},
		{`{x-kubernetes-preserve-unknown-fields: true}`, `{x-kubernetes-preserve-unknown-fields: true, properties: {a: {x-kubernetes-preserve-unknown-fields: true}}}`, ""},
		{`{x-kubernetes-preserve-unknown-fields: true}`, `{x-kubernetes-preserve-unknown-fields: true, additionalProperties: {type: string}}`, "spec[*]: Forbidden"},
		{`{}`, `{additionalProperties: {type: string}}`, ""},
		{`{}`, `{additionalProperties: false}`, "additionalProperties turned off"},
		{`{}`, `{items: {minimum: 1}}`, "spec[*]: Forbidden: minimum"},
		{`{}`, `{x-kubernetes-future: 1}`, "x-kubernetes-future added"},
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

func TestBreakingChangesOutsideTheSpec(t *testing.T) {
	for change, want := range map[string]string{
		`{served: false}`: "v1: Forbidden: version no longer served",
		`{schema: {openAPIV3Schema: {x-kubernetes-validations: [{rule: a}]}}}`:                                                  "v1: Forbidden: x-kubernetes-validations added",
		`{schema: {openAPIV3Schema: {properties: {metadata: {type: object, properties: {name: {type: string, pattern: a}}}}}}}`: "v1.metadata.name: Forbidden: pattern added",
	} {
		r := servingRig(t, config{})
		r.build = func(d *unstructured.Unstructured, cfg rgdconditions.RGDConfig) (rgdconditions.Graph, error) {
			graph, err := buildChain(d, cfg)
			maps.Copy(graph.CRD().Object["spec"].(object)["versions"].([]object)[0], fromYAML(change))
			return graph, err
		}
		assert.ErrorContains(t, r.edit(addColour), want)
	}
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

func TestADeletedCRDIsMadeFromTheNewestRevisionWheneverItGoes(t *testing.T) {
	for name, edits := range map[string][]string{
		"the spec is refused as breaking": {removeSize},
		"a later one does not build":      {removeSize, withNodes("cycle")},
	} {
		for goesAtRead := 1; goesAtRead <= 3; goesAtRead++ {
			r := servingRig(t, config{})
			for _, edit := range edits {
				require.Error(t, r.edit(edit))
			}
			reads := 0
			r.fail = func(call reconciletest.Call) error {
				if call.Verb == reconciletest.Get && call.Kind == crdKind {
					if reads++; reads == goesAtRead {
						r.delete(crdKind, appsCRD)
						return r.cluster.Advance(t.Context(), 0)
					}
				}
				return nil
			}
			for range 2 {
				_ = r.settle() // a spec that does not build stays an error
			}
			require.GreaterOrEqual(t, reads, goesAtRead)
			assert.EqualValues(t, 2, r.instances.serving(), "%s, at read %d", name, goesAtRead)
		}
	}
}
