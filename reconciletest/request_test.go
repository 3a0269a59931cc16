package reconciletest_test

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/reconciletest"
)

// lastWriter is a field manager under which whoever wrote last owns everything.
func lastWriter(w reconciletest.FieldWrite) (*unstructured.Unstructured, error) {
	result := w.Sent
	if reflect.DeepEqual(w.Sent, w.Live) {
		return result, nil
	}
	if w.Apply {
		if owners := w.Live.GetManagedFields(); len(owners) > 0 && owners[0].Manager != w.Manager && !w.Force {
			return nil, errors.New("not yours")
		}
		result = w.Live
		result.Object["data"] = w.Sent.Object["data"]
	}
	result.SetManagedFields([]metav1.ManagedFieldsEntry{{Manager: w.Manager, Operation: metav1.ManagedFieldsOperationUpdate, Subresource: w.Subresource, Time: &w.Time}})
	return result, nil
}

func applied(manager, value string) reconciletest.Request {
	return reconciletest.Request{Verb: reconciletest.Apply, Manager: manager, Object: &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "v1", "kind": "ConfigMap", "metadata": map[string]any{"namespace": namespace, "name": "a"}, "data": map[string]any{"k": value},
	}}}
}

func TestSendMakesOneCall(t *testing.T) {
	patch := []byte(`{"spec":{"size":1},"status":{"seen":2}}`)
	for call, c := range map[string]struct {
		request reconciletest.Request
		writes  string
	}{
		"create Widget shop/b":         {reconciletest.Request{Verb: reconciletest.Create, Object: widget("b")}, "[create Widget shop/b]"},
		"dry-run create Widget shop/b": {reconciletest.Request{Verb: reconciletest.Create, Object: widget("b"), DryRun: true}, "[]"},
		"dry-run delete Widget shop/a": {reconciletest.Request{Verb: reconciletest.Delete, Object: widget("a"), DryRun: true}, "[]"},
		"update ConfigMap shop/a":      {reconciletest.Request{Verb: reconciletest.Update, Object: configMap("a")}, "[update ConfigMap shop/a (no change)]"},
		"patch status Widget shop/a": {
			reconciletest.Request{Verb: reconciletest.Patch, Subresource: "status", Object: widget("a"), PatchType: types.MergePatchType, Patch: patch},
			"[patch status Widget shop/a (status.seen)]",
		},
		"sweep Widget shop": {reconciletest.Request{Verb: "sweep", Object: widget(""), Steps: func(direct *reconciletest.Client) error {
			return errors.Join(direct.Delete(t.Context(), widget("a")), direct.Delete(t.Context(), configMap("a")))
		}}, "[delete Widget shop/a delete ConfigMap shop/a]"},
	} {
		t.Run(call, func(t *testing.T) {
			cluster := reconciletest.NewCluster(widget("a"), configMap("a"))
			var calls []string
			require.NoError(t, cluster.Intercept(func(call reconciletest.Call, do func() error) error {
				calls = append(calls, call.String())
				return do()
			}).Send(t.Context(), c.request))
			assert.Equal(t, []string{call}, calls)
			assert.Equal(t, c.writes, fmt.Sprint(cluster.Writes()))
			if c.request.DryRun {
				assert.Empty(t, reconciletest.Diff(reconciletest.NewCluster(widget("a"), configMap("a")), cluster, nil))
			}
		})
	}
}

func TestSendRefusesWhatItDoesNotKnow(t *testing.T) {
	cluster := reconciletest.NewCluster(configMap("a"))
	for _, r := range []reconciletest.Request{
		{Verb: reconciletest.Get}, {Verb: reconciletest.Apply}, {Verb: reconciletest.Update, Subresource: "resize"}, {Verb: reconciletest.Delete, Subresource: "status"},
	} {
		r.Object = configMap("a")
		assert.ErrorContains(t, cluster.Send(t.Context(), r), "cannot", r.Verb)
	}
	assert.ErrorIs(t, cluster.Send(t.Context(), applied("one", "1")), errors.ErrUnsupported)
}

func TestAGracePeriodCanOnlyBeShortened(t *testing.T) {
	pod := &corev1.Pod{ObjectMeta: named("a"), Spec: template("db:1").Spec}
	pod.Spec.NodeName = "node"
	cluster := reconciletest.NewCluster(pod)
	for _, c := range []struct{ asked, want int64 }{{60, 60}, {90, 60}, {5, 5}, {-1, 1}} {
		require.NoError(t, cluster.Send(t.Context(), reconciletest.Request{Verb: reconciletest.Delete, Object: pod, GracePeriodSeconds: ptr.To(c.asked)}))
		require.NoError(t, cluster.Get(t.Context(), key("a"), pod))
		assert.Equal(t, time.Duration(c.want)*time.Second, pod.DeletionTimestamp.Sub(cluster.Clock().Now()))
	}
}

func TestManageFields(t *testing.T) {
	ctx, cluster := t.Context(), reconciletest.NewCluster()
	cluster.ManageFields(lastWriter)
	require.NoError(t, cluster.Send(ctx, applied("one", "1")))
	require.NoError(t, cluster.Advance(ctx, time.Hour))
	require.NoError(t, cluster.Send(ctx, applied("one", "1")))
	assert.False(t, cluster.Writes()[1].Changed(), "a new time alone is no change")

	config := configMap("a")
	require.NoError(t, cluster.Patch(ctx, config, types.MergePatchType, []byte(`{"data":{"k":"2"}}`)))
	assert.Equal(t, reconciletest.Test, config.ManagedFields[0].Manager)
	assert.Equal(t, "patch ConfigMap shop/a (data.k)", cluster.Writes()[2].String())
	request := applied("one", "1")
	assert.EqualError(t, cluster.Send(ctx, request), "not yours")
	request.Force = true
	require.NoError(t, cluster.Send(ctx, request))
	assert.Empty(t, reconciletest.Diff(reconciletest.NewCluster(&corev1.ConfigMap{ObjectMeta: named("a"), Data: map[string]string{"k": "1"}}), cluster, nil))

	pod := &corev1.Pod{ObjectMeta: named("a"), Spec: template("db:1").Spec}
	require.NoError(t, cluster.Create(ctx, pod))
	require.NoError(t, cluster.Advance(ctx, 0))
	require.NoError(t, cluster.Get(ctx, key("a"), pod))
	assert.Equal(t, "kubelet status", pod.ManagedFields[0].Manager+" "+pod.ManagedFields[0].Subresource)

	require.NoError(t, cluster.Delete(ctx, configMap("a")))
	request.Object.SetUID("gone")
	assert.True(t, apierrors.IsConflict(cluster.Send(ctx, request)))
}

func TestASettledPassMayApply(t *testing.T) {
	_, err := reconciletest.Scenario{
		Setup: func() *reconciletest.Cluster { return reconciletest.NewCluster() },
		Start: func(env reconciletest.Env) reconciletest.ReconcileFunc {
			env.Client.ManageFields(lastWriter)
			return func(ctx context.Context) (time.Duration, error) { return 0, env.Client.Send(ctx, applied("", "1")) }
		},
	}.Explore(t.Context())
	assert.NoError(t, err)
}

func TestKinds(t *testing.T) {
	crd := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": map[string]any{"name": "gadgets.example.com"},
		"spec": map[string]any{"group": "example.com", "scope": "Cluster", "names": map[string]any{"kind": "Gadget"}, "versions": []any{
			map[string]any{"name": "v1", "served": false}, map[string]any{"name": "v2", "served": true},
		}},
	}}
	var got []string
	for _, kind := range reconciletest.NewCluster(crd, widget("a")).Kinds() {
		if kind.Group == "example.com" || kind.Kind == "Node" || kind.Kind == "Pod" {
			got = append(got, fmt.Sprint(kind.Kind, " ", kind.Version, " ", kind.Namespaced, " ", kind.CRD != nil))
		}
	}
	assert.Equal(t, []string{"Node v1 false false", "Pod v1 true false", "Gadget v2 false true", "Widget v1 true false"}, got)
	assert.Empty(t, new(reconciletest.Client).Kinds())
}
