package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func definitionOf(schema, resources string) string {
	return `{apiVersion: kro.run/v1alpha1, kind: ResourceGraphDefinition, metadata: {name: app}, spec: {schema: ` + schema + `, resources: [` + resources + `]}}`
}

const appSchema = `{apiVersion: v1, kind: App}`

func configMap(id, value string) string {
	return `{id: ` + id + `, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: x}, data: {k: '` + value + `'}}},`
}

func TestAnInvalidDefinitionFails(t *testing.T) {
	for _, tc := range []struct{ manifest, want string }{
		{definitionOf(`null`, ""), "spec.schema: Required"},
		{definitionOf(`{apiVersion: v1}`, ""), "spec.schema.kind"},
		{definitionOf(`{apiVersion: kro.run/v1, kind: App}`, ""), "spec.schema.apiVersion"},
		{definitionOf(`{apiVersion: v1, kind: App, group: shop}`, ""), "spec.schema.group"},
		{definitionOf(`{apiVersion: v1, kind: App, scope: Global}`, ""), "spec.schema.scope"},
		{definitionOf(`{apiVersion: v1, kind: App, status: {url: '${web.spec.host}'}}`, ""), "spec.schema.status.url: Invalid value: no resource has the id web"},
		{strings.Replace(definitionOf(appSchema, ""), "name: app", "name: "+strings.Repeat("a", 64), 1), "metadata.name"},
		{definitionOf(appSchema, configMap("a", "")+configMap("a", "")), "spec.resources[1].id: Duplicate"},
		{definitionOf(appSchema, configMap("my-map", "")), "spec.resources[0].id: Invalid"},
		{definitionOf(appSchema, `{id: a}`), "give either template or externalRef"},
		{definitionOf(appSchema, `{id: a, template: text}`), "template: Invalid value: must be an object"},
		{definitionOf(appSchema, `{id: a, template: {apiVersion: v1, metadata: {}}}`), "template.kind: Required"},
		{definitionOf(appSchema, `{id: a, externalRef: {apiVersion: v1, kind: Secret}}`), "give either name or selector"},
		{definitionOf(appSchema, configMap("a", "hunter2 ${nope.data.k}")), "template.data.k: Invalid value: no resource has the id nope"},
		{definitionOf(appSchema, configMap("a", "${b.data.k}")+configMap("b", "${string(a.data.k) + 1}")), "cycle: a -> b -> a"},
		{strings.Replace(definitionOf(appSchema, ""), "spec:", `status: {conditions: [{type: GraphAccepted, status: "False", message: no such type}]}, spec:`, 1), "no such type"},
	} {
		t.Run(tc.want, func(t *testing.T) {
			got := preview(tc.manifest, "-")
			assert.Equal(t, 1, got.status)
			assert.Contains(t, got.stderr, tc.want)
			assert.NotContains(t, got.stderr, "hunter2")
		})
	}
}

func TestWhatOnlyLooksLikeAReferenceMakesNoCycle(t *testing.T) {
	for _, resource := range []string{
		configMap("a", `${"a.data"} ${"${a.data}"} a.data`),
		configMap("a", `${schema.spec.a.size} ${schema.spec.?a.size}`),
		configMap("a", `${schema.spec.list.map(a, a.name)}`),
		configMap("random", `${random.seededString(8, schema.metadata.uid)}`),
		strings.Replace(configMap("a", `${zone.name}`), "{id: a,", `{id: a, forEach: [{zone: "${schema.spec.zones}"}], readyWhen: ["${a.status.ready}", "${each.status.ready}"],`, 1),
	} {
		got := preview(definitionOf(appSchema, resource), "-")
		assert.Empty(t, got.stderr, resource)
		assert.Regexp(t, `ConfigMap \(v1\) +x +-\n  Declares the kind App \(kro.run/v1\)`, got.stdout)
	}
}
