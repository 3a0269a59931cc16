package bridge_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit/bridge"
)

func usedPod() *corev1.Pod {
	pod := newPod()
	pod.Labels, pod.Spec.NodeName = map[string]string{"stale": "yes"}, "stale"
	return pod
}

func TestGetLeavesNothingStale(t *testing.T) {
	r, pod := bridge.NewReader(&server{reply: `{"metadata":{"name":"db-1"}}`}), usedPod()
	require.NoError(t, r.Get(t.Context(), types.NamespacedName{Name: "db-1"}, pod))
	assert.Equal(t, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "db-1"}}, pod)
}

func TestFailedReadsLeaveTheTargetAlone(t *testing.T) {
	s := &server{reply: `{"metadata":{"name":"half"},"items":[{},{}]}`, err: errors.New("connection reset")}
	pod, list := usedPod(), &corev1.PodList{Items: []corev1.Pod{*usedPod()}}
	require.ErrorIs(t, bridge.NewReader(s).Get(t.Context(), types.NamespacedName{Name: "db-1"}, pod), s.err)
	require.ErrorIs(t, bridge.NewReader(s).List(t.Context(), "", nil, list), s.err)
	assert.Equal(t, usedPod(), pod)
	assert.Equal(t, []corev1.Pod{*usedPod()}, list.Items)
}

func TestReadsKeepTheKindAskedFor(t *testing.T) {
	s := &server{}
	r, key := bridge.NewReader(s), types.NamespacedName{Namespace: "prod", Name: "a"}
	obj, list, partial := &unstructured.Unstructured{}, &unstructured.UnstructuredList{}, &metav1.PartialObjectMetadata{}
	obj.SetKind("Widget")
	list.SetKind("WidgetList")
	partial.Kind = "Gadget"
	require.NoError(t, errors.Join(r.Get(t.Context(), key, obj), r.List(t.Context(), "", nil, list), r.Get(t.Context(), key, partial)))
	assert.Equal(t, []string{"get Widget prod/a", `list WidgetList in "" matching ""`, "get Gadget prod/a"}, s.calls)
}

func TestList(t *testing.T) {
	served := []corev1.Pod{{ObjectMeta: metav1.ObjectMeta{Name: "db-1"}}}
	for _, tc := range []struct {
		name     string
		selector labels.Selector
		calls    []string
		items    []corev1.Pod
	}{
		{"nil", nil, []string{`list *v1.PodList in "prod" matching ""`}, served},
		{"everything", labels.Everything(), []string{`list *v1.PodList in "prod" matching ""`}, served},
		{"some", labels.SelectorFromSet(labels.Set{"app": "db", "role": ""}), []string{`list *v1.PodList in "prod" matching "app=db,role="`}, served},
		{"nothing", labels.Nothing(), nil, nil},
	} {
		t.Run(tc.name, func(t *testing.T) {
			s := &server{reply: `{"items":[{"metadata":{"name":"db-1"}}]}`}
			list := &corev1.PodList{Items: []corev1.Pod{*usedPod(), *usedPod()}}
			require.NoError(t, bridge.NewReader(s).List(t.Context(), "prod", tc.selector, list))
			assert.Equal(t, tc.calls, s.calls)
			assert.Equal(t, tc.items, list.Items)
		})
	}
}

func TestListRefusesBadArguments(t *testing.T) {
	s := &server{}
	r := bridge.NewReader(s)
	for _, into := range []runtime.Object{nil, (*corev1.PodList)(nil), &corev1.Pod{}} {
		assert.ErrorContains(t, r.List(t.Context(), "", nil, into), "non-nil pointer that implements")
	}
	for _, set := range []labels.Set{{"app": "db,tier=web"}, {"!app": "db"}} {
		err := r.List(t.Context(), "", labels.SelectorFromSet(set), &corev1.PodList{})
		assert.True(t, apierrors.IsBadRequest(err), "%v: %v", set, err)
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, r.List(cancelled, "", labels.Nothing(), &corev1.PodList{}), context.Canceled)
	assert.Empty(t, s.calls)
}
