package repocheck

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	module = "github.com/reconcilekit/reconcilekit"
	kro    = "github.com/kubernetes-sigs/kro"
)

var repo = os.DirFS("../..")

// layers lists folders from the top down. Any other folder under internal is a
// leaf, beside the root package.
var layers = [][]string{
	{"examples", "internal/cmd", "internal/soak"},
	{"ctrlkit"},
	documented,
	{"internal/contract", "reconciletest", "bridge"},
	{"internal/poolsync"},
	{"children"},
	{"pool"},
	{"internal/canary"},
	{"conditions", "rollout"},
}

var (
	documented  = []string{"instanceset", "adapter", "workload", "rgdconditions", "placement"}
	testSupport = []string{"reconciletest", "bridge", "internal/contract", "internal/casefile", "internal/soak"}
	allowed     = []string{"k8s.io/api", "k8s.io/apimachinery", "k8s.io/utils", "gopkg.in/evanphx/json-patch.v4"}
	previewOnly = []string{"golang.org/x/text", "go.yaml.in/yaml/v3", "sigs.k8s.io/json"} // which apimachinery needs anyway
	testsOnly   = []string{"github.com/stretchr/testify", "github.com/google/go-cmp"}
	kroPackages = []string{kro + "/pkg/graph", kro + "/pkg/runtime", kro + "/api/v1alpha1"} // the last for the others' signatures
	upstreams   = []string{"github.com/apecloud", "github.com/openyurtio", kro, "github.com/kro-run", "open-cluster-management.io"}
)

// under returns the first of roots that holds pkg, or "".
func under(pkg string, roots ...string) string {
	for _, root := range roots {
		if pkg == root || strings.HasPrefix(pkg, root+"/") {
			return root
		}
	}
	return ""
}

func layerOf(pkg string) int {
	if i := slices.IndexFunc(layers, func(roots []string) bool { return under(pkg, roots...) != "" }); i >= 0 {
		return i
	}
	return len(layers)
}

// violation says why file may not import imported, or returns "".
func violation(file, imported string) string {
	from, inTest := path.Dir(file), strings.HasSuffix(file, "_test.go")
	host, _, _ := strings.Cut(imported, "/")
	switch {
	case imported == "unsafe":
		return "unsafe is not used here"
	case from == "examples/operator/delivery" && imported == "open-cluster-management.io/api/work/v1":
		return "" // it renders a ManifestWork as a user would
	case !strings.Contains(host, "."):
		return ""
	case from == "examples/operator/rgd" && slices.Contains(kroPackages, imported):
		return ""
	case under(from, "examples/operator") != "":
		if under(imported, upstreams...) != "" && (!inTest || under(imported, "open-cluster-management.io/api") == "") {
			return "upstream code stays out"
		}
		return ""
	case under(from, "ctrlkit") != "":
		if under(imported, upstreams...) != "" || under(imported, module+"/examples") != "" {
			return "upstream code and the examples stay out"
		}
		if under(imported, module+"/internal") != "" && !inTest && !strings.Contains(from, "/testdata/") {
			return "users may pair ctrlkit with a newer root, whose internals differ"
		}
		return ""
	case under(imported, module) != "":
		return layerViolation(from, strings.TrimPrefix(strings.TrimPrefix(imported, module), "/"), inTest)
	case under(imported, allowed...) != "", under(imported, testsOnly...) != "" && (inTest || from == "internal/contract"):
		return ""
	case from == "examples/preview" && under(imported, previewOnly...) != "":
		return ""
	}
	return "the root module may not depend on it"
}

func layerViolation(from, to string, inTest bool) string {
	a, b := under(from, documented...), under(to, documented...)
	switch {
	case a != "" && b != "" && a != b:
		return "the documented packages never import each other"
	case under(to, testSupport...) != "" && inTest:
		return ""
	case under(to, testSupport...) != "" && under(from, testSupport...) == "" && layerOf(from) > 0:
		return "only tests and examples import it"
	case layerOf(to) < layerOf(from) && !inTest:
		return "imports point down the layers"
	}
	return ""
}

// filesEnding returns the repository's files with the given suffix.
func filesEnding(t *testing.T, suffix string) (files []string) {
	require.NoError(t, fs.WalkDir(repo, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && name != "." && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		if strings.HasSuffix(name, suffix) {
			files = append(files, name)
		}
		return err
	}))
	require.NotEmpty(t, files)
	return files
}

func read(t *testing.T, name string) string {
	data, err := fs.ReadFile(repo, name)
	require.NoError(t, err)
	return string(data)
}

func TestImportsFollowTheLayers(t *testing.T) {
	for _, name := range filesEnding(t, ".go") {
		if top, _, nested := strings.Cut(name, "/"); nested && top != "internal" && layerOf(top) == len(layers) {
			t.Errorf("%s: give %s a layer", name, top)
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, read(t, name), parser.ImportsOnly)
		require.NoError(t, err)
		for _, spec := range file.Imports {
			imported, err := strconv.Unquote(spec.Path.Value)
			require.NoError(t, err)
			assert.Empty(t, violation(name, imported), "%s imports %s", name, imported)
		}
	}
}

func TestTheRulesRefuse(t *testing.T) {
	for file, imported := range map[string]string{
		"adapter/a.go":                module + "/workload",
		"workload/v1beta1/a_test.go":  module + "/adapter",
		"pool/a.go":                   module + "/internal/poolsync",
		"children/a.go":               module + "/instanceset",
		"plan.go":                     module + "/conditions",
		"instanceset/a.go":            module + "/reconciletest",
		"reconciletest/a.go":          module + "/instanceset",
		"bridge/a_test.go":            "sigs.k8s.io/controller-runtime",
		"examples/preview/a.go":       "sigs.k8s.io/yaml",
		"conditions/a.go":             "github.com/stretchr/testify/assert",
		"convert.go":                  "go.yaml.in/yaml/v3",
		"ctrlkit/a.go":                module + "/examples/operator/controllers",
		"ctrlkit/b.go":                module + "/internal/decode",
		"instanceset/b.go":            module + "/ctrlkit",
		"rollout/a.go":                "unsafe",
		"placement/a.go":              "k8s.io/apiserver",
		"examples/operator/a.go":      "open-cluster-management.io/api/cluster/v1beta1",
		"examples/operator/b.go":      kro + "/pkg/graph",
		"examples/operator/rgd/a.go":  kro + "/pkg/controller/instance",
		"examples/operator/a_test.go": "open-cluster-management.io/sdk-go",
	} {
		assert.NotEmpty(t, violation(file, imported), "%s imports %s", file, imported)
	}
}
