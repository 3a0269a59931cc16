package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAStatefulSetShowsItsAdoption(t *testing.T) {
	sample := read(t, "samples/5-statefulset.yaml")
	manifest, _, _ := strings.Cut(sample, "---\n")
	converted := preview(sample, "-", "-o", "yaml").stdout
	require.Contains(t, converted, "kind: InstanceSet")
	edit := func(text, from, to string) string {
		require.Contains(t, text, from)
		return strings.Replace(text, from, to, 1)
	}
	for name, c := range map[string]struct{ input, want string }{
		"a field that differs": {sample, `(?s)ledger-0 .* is outdated\n.*ledger-1 .* keeps running\n.*Pod bank/ledger-0: [^\n]* differs in spec.containers\[postgres\].env\[MAX_CONNECTIONS\].value\n`},
		"no pods":              {manifest, `(?s)ledger-0 .* has no pod.*The input has none of its pods`},
		"too few replicas":     {edit(sample, "replicas: 2", "replicas: 1"), "ledger-1 matches spec.adopt, but is not an instance"},
		"other PVCs":           {edit(sample, "metadata: {name: data}", "metadata: {name: disk}"), `(?s)is not adopted.*would lose it for an empty disk-ledger-0`},
		"another's pod":        {edit(sample, "kind: StatefulSet, name: ledger", "kind: Cluster, name: ledger"), `(?s)is not adopted.*is controlled by Cluster ledger`},
		"Helm's label":         {edit(sample, "      labels: {app: ledger}", "      labels: {app: ledger, app.kubernetes.io/managed-by: Helm}"), "Keys.ManagedBy reconcilekit.io/managed-by"},
		"its own conversion":   {converted + sample, `(?s)StatefulSet bank/ledger.*ledger-1 [^\n]* keeps running.*that of the input's InstanceSet`},
		"a set that differs":   {edit(converted, "postgres:16.6", "postgres:17") + sample, `Pod bank/ledger-1: .* differs in spec.containers\[postgres\].image\n`},
	} {
		t.Run(name, func(t *testing.T) {
			got := preview(c.input, "-")
			assert.Equal(t, outcome{stdout: got.stdout}, got)
			assert.Regexp(t, c.want, got.stdout)
		})
	}

	unfit := edit(sample, "  serviceName: ledger\n", "")
	got := preview(unfit, "-")
	assert.Equal(t, 1, got.status)
	assert.Contains(t, got.stderr, "StatefulSet bank/ledger: cannot be adopted: invalid spec: spec.serviceName: Required")
	got = preview(unfit, "-", "samples/2-pools.yaml")
	assert.Zero(t, got.status, "it only came along")
	assert.Contains(t, got.stdout, "Cannot be adopted: invalid spec: spec.serviceName")

	got = preview(edit(sample, `value: "100"`, "value: 100"), "-")
	assert.Empty(t, got.stdout)
	assert.Contains(t, got.stderr, "not previewed, since it may depend on Pod bank/ledger-0")

	got = preview(edit(sample, "namespace: bank", "namespace: BANK"), "-")
	assert.Empty(t, got.stdout)
	assert.Contains(t, got.stderr, `metadata.namespace: Invalid value: "BANK"`)

	ofPool := edit(manifest, "  name: ledger\n", "  name: ledger\n  ownerReferences: [{apiVersion: apps.openyurt.io/v1alpha1, kind: YurtAppSet, name: a, controller: true}]\n")
	assert.NotContains(t, preview(ofPool, "-", "samples/2-pools.yaml").stdout, "ledger")
}
