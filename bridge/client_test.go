package bridge_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/bridge"
)

// objectCalls are the methods that take an object, by the call that they make for pod db-0.
var objectCalls = map[string]func(*bridge.Client, context.Context, reconcilekit.Object) error{
	"create db-0":           (*bridge.Client).Create,
	"update db-0":           (*bridge.Client).Update,
	"update status of db-0": (*bridge.Client).UpdateStatus,
	"delete db-0 in Background if uid=any version=any": (*bridge.Client).Delete,
	`patch db-0 with application/merge-patch+json {"a":"%s"}`: func(c *bridge.Client, ctx context.Context, obj reconcilekit.Object) error {
		return c.Patch(ctx, obj, types.MergePatchType, []byte(`{"a":"%s"}`))
	},
	"get *v1.Pod prod/db-0": func(c *bridge.Client, ctx context.Context, obj reconcilekit.Object) error {
		return c.Get(ctx, types.NamespacedName{Namespace: "prod", Name: "db-0"}, obj)
	},
}

func newPod() *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "prod", Name: "db-0"}}
}

func TestCallsReachTheFramework(t *testing.T) {
	for want, call := range objectCalls {
		t.Run(want, func(t *testing.T) {
			s := &server{reply: `{"metadata":{"resourceVersion":"7"}}`}
			c, pod := bridge.NewClient(client(s)), newPod()
			require.NoError(t, call(c, t.Context(), pod))
			assert.Equal(t, []string{want}, s.calls)
			assert.Equal(t, "7", pod.ResourceVersion, "the answer comes back in the object")

			s.err = errors.New("refused")
			assert.Same(t, s.err, call(c, t.Context(), newPod()))
		})
	}
}

func TestNilObjectsAreErrors(t *testing.T) {
	s := &server{}
	for name, call := range objectCalls {
		for _, obj := range []reconcilekit.Object{nil, (*corev1.Pod)(nil)} {
			assert.ErrorContains(t, call(bridge.NewClient(s), t.Context(), obj), "non-nil pointer", name)
		}
	}
	assert.Empty(t, s.calls)
}

func TestDeletePreconditions(t *testing.T) {
	for want, meta := range map[string]metav1.ObjectMeta{
		"uid=u version=3":   {UID: "u", ResourceVersion: "3"},
		"uid=u version=any": {UID: "u"},
		"uid=any version=3": {ResourceVersion: "3"},
	} {
		s := &server{}
		meta.Name = "db-0"
		require.NoError(t, bridge.NewClient(s).Delete(t.Context(), &corev1.Pod{ObjectMeta: meta}))
		assert.Equal(t, []string{"delete db-0 in Background if " + want}, s.calls)
	}
}

func TestScaffoldedReconcilerIsAClient(t *testing.T) {
	s := &server{}
	reconciler := &struct{ client }{s}
	require.NoError(t, bridge.NewClient(reconciler).Create(t.Context(), newPod()))
	assert.Equal(t, []string{"create db-0"}, s.calls)
}

// Each of these compiles as a client but differs from controller-runtime's in one way.
type (
	otherList[Option any]   struct{ *server }
	otherDelete[Option any] struct{ *server }
	otherPatch              struct{ *server }

	optionOf[Options any] interface {
		ApplyToList(*Options)
		ApplyToDelete(*Options)
	}
	inert[Options any] struct{}

	noFields  struct{ inert[noFields] }
	wrongType struct {
		inert[wrongType]
		Namespace []byte
	}
	promoted struct {
		inert[promoted]
		*metav1.ObjectMeta
	}
)

func (inert[Options]) ApplyToList(*Options)   {}
func (inert[Options]) ApplyToDelete(*Options) {}

func (otherList[Option]) List(context.Context, objectList, ...Option) error { return nil }
func (otherDelete[Option]) Delete(context.Context, object, ...Option) error { return nil }
func (otherPatch) Patch(context.Context, object, []byte, ...patchOption) error {
	return nil
}

func TestUnfitClientFailsEveryCall(t *testing.T) {
	s := &server{}
	for _, tc := range []struct {
		name   string
		client *bridge.Client
		want   string
	}{
		{"zero", &bridge.Client{}, "no client"},
		{"nil interface", bridge.NewClient(client(nil)), "no client"},
		{"nil pointer", bridge.NewClient((*server)(nil)), "no client"},
		{"options that are no option", bridge.NewClient(otherList[optionOf[struct{}]]{s}), "is not a struct that implements"},
		{"missing list field", bridge.NewClient(otherList[optionOf[noFields]]{s}), "no field Namespace of type string"},
		{"field of another type", bridge.NewClient(otherList[optionOf[wrongType]]{s}), "no field Namespace of type string"},
		{"field behind a pointer", bridge.NewClient(otherList[optionOf[promoted]]{s}), "no field Namespace of type string"},
		{"missing delete field", bridge.NewClient(otherDelete[optionOf[noFields]]{s}), "no field Preconditions"},
		{"another patch type", bridge.NewClient(otherPatch{s}), "Type and Data"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			for name, call := range objectCalls {
				assert.ErrorContains(t, call(tc.client, t.Context(), newPod()), tc.want, name)
			}
			assert.ErrorContains(t, tc.client.List(t.Context(), "", nil, &corev1.PodList{}), tc.want)
			assert.Empty(t, s.calls)
		})
	}
}
