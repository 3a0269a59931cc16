package poolsync_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/pool"
)

// applyTo patches the JSON of a workload, as a server would that knows more fields than we do.
func applyTo(t *testing.T, stored string, step reconcilekit.Step) string {
	var data []byte
	var err error
	switch step.PatchType {
	case types.StrategicMergePatchType:
		data, err = strategicpatch.StrategicMergePatch([]byte(stored), step.Patch, step.Object)
	case types.MergePatchType:
		data, err = jsonpatch.MergePatch([]byte(stored), step.Patch)
	default:
		patch, decodeErr := jsonpatch.DecodePatch(step.Patch)
		require.NoError(t, decodeErr)
		data, err = patch.Apply([]byte(stored))
	}
	require.NoError(t, err)
	return string(data)
}

func TestUnknownFieldsSurviveInEveryList(t *testing.T) {
	tolerate := func(keys ...string) podEdit {
		return func(pod *corev1.PodSpec) {
			for _, key := range keys {
				pod.Tolerations = append(pod.Tolerations, corev1.Toleration{Key: key})
			}
		}
	}
	listen := func(protocols ...corev1.Protocol) podEdit {
		return func(pod *corev1.PodSpec) {
			pod.Containers[0].Ports = nil
			for _, protocol := range protocols {
				pod.Containers[0].Ports = append(pod.Containers[0].Ports, corev1.ContainerPort{ContainerPort: 53, Protocol: protocol})
			}
		}
	}
	long := func(n int) podEdit { return func(pod *corev1.PodSpec) { pod.Containers[0].Env = variables("A", n) } }
	for reason, c := range map[string]struct {
		before, after podEdit
		beside        string
	}{
		"a container":            {beside: `"name":"main"`},
		"a list with no key":     {tolerate("a", "b", "c"), tolerate("d", "c", "b"), `"key":"b"`},
		"a repeated key":         {listen("", "UDP"), listen("UDP", "SCTP", ""), `"protocol":"UDP"`},
		"a long list":            {long(200), long(201), `"name":"` + variables("A", 1)[0].Name + `"`},
		"around a long list":     {long(200), long(201), `"name":"main"`},
		"around a very long one": {long(1), long(12_000), `"name":"main"`},
	} {
		t.Run(reason, func(t *testing.T) {
			forKinds(t, allKinds, func(t *testing.T, kind *pool.Kind) {
				w := newWorld(t, kind, "lyon")
				w.askFor("web:1", c.before)
				w.sync()
				stored, err := json.Marshal(w.workload("lyon"))
				require.NoError(t, err)
				require.Contains(t, string(stored), c.beside)

				w.askFor("web:2", c.after)
				w.sync()
				step := w.last.Steps[slices.IndexFunc(w.last.Steps, func(s reconcilekit.Step) bool { return s.Reason == pool.ReasonUpdate })]
				assert.Less(t, strings.Count(string(step.Patch), `"op":`), 10_000)
				got := applyTo(t, strings.Replace(string(stored), c.beside, c.beside+`,"zz":1`, 1), step)
				assert.Contains(t, got, `"zz":1`)
				assert.Equal(t, "web:2", w.container("lyon").Image)
				w.requireSilent()
				if err := w.Patch(ctx, step.Object, step.PatchType, step.Patch); !apierrors.IsInvalid(err) {
					assert.True(t, apierrors.IsConflict(err), "the patch has no precondition: %v", err)
				}
			})
		})
	}
}
