package bridge_test

import (
	"errors"
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit/bridge"
)

// knowing is a client that can tell the kind of a Go type.
type knowing struct {
	*server
	err error
}

func (k knowing) GroupVersionKindFor(obj runtime.Object) (schema.GroupVersionKind, error) {
	return corev1.SchemeGroupVersion.WithKind(reflect.TypeOf(obj).Elem().Name()), k.err
}

// The server's log has a Go type for a typed read, and a kind for an unstructured one.
func TestLiveReadsUnstructuredData(t *testing.T) {
	s, pod, list := &server{reply: `{"kind":"Pod","metadata":{"name":"db-1"}}`}, usedPod(), &corev1.PodList{}
	live := bridge.NewClient(knowing{server: s}).Live()
	require.NoError(t, live.Get(t.Context(), types.NamespacedName{Namespace: "prod", Name: "db-1"}, pod))
	assert.Equal(t, []string{"db-1", ""}, []string{pod.Name, pod.Spec.NodeName})

	s.reply = `{"kind":"PodList","items":[{"metadata":{"name":"db-2"}}]}`
	require.NoError(t, live.List(t.Context(), "prod", labels.SelectorFromSet(labels.Set{"a": "b"}), list))
	require.Len(t, list.Items, 1)
	assert.Equal(t, "db-2", list.Items[0].Name)
	assert.Equal(t, []string{"get Pod prod/db-1", `list PodList in "prod" matching "a=b"`}, s.calls)
}

func TestLiveFails(t *testing.T) {
	for want, c := range map[string]knowing{
		"not in the scheme":   {server: &server{}, err: errors.New("not in the scheme")},
		"connection reset":    {server: &server{err: errors.New("connection reset")}},
		"set the Live option": {server: &server{reply: `{"kind":"PodList","metadata":{"continue":"continue-not-supported"}}`}},
	} {
		assert.ErrorContains(t, bridge.NewClient(c).Live().List(t.Context(), "", nil, &corev1.PodList{}), want)
	}
}

func TestNoLiveWithoutKinds(t *testing.T) {
	assert.True(t, bridge.NewClient(&server{}).Live() == nil)
	assert.True(t, new(bridge.Client).Live() == nil)
}
