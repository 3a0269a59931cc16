package main

import (
	"encoding/binary"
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

func utf16Of(text string, order binary.AppendByteOrder) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		data = order.AppendUint16(data, unit)
	}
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
		"UTF-16LE":                  utf16Of(strings.ReplaceAll(clean, "\n", "\r\n"), binary.LittleEndian),
		"UTF-16BE":                  utf16Of(clean, binary.BigEndian),
		"JSON in UTF-16":            utf16Of(list, binary.LittleEndian),
		"an end marker last":        clean + "...\n# the end\n",
		"JSON's own escapes":        strings.Replace(list, `"kind":"List"`, `"kind":"List","note":"\/\ud83d\ude00"`, 1),
		"a last line of 4096 bytes": strings.Join(documents[:len(documents)-1], "\n---\n") + fmt.Sprintf("\n---\n%4096s", documents[len(documents)-1]),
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
	for _, tc := range []struct{ name, manifest, want string }{
		{"quoted number", edit(database, "replicas: 3", `replicas: "3"`), `InstanceSet shop/orders: invalid spec: spec.replicas: Invalid value: got a JSON string`},
		{"negative count", edit(database, "replicas: 1", "replicas: -1"), "InstanceSet shop/orders: invalid spec: spec.instances[0].replicas"},
		{"huge count", edit(database, "replicas: 3", "replicas: 2000000000"), "InstanceSet shop/orders: invalid spec: spec.replicas"},
		{"bad quantity", edit(database, "50Gi", "50GB"), "InstanceSet shop/orders: invalid spec: spec.volumeClaimTemplates[0].spec.resources.requests.storage"},
		{"no name", edit(database, "  name: orders\n", ""), "metadata.name: Required"},
		{"no kind", edit(database, "kind: InstanceSet\n", ""), "document 1: apiVersion and kind are required"},
		{"misspelt patch", edit(pools, `image: "nginx:1.27"`, "imag: x"), "spec.topology.pools[1].patch"},
		{"bad pool", edit(pools, "effect: NoSchedule", "effect: [1]"), "NodePool station: invalid spec: spec.taints[0].effect"},
		{"kind in another case", edit(pools, "kind: YurtAppSet", "kind: yurtappset"), "yurtappset shop/gateway: no cluster has this kind: " +
			"want YurtAppSet (apps.openyurt.io/v1alpha1) or YurtAppSet (apps.openyurt.io/v1beta1)"},
		{"kind that is no name", `{apiVersion: v1, kind: "\e[2JService", metadata: {name: web}}`, " [2JService web: no cluster has this kind"},
		{"bad syntax", "a: [\n", "document 1: error converting YAML to JSON"},
		{"cut JSON", `{"kind":`, "document 1"},
		{"no object", "just words\n", "document 1: invalid spec: (top level)"},
		{"bad list item", `{"apiVersion":"v1","kind":"List","items":[{}]}`, "document 1: items[0]: apiVersion and kind"},
		{"Latin-1", "# caf\xe9\n" + database, "save it as UTF-8 or UTF-16"},
		{"no separator", database + pools, `mapping key "apiVersion" already defined at line 2: if these are two manifests, put a line with ---`},
		{"an end marker for a separator", database + "...\n" + pools, "text follows the end of the document"},
		{"two objects in braces", "{apiVersion: v1, kind: A}\n{apiVersion: v1, kind: B}\n", "text follows the end of the document"},
		{"a repeated key", database + "  replicas: 0\n", `mapping key "replicas" already defined`},
		{"a repeated key in JSON", `{"apiVersion":"v1","kind":"A"} {"apiVersion":"v1","kind":"A","kind":"B"}`, `document 2: duplicate field "kind"`},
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
		{"4-definition", "resources:", "resource:", "spec.resource"},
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
		"apiVersion: v1, kind: Service": "Service web (v1): nothing to preview",
		"apiVersion: apps.kubeblocks.io/v1, kind: InstanceSet": "InstanceSet web (apps.kubeblocks.io/v1): " +
			"want InstanceSet (workloads.kubeblocks.io/v1) or InstanceSet (workloads.kubeblocks.io/v1alpha1)",
	} {
		skipped, note := "{"+head+", metadata: {name: web}}", "note: standard input: skipped "+want+"\n"
		assert.Equal(t, outcome{status: 1, stderr: note + nothingToPreview}, preview(skipped, "-"))
		got := preview(skipped, "-", "samples/3-placement.yaml")
		assert.Equal(t, note, got.stderr)
		assert.Zero(t, got.status)
	}
}

const nothingToPreview = "error: the input holds no manifest that can be previewed\n"

func TestEmptyInputFails(t *testing.T) {
	for _, got := range []outcome{preview("", "-"), preview("# nothing\n---\n", "-"), preview("", t.TempDir())} {
		assert.Equal(t, outcome{status: 1, stderr: nothingToPreview}, got)
	}
}

func TestAMergeKeyRepeatsNothing(t *testing.T) {
	got := preview(strings.Replace(read(t, "samples/1-database.yaml"), "      containers:\n",
		"      containers:\n        - &first {name: a, image: 'side:1'}\n        - {<<: *first, name: b}\n", 1), "-")
	assert.Empty(t, got.stderr)
	assert.Contains(t, got.stdout, "side:1, side:1, postgres:16.6")
}

func TestAnInstanceSetOfV1alpha1(t *testing.T) {
	const set = `{apiVersion: workloads.kubeblocks.io/%s, kind: InstanceSet, metadata: {name: db}, spec: {replicas: 3,
  template: {spec: {containers: [{name: main, image: "db:1"}, {name: side, image: "side:1"}]}}, %s}}`
	want := preview(fmt.Sprintf(set, "v1", `ordinals: {discrete: [4, 7]}, instances: [{name: big, images: {main: "db:2"}}],
  roles: [{name: learner}, {name: witness, updatePriority: 1, participatesInQuorum: true},
    {name: follower, updatePriority: 2, participatesInQuorum: true}, {name: leader, updatePriority: 3, participatesInQuorum: true}]`), "-")
	require.Contains(t, want.stdout, "learner, witness (votes), follower (votes), leader (votes)")
	require.Regexp(t, `db-7 .*\n.*db-big-0 +big +db:2, side:1|db-big-0 +big +db:2, side:1(?s).*db-7 `, want.stdout)

	assert.Equal(t, want, preview(fmt.Sprintf(set, "v1alpha1", `defaultTemplateOrdinals: {discrete: [4, 7]}, instances: [{name: big, image: "db:2"}],
  updateStrategy: {type: OnDelete}, roles: [{name: leader, isLeader: true, canVote: true, accessMode: ReadWrite},
    {name: follower, accessMode: Readonly}, {name: witness, canVote: true, accessMode: None}, {name: learner, canVote: false}]`), "-"))
	assert.Contains(t, preview(fmt.Sprintf(set, "v1alpha1", `roles: [{name: a, isleader: true}]`), "-").stderr, `unknown field "spec.roles[0].isleader"`)
	for fields, want := range map[string]string{`roles: [{name: a, canVote: "no"}]`: "spec.roles[0].canVote", `roles: [null]`: "spec.roles[0].name"} {
		got := preview(fmt.Sprintf(set, "v1alpha1", fields), "-")
		assert.Equal(t, 1, got.status)
		assert.Contains(t, got.stderr, want)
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
