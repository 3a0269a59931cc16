package rgd

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/rgdconditions"
)

func decoded(t *testing.T, text string) (content map[string]any) {
	require.NoError(t, yaml.Unmarshal([]byte(text), &content))
	return content
}

func buildSpec(t *testing.T, schema, resources string) (*graph, error) {
	definition := decoded(t, `spec: {schema: {apiVersion: v1, `+schema+`}, resources: [`+resources+`]}`)
	built, err := Builder{}.Build(t.Context(), &unstructured.Unstructured{Object: definition}, rgdconditions.RGDConfig{})
	g, _ := built.(*graph)
	return g, err
}

func node(id, value string) string {
	return `{id: ` + id + `, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: x}, data: '` + value + `'}},`
}

func TestNodesFollowWhatTheyReferTo(t *testing.T) {
	g, err := buildSpec(t, "kind: App", node("a", "${c.data}-${b.data}-${c.kind}")+node("b", "${c.data}")+node("c", "${schema.metadata.name}"))
	require.NoError(t, err)
	assert.Equal(t, []string{"c", "b", "a"}, g.TopologicalOrder())
	assert.Equal(t, []string{"b", "c"}, g.Dependencies("a"))
	assert.Empty(t, g.Dependencies("c"))
}

func TestPlurals(t *testing.T) {
	for kind, want := range map[string]string{"Policy": "policies", "Ingress": "ingresses", "Gateway": "gateways", "Person": "people", "Redis": "redis"} {
		g, err := buildSpec(t, "kind: "+kind, "")
		require.NoError(t, err)
		assert.Equal(t, want+".kro.run", g.CRD().GetName())
	}
}

func TestSimpleTypes(t *testing.T) {
	g, err := buildSpec(t, `kind: App, spec: {
		name: 'string | required=true description="a | b"', size: 'integer | default=2 minimum=0 maximum=9', ratio: float,
		tier: 'string | enum="gold, 7"', ports: 'map[string][]integer', tls: {enabled: 'boolean | default=false'}}`, "")
	require.NoError(t, err)
	versions, _, _ := unstructured.NestedSlice(g.CRD().Object, "spec", "versions")
	got, _, _ := unstructured.NestedMap(versions[0].(map[string]any), "schema", "openAPIV3Schema", "properties", "spec")
	asJSON, err := reconcilekit.Convert[map[string]any](got) // 9.0 and 9 become one
	require.NoError(t, err)
	assert.Equal(t, decoded(t, `{type: object, required: [name], properties: {
		name: {type: string, description: a | b}, size: {type: integer, default: 2, minimum: 0, maximum: 9}, ratio: {type: number},
		tier: {type: string, enum: [gold, "7"]},
		ports: {type: object, additionalProperties: {type: array, items: {type: integer}}},
		tls: {type: object, default: {}, properties: {enabled: {type: boolean, default: false}}}}}`), *asJSON)
}

func TestFaultsAreNamed(t *testing.T) {
	for _, tc := range []struct{ schema, resources, want string }{
		{"", node("a", "${b.data}") + node("b", "${c.data}") + node("c", "${b.data}"), "cycle: b -> c -> b"},
		{"", node("a", "${a.data}"), "cycle: a -> a"},
		{"", node("a", "${nope.data}"), "spec.resources[0].template.data: Invalid value: no resource has the id nope"},
		{"", node("a", "${schema.spec.size}"), "the schema has no field size"},
		{"", node("a", "${schema.spec.n + 1}"), "template.data: Invalid value: an expression is not supported"},
		{"", node("a", "${string(a.b)}"), "an expression is not supported"},
		{"", node("a", "hunter2${hunter2"), "a ${ is not closed"},
		{"", node("a", "hunter2${hunter2}"), "an expression is not supported"},
		{"", node("a", "x") + node("a", "y"), "spec.resources[1].id: Duplicate"},
		{"", node("schema", "x"), "spec.resources[0].id: Invalid"},
		{"", "{id: a, template: {kind: X, apiVersion: v1}}", "template.metadata.name: Required"},
		{"", "{id: a, template: 3}", "template: Invalid value: must be an object"},
		{"", "{id: a, externalRef: {}}", "externalRef: Forbidden"},
		{"", "{id: a, readyWhen: [x]}", "readyWhen: Forbidden"},
		{"", "{id: a, includeWhen: [x]}", "includeWhen: Forbidden"},
		{"", "{id: a, forEach: [{x: z}]}", "forEach: Forbidden"},
		{"types: {Port: integer}", "", "spec.schema.types: Forbidden"},
		{"spec: {a: Port}", "", `type "Port" is not supported`},
		{"spec: {a: '" + strings.Repeat("[]", 17) + "string'}", "", "nested too deeply"},
		{"", strings.Repeat("{id: a},", 1001), "spec.resources: Too many"},
		{"spec: {a: 3}", "", "spec.schema.spec.a: Invalid"},
		{"spec: {a: 'string | immutable=true'}", "", "marker immutable: is not supported"},
		{"spec: {a: 'string | required'}", "", "want name=value at required"},
		{"spec: {a: 'integer | default=many'}", "", "marker default"},
		{"spec: {a: 'integer | enum=1,x'}", "", "marker enum"},
		{"status: {conditions: x}", "", "spec.schema.status.conditions: Forbidden"},
		{"status: {url: '${nope.url}'}", "", "spec.schema.status.url: Invalid"},
	} {
		_, err := buildSpec(t, "kind: App, "+tc.schema, tc.resources)
		require.ErrorContains(t, err, tc.want)
		assert.NotContains(t, err.Error(), "hunter2")
		assert.True(t, reconcilekit.IsTerminal(err), tc.want)
	}
}

func TestSubstitution(t *testing.T) {
	known := scope(decoded(t, `{a: {size: 3, ports: [{port: 80}], text: "${a.size}"}}`))
	for text, want := range map[string]any{
		"plain $ {text}":               "plain $ {text}",
		"":                             "",
		"${a.size}":                    int64(3),
		"${ a.ports[0] }":              map[string]any{"port": int64(80)},
		"${a.size}:${a.ports[0].port}": "3:80",
		"say ${a.text}":                "say ${a.size}",
	} {
		got, err := known.substitute(text, nil)
		require.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
	for _, missing := range []string{"${a.nope}", "${a.ports[1].port}", "${a.size.deeper}", "${b.size}"} {
		_, err := known.substitute(missing, nil)
		assert.ErrorIs(t, err, reconcilekit.ErrNotYet, missing)
	}
	_, err := known.substitute("ports: ${a.ports}", nil)
	assert.ErrorContains(t, err, "cannot be part of a string")

	g := &graph{status: map[string]any{"size": "${a.size}", "later": "${a.nope}"}}
	assert.Equal(t, map[string]any{"size": int64(3)}, g.renderStatus(known))
}
