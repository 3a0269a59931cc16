package poolsync_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
)

// wholeReads counts the reads of a workload as unstructured data, and fails them with err.
type wholeReads struct {
	reconcilekit.Reader
	count int
	err   error
}

func (r *wholeReads) Get(ctx context.Context, key types.NamespacedName, into reconcilekit.Object) error {
	if into.GetObjectKind().GroupVersionKind() == fleetKind.GroupVersionKind {
		if _, whole := into.(*unstructured.Unstructured); whole {
			if r.count++; r.err != nil {
				return r.err
			}
		}
	}
	return r.Reader.Get(ctx, key, into)
}

func TestUnknownFieldsSurviveInWhatAPatchReplacesWhole(t *testing.T) {
	long := func(n int) podEdit { return func(pod *corev1.PodSpec) { pod.Containers[0].Env = variables("A", n) } }
	limit := func(pod *corev1.PodSpec) {
		pod.Containers[0].Resources.Limits = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1")}
	}
	for name, test := range map[string]struct {
		before, after podEdit
		at, want      string
		reads         int
	}{
		"a struct that had no known field":     {nil, limit, "/resources/zz", `"resources":{"limits":{"cpu":"1"},"zz":1}`, 1},
		"a list that takes thousands of edits": {long(1), long(12_000), "/env/0/zz", `"zz":1`, 1},
		"any other edit needs no read":         {limit, limit, "/resources/zz", `"zz":1`, 0},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, &fleetKind, "lyon")
			w.askFor("web:1", test.before)
			w.sync()
			patch := `[{"op":"add","path":"/spec/pods/spec/containers/0` + test.at + `","value":1}]`
			require.NoError(t, w.Patch(ctx, w.workload("lyon"), types.JSONPatchType, []byte(patch)))
			live := &wholeReads{Reader: w.Cluster}
			w.opts.Live = live

			if w.askFor("web:2", test.after); test.reads > 0 {
				live.err = errors.New("no answer")
				require.ErrorIs(t, w.syncWith(w.Cluster), live.err)
				require.Equal(t, "lyon=web:1", w.images())
				live.count, live.err = 0, nil
			}
			w.sync()
			assert.Equal(t, "lyon=web:2", w.images())
			assert.Equal(t, test.reads, live.count)
			stored := &unstructured.Unstructured{}
			stored.SetGroupVersionKind(fleetKind.GroupVersionKind)
			require.NoError(t, w.Get(ctx, types.NamespacedName{Namespace: namespace, Name: w.workload("lyon").GetName()}, stored))
			data, err := json.Marshal(stored)
			require.NoError(t, err)
			assert.Equal(t, 1, bytes.Count(data, []byte(test.want)))
			w.requireSilent()
		})
	}
}
