package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/yaml"
)

type outcome struct {
	status         int
	stdout, stderr string
}

func preview(stdin string, args ...string) outcome {
	var stdout, stderr strings.Builder
	status := run(args, time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC), strings.NewReader(stdin), &stdout, &stderr)
	return outcome{status, stdout.String(), stderr.String()}
}

func read(t *testing.T, name string) string {
	data, err := os.ReadFile(name)
	require.NoError(t, err)
	return string(data)
}

// After a deliberate change: go run . > testdata/samples.txt
func TestSamples(t *testing.T) {
	want := outcome{stdout: read(t, "testdata/samples.txt")}
	assert.Equal(t, want, preview(""))
	assert.Equal(t, want, preview("", "samples"))
}

func TestManifestsAsPeopleSaveThem(t *testing.T) {
	clean := read(t, "samples/2-pools.yaml")
	var documents []string
	for document := range strings.SplitSeq(clean, "\n---\n") {
		data, err := yaml.ToJSON([]byte(document))
		require.NoError(t, err)
		documents = append(documents, string(data))
	}
	list := `{"apiVersion":"v1","kind":"List","items":[` + strings.Join(documents, ",") + `]}`
	indented, err := json.MarshalIndent(json.RawMessage(list), "", "\t")
	require.NoError(t, err)

	want := preview(clean, "-")
	require.Contains(t, want.stdout, "cache-station")
	for name, saved := range map[string]string{
		"CRLF":                      strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":                        strings.ReplaceAll(clean, "\n", "\r"),
		"byte-order mark":           "\ufeff" + clean,
		"mark, then separator":      "\ufeff---\n" + clean,
		"empty documents":           "---\n---\n# nothing\n---\n" + clean + "---\n\n---\n",
		"commented separators":      strings.ReplaceAll(clean, "---\n", "--- # next\n"),
		"document end markers":      strings.ReplaceAll(clean, "---\n", "...\n---\n"),
		"no final newline":          strings.TrimSpace(clean),
		"JSON stream":               strings.Join(documents, "\n"),
		"JSON between separators":   strings.Join(documents, "\n---\n"),
		"JSON list":                 list,
		"JSON with a mark and tabs": "\ufeff" + string(indented),
	} {
		t.Run(name, func(t *testing.T) { assert.Equal(t, want, preview(saved, "-")) })
	}
}

func TestABadManifestIsNamedAndTheRestPrint(t *testing.T) {
	database, pools := read(t, "samples/1-database.yaml"), read(t, "samples/2-pools.yaml")
	edit := func(text, from, to string) string {
		require.Contains(t, text, from)
		return strings.Replace(text, from, to, 1)
	}
	var wide []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + database)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for _, tc := range []struct{ name, manifest, want string }{
		{"quoted number", edit(database, "replicas: 3", `replicas: "3"`), `InstanceSet shop/orders: invalid spec: spec.replicas: Invalid value: "3": got a JSON string`},
		{"negative count", edit(database, "replicas: 1", "replicas: -1"), "InstanceSet shop/orders: invalid spec: spec.instances[0].replicas"},
		{"huge count", edit(database, "replicas: 3", "replicas: 2000000000"), "InstanceSet shop/orders: invalid spec: spec.replicas"},
		{"bad quantity", edit(database, "50Gi", "50GB"), "InstanceSet shop/orders: invalid spec: spec.volumeClaimTemplates[0].spec.resources.requests.storage"},
		{"no name", edit(database, "  name: orders\n", ""), "metadata.name: Required"},
		{"no kind", edit(database, "kind: InstanceSet\n", ""), "document 1: apiVersion and kind are required"},
		{"misspelt patch", edit(pools, `image: "nginx:1.27"`, "imag: x"), "spec.topology.pools[1].patch"},
		{"bad pool", edit(pools, "effect: NoSchedule", "effect: [1]"), "NodePool station: invalid spec: spec.taints[0].effect"},
		{"bad syntax", "a: [\n", "document 1: error converting YAML to JSON"},
		{"cut JSON", `{"kind":`, "document 1"},
		{"no object", "just words\n", "document 1: invalid spec: (top level)"},
		{"bad list item", `{"apiVersion":"v1","kind":"List","items":[{}]}`, "document 1: items[0]: apiVersion and kind"},
		{"UTF-16", string(wide), "not UTF-8"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			file := filepath.Join(t.TempDir(), "bad.yaml")
			require.NoError(t, os.WriteFile(file, []byte(tc.manifest), 0o600))
			got := preview("", file, "samples/3-placement.yaml")
			assert.Equal(t, 1, got.status)
			assert.Contains(t, got.stderr, "error: "+file+": ")
			assert.Contains(t, got.stderr, tc.want)
			assert.Contains(t, got.stdout, "lima, osaka")
		})
	}
}

func TestKubectlOutput(t *testing.T) {
	clean := preview("", "samples/1-database.yaml", "samples/3-placement.yaml")
	got := preview(read(t, "testdata/kubectl.yaml"), "-")
	assert.Equal(t, clean.stdout, got.stdout)
	assert.Zero(t, got.status)
	assert.Equal(t, `note: standard input: InstanceSet shop/orders: ignored as misspelt or not modelled: `+
		`[unknown field "spec.configs", unknown field "spec.enableInstanceAPI", unknown field "spec.selector"]`+"\n", got.stderr)
}

func TestAnIgnoredFieldIsNamed(t *testing.T) {
	for _, tc := range []struct{ sample, from, to, want string }{
		{"1-database", "replicas: 3", "replica: 3", "spec.replica"},
		{"1-database", "  offlineInstances", "  offlineinstances", "spec.offlineinstances"},
		{"1-database", "volumeMounts", "volumeMount", "spec.template.spec.containers[0].volumeMount"},
		{"1-database", "  volumeClaimTemplates:\n    - ", "volumeClaimTemplates:\n    - ", "volumeClaimTemplates"},
		{"2-pools", "patch:", "patches:", "spec.topology.pools[1].patches"},
		{"2-pools", "weight", "wieght", "spec.spread.pools[0].wieght"},
		{"4-definition", "schema", "scheme", "spec.scheme"},
	} {
		t.Run(tc.want, func(t *testing.T) {
			got := preview(strings.Replace(read(t, "samples/"+tc.sample+".yaml"), tc.from, tc.to, 1), "-")
			assert.Zero(t, got.status)
			assert.Contains(t, got.stderr, fmt.Sprintf("ignored as misspelt or not modelled: unknown field %q\n", tc.want))
		})
	}
}

func TestNothingIsPlannedFromABadDependency(t *testing.T) {
	pools := read(t, "samples/2-pools.yaml")
	live := preview(pools, "-", "-o", "yaml").stdout
	for _, tc := range []struct{ input, from, to, owner, bad string }{
		{live + pools, "kiosk, effect: NoSchedule", "kiosk, effect: [1]", "YurtAppDaemon shop/cache", "NodePool station"},
		{live + pools, "replicas: 3", `replicas: "3"`, "YurtAppSet shop/gateway", "Deployment shop/gateway-north"},
		{read(t, "samples/3-placement.yaml"), `index: "1"`, "index: 1", "Placement shop/storefront", "PlacementDecision shop/storefront-2"},
	} {
		t.Run(tc.bad, func(t *testing.T) {
			got := preview(strings.Replace(tc.input, tc.from, tc.to, 1), "-")
			assert.Equal(t, 1, got.status)
			assert.Contains(t, got.stderr, tc.owner+": not previewed, since it may depend on "+tc.bad)
			assert.Equal(t, 1, strings.Count(got.stderr, "invalid spec"))
			assert.NotContains(t, got.stdout, tc.owner)
		})
	}
}

func TestASyntaxErrorCostsOneDocument(t *testing.T) {
	got := preview("a: [\n---\n"+read(t, "samples/3-placement.yaml"), "-")
	assert.Equal(t, 1, got.status)
	assert.Contains(t, got.stdout, "lima, osaka\n  Part of the input could not be read")
}

func TestOtherKindsAreSkippedWithANote(t *testing.T) {
	for head, want := range map[string]string{
		"apiVersion: v1, kind: Service":                                   "Service web (v1): nothing to preview",
		`apiVersion: v1, kind: "\e[2JService"`:                            " [2JService web (v1): nothing to preview",
		"apiVersion: workloads.kubeblocks.io/v1alpha1, kind: InstanceSet": "InstanceSet web (workloads.kubeblocks.io/v1alpha1): want InstanceSet (workloads.kubeblocks.io/v1)",
		"apiVersion: apps.openyurt.io/v1beta1, kind: yurtappset": "yurtappset web (apps.openyurt.io/v1beta1): " +
			"want YurtAppSet (apps.openyurt.io/v1alpha1) or YurtAppSet (apps.openyurt.io/v1beta1)",
	} {
		assert.Equal(t, outcome{stderr: "note: standard input: skipped " + want + "\n"}, preview("{"+head+", metadata: {name: web}}", "-"))
	}
}

func TestLiveObjectsTurnThePlanIntoChanges(t *testing.T) {
	manifests := read(t, "samples/2-pools.yaml")
	rendered := preview(manifests, "-", "-o", "yaml")
	require.Zero(t, rendered.status, rendered.stderr)
	live := strings.ReplaceAll(rendered.stdout, "uid: preview-", "uid: live-")

	got := preview(live+strings.Replace(manifests, "nginx:1.27", "nginx:1.28", 1), "-")
	require.Zero(t, got.status, got.stderr)
	assert.Regexp(t, `patch Deployment shop/gateway-south-\w+: .*containers\[proxy\].image`, got.stdout)
	assert.NotRegexp(t, "create Deployment|delete|patch Deployment shop/gateway-north", got.stdout)
}

func TestPoolsFromNodesPastOnePass(t *testing.T) {
	input := `{apiVersion: apps.openyurt.io/v1beta1, kind: YurtAppSet, metadata: {name: web}, spec: {nodepoolSelector: {},
  workload: {workloadTemplate: {deploymentTemplate: {spec: {template: {spec: {containers: [{name: web, image: "web:1"}]}}}}}}}}`
	for i := range 600 {
		input += fmt.Sprintf("\n---\n{apiVersion: v1, kind: Node, metadata: {name: n%d, labels: {zone: z%[1]d}}}", i)
	}
	got := preview(input, "-pool-label", "zone", "-")
	assert.Empty(t, got.stderr)
	assert.Equal(t, 600, strings.Count(got.stdout, "web:1"))
}

func TestAnOwnerBeingDeletedSaysSo(t *testing.T) {
	got := preview(strings.Replace(read(t, "samples/2-pools.yaml"), "name: gateway", "name: gateway\n  deletionTimestamp: 2025-01-01T00:00:00Z", 1), "-")
	assert.Contains(t, got.stdout, "YurtAppSet shop/gateway\n  Next pass:\n    wait: the owner is being deleted\n")
}

func TestUsage(t *testing.T) {
	assert.Equal(t, 2, preview("", "-o", "xml").status)
	assert.Equal(t, 2, preview("", "-unknown").status)
	assert.Equal(t, 0, preview("", "-h").status)
	assert.Equal(t, 1, preview("", "missing.yaml").status)
}
