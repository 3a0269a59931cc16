//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/conditions"
)

// The tests named TestKro… have a control plane to themselves, and run one at a time: an
// operator serves every definition of its cluster.

// kroControllers are the further controllers that they need.
const kroControllers = ",horizontalpodautoscaling,clusterrole-aggregation"

func forKro() bool { return os.Getenv("E2E_KRO") != "" }

func needKro(t *testing.T) {
	t.Helper()
	if !forKro() {
		t.Skip(`run "make e2e-kro"`)
	}
}

// kroData returns a path under KRO_DATA, and skips the test if that is unset.
func kroData(t *testing.T, name string) string {
	t.Helper()
	if needKro(t); os.Getenv("KRO_DATA") == "" {
		t.Skip("KRO_DATA is not set")
	}
	return filepath.Join(os.Getenv("KRO_DATA"), name)
}

// startUnrestricted runs the operator as kro is commonly run: with every right, and deleting CRDs.
func startUnrestricted(t *testing.T, config *rest.Config) *process {
	t.Helper()
	binary, err := installOperator()
	require.NoError(t, err)
	return startBinary(t, binary, proxyAs(t, config, "", true), "-controllers=rgd", "-allow-crd-deletion")
}

func TestKroChainsaw(t *testing.T) {
	folder := kroData(t, "chainsaw")
	tests, err := filepath.Glob(filepath.Join(folder, "*", "chainsaw-test.yaml"))
	require.NoError(t, err)
	require.NotEmpty(t, tests)
	startUnrestricted(t, adminConfig)

	args := []string{"test", "--no-color", "--parallel=12", "--test-dir=" + folder}
	for _, operation := range []string{"apply", "assert", "cleanup", "delete", "error", "exec"} {
		args = append(args, fmt.Sprintf("--%s-timeout=%s", operation, patience))
	}
	chainsaw := exec.CommandContext(t.Context(), os.Getenv("CHAINSAW"), args...)
	chainsaw.Dir = t.TempDir()
	chainsaw.Env = append(os.Environ(), "KUBECONFIG="+filepath.Join(scratch, "kubeconfig"), "PATH="+asset("")+":"+os.Getenv("PATH"))
	output, err := chainsaw.CombinedOutput()
	require.NoError(t, err, "%s", output)
	require.Regexp(t, fmt.Sprintf(`Passed +tests %d\n`, len(tests)), string(output))
	t.Logf("%d tests passed", len(tests))
}

// manifest decodes YAML that may be indented with tabs.
func manifest(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	obj := &unstructured.Unstructured{}
	require.NoError(t, yaml.Unmarshal([]byte("# YAML\n"+strings.ReplaceAll(text, "\t", " ")), obj))
	return obj
}

func objectNamed(apiVersion, kind, namespace, name string) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{Object: map[string]any{"apiVersion": apiVersion, "kind": kind}}
	obj.SetNamespace(namespace)
	obj.SetName(name)
	return obj
}

// createSoon waits for the kind to be served.
func createSoon(t *testing.T, obj *unstructured.Unstructured) *unstructured.Unstructured {
	t.Helper()
	eventually(t, func(c *assert.CollectT) { assert.NoError(c, admin.Create(t.Context(), obj)) })
	return obj
}

func mergeInto(t *testing.T, obj *unstructured.Unstructured, patch string) {
	t.Helper()
	data, err := yaml.ToJSON([]byte("# YAML\n" + patch))
	require.NoError(t, err)
	require.NoError(t, admin.Patch(t.Context(), obj, client.RawPatch(types.MergePatchType, data)))
}

// reread refreshes obj, and returns one of its conditions if that is of its generation.
func reread(t require.TestingT, obj *unstructured.Unstructured, conditionType string) metav1.Condition {
	require.NoError(t, admin.Get(context.Background(), client.ObjectKeyFromObject(obj), obj))
	require.NotNil(t, obj.Object["status"], obj.GetName())
	status, err := reconcilekit.Convert[conditions.Status](obj.Object["status"])
	require.NoError(t, err)
	found := meta.FindStatusCondition(status.Conditions, conditionType)
	require.NotNil(t, found, "%s has no %s: %v", obj.GetName(), conditionType, status)
	require.Equal(t, obj.GetGeneration(), found.ObservedGeneration, obj.GetName())
	return *found
}

// awaitState waits for an instance's or a definition's state, and for a Ready that agrees and has the message.
func awaitState(t *testing.T, obj *unstructured.Unstructured, state, message string) {
	t.Helper()
	eventually(t, func(c *assert.CollectT) {
		ready := reread(c, obj, conditions.Ready)
		assert.Equal(c, state, valueAt(obj, "status.state"), "%s: %s", obj.GetName(), ready.Message)
		assert.Equal(c, strings.EqualFold(state, "active"), ready.Status == metav1.ConditionTrue, "%s: %s", obj.GetName(), ready.Message)
		assert.Contains(c, ready.Message, message)
	})
}

func valueAt(obj *unstructured.Unstructured, path string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(obj.Object, strings.Split(path, ".")...)
	return value
}

// exists refreshes obj if it does.
func exists(t require.TestingT, obj *unstructured.Unstructured) bool {
	err := admin.Get(context.Background(), client.ObjectKeyFromObject(obj), obj)
	require.True(t, err == nil || apierrors.IsNotFound(err), "%v", err)
	return err == nil
}

func awaitAbsent(t *testing.T, objects ...*unstructured.Unstructured) {
	t.Helper()
	for _, obj := range objects {
		eventually(t, func(c *assert.CollectT) {
			assert.False(c, exists(c, obj), "%s %s is still there: %v", obj.GetKind(), obj.GetName(), obj.Object["status"])
		})
	}
}

func deleteAndAwait(t *testing.T, objects ...*unstructured.Unstructured) {
	t.Helper()
	for _, obj := range objects {
		require.NoError(t, admin.Delete(t.Context(), obj))
	}
	awaitAbsent(t, objects...)
}
