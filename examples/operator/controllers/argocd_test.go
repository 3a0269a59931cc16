package controllers

import (
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	lua "github.com/yuin/gopher-lua"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// The script is the one in the manual, and the statuses are those that real passes write.
func TestArgoCDHealth(t *testing.T) {
	page, err := os.ReadFile("../../../docs/operator.md")
	require.NoError(t, err)
	block := regexp.MustCompile("(?s)## Argo CD.*?```yaml\n(.*?)```").FindSubmatch(page)
	require.NotNil(t, block)
	var config corev1.ConfigMap
	require.NoError(t, yaml.UnmarshalStrict(block[1], &config))
	script := config.Data["resource.customizations.health.quickstart.reconcilekit.io_Cache"]

	s := newServed(t)
	onePass := func() { _, _ = s.pass(&s.Client) } // its error is in the status
	for _, step := range []struct {
		name, status, message string
		do                    func()
	}{
		{"no status", "Progressing", "waiting for the operator", func() {}},
		{"starting", "Progressing", "db-0", onePass},
		{"ready", "Healthy", "", s.settle},
		{"an edit that was not seen", "Progressing", "waiting for the operator", func() { s.edit(func() { s.db.Spec.MinReadySeconds = -1 }) }},
		{"invalid", "Degraded", "spec.minReadySeconds", onePass},
		{"a fix that was not seen", "Progressing", "waiting for the operator", func() {
			s.edit(func() { s.db.Spec.MinReadySeconds, s.db.Spec.Paused, s.db.Spec.Replicas = 0, true, new(int32(2)) })
		}},
		{"paused", "Suspended", "spec.paused", onePass},
		{"resumed", "Healthy", "", func() { s.edit(func() { s.db.Spec.Paused = false }); s.settle() }},
	} {
		step.do()
		s.edit(func() {})
		obj, err := runtime.DefaultUnstructuredConverter.ToUnstructured(s.db)
		require.NoError(t, err)
		status, message := health(t, script, obj)
		assert.Equal(t, step.status, status, step.name)
		assert.Contains(t, message, step.message, step.name)
	}
	status, _ := health(t, script, map[string]any{"metadata": map[string]any{"generation": int64(1)}, "status": map[string]any{"observedGeneration": int64(-1)}})
	assert.Equal(t, "Progressing", status, "the CRD's default")
}

// health opens only Lua's base library, since Argo CD leaves most others closed by default.
func health(t *testing.T, script string, obj map[string]any) (status, message string) {
	vm := lua.NewState(lua.Options{SkipOpenLibs: true})
	defer vm.Close()
	require.NoError(t, vm.CallByParam(lua.P{Fn: vm.NewFunction(lua.OpenBase), Protect: true}))
	vm.SetGlobal("obj", toLua(vm, obj))
	require.NoError(t, vm.DoString(script))
	result := vm.CheckTable(-1)
	return result.RawGetString("status").String(), lua.LVAsString(result.RawGetString("message"))
}

func toLua(vm *lua.LState, value any) lua.LValue {
	table := vm.NewTable()
	switch value := value.(type) {
	case map[string]any:
		for key, item := range value {
			table.RawSetString(key, toLua(vm, item))
		}
	case []any:
		for _, item := range value {
			table.Append(toLua(vm, item))
		}
	case string:
		return lua.LString(value)
	case int64:
		return lua.LNumber(value)
	case bool:
		return lua.LBool(value)
	default:
		return lua.LNil
	}
	return table
}
