//go:build e2e

package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
)

func TestKroEdits(t *testing.T) {
	needKro(t)
	operator, home := startUnrestricted(t, adminConfig), newNamespace(t)
	installStandIns(t, sets.New(schema.GroupVersionKind{Group: "edits.example.com", Version: "v1", Kind: "Part"}))
	const others = `{id: base, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: base}, data: {d: "${string(schema.spec.d)}"}}},` +
		`{id: part, includeWhen: ["${schema.spec.d < 0}"], template: {apiVersion: edits.example.com/v1, kind: Part, metadata: {name: part}}}`
	definition := createSoon(t, manifest(t, `{apiVersion: kro.run/v1alpha1, kind: ResourceGraphDefinition, metadata: {name: ledger}, spec: {
		schema: {apiVersion: v1alpha1, kind: Ledger, spec: {d: integer}, status: {share: "${string(10 / int(base.data.d))}", divisor: "${base.data.d}"}},
		resources: [`+others+`, {id: data, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: data}}}]}}`))
	ledger := createSoon(t, manifest(t, `{apiVersion: kro.run/v1alpha1, kind: Ledger, metadata: {namespace: `+home+`, name: l}, spec: {d: 1}}`))
	base, data := objectNamed("v1", "ConfigMap", home, "base"), objectNamed("v1", "ConfigMap", home, "data")
	awaitState(t, ledger, "ACTIVE", "")

	t.Log("only the status field that fails is removed")
	mergeInto(t, ledger, `{spec: {d: 0}}`)
	awaitState(t, ledger, "ERROR", "division by zero")
	assert.Equal(t, []any{nil, "0"}, []any{valueAt(ledger, "status.share"), valueAt(ledger, "status.divisor")})
	mergeInto(t, ledger, `{spec: {d: 2}}`)

	t.Log("an edit may not remove every resource")
	mergeInto(t, definition, `{spec: {resources: null}}`)
	awaitState(t, definition, "Inactive", "spec.resources: Required")

	t.Log("a template that becomes a reference releases its object")
	mergeInto(t, definition, `{spec: {resources: [`+others+`, {id: data, externalRef: {apiVersion: v1, kind: ConfigMap, metadata: {name: data}}}]}}`)
	eventually(t, func(c *assert.CollectT) { assert.True(c, exists(c, data) && len(data.GetOwnerReferences()) == 0) })
	awaitState(t, ledger, "ACTIVE", "")

	t.Log("after a restart with a CRD missing, the instance is not ready and can be deleted")
	operator.kill()
	deleteAndAwait(t, objectNamed("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", "parts.edits.example.com"))
	startUnrestricted(t, adminConfig)
	awaitState(t, ledger, "ERROR", "no revision of the definition can be served")
	require.True(t, exists(t, base))
	deleteAndAwait(t, definition)
	awaitAbsent(t, ledger, base)
	assert.True(t, exists(t, data))
}
