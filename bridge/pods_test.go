package bridge_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/bridge"
)

type (
	// withSubresources is a client whose method SubResource returns what of makes.
	withSubresources[Sub any] struct {
		*server
		of func(name string) Sub
	}
	subresourceClient interface {
		Create(ctx context.Context, obj, body object, opts ...createOption) error
		Patch(ctx context.Context, obj object, p patch, opts ...patchOption) error
	}
	serverSubresource struct {
		server *server
		name   string
	}
	misshapen         struct{}
	shortOfParameters struct{}
)

func (c withSubresources[Sub]) SubResource(name string) Sub { return c.of(name) }

func (s serverSubresource) Create(_ context.Context, obj, body object, _ ...createOption) error {
	given := body.(*policyv1.Eviction).DeleteOptions.Preconditions
	return s.server.answer(body, "create %s %s of %s if uid=%s version=%s", s.name, body.GetName(), obj.GetName(),
		ptr.Deref(given.UID, "any"), ptr.Deref(given.ResourceVersion, "any"))
}

func (s serverSubresource) Patch(_ context.Context, obj object, p patch, _ ...patchOption) error {
	data, err := p.Data(obj)
	return errors.Join(err, s.server.answer(obj, "patch %s of %s with %s %s", s.name, obj.GetName(), p.Type(), data))
}

func (shortOfParameters) Create(context.Context, object) error { return nil }
func (shortOfParameters) Patch(context.Context, object) error  { return nil }

func (misshapen) Create(context.Context, object, object) bool { return true }
func (misshapen) Patch(context.Context, object, string) error { return nil }

func TestEvictAndResize(t *testing.T) {
	s := &server{reply: `{"metadata":{"resourceVersion":"8"}}`}
	c := bridge.NewClient(withSubresources[subresourceClient]{s, func(name string) subresourceClient { return serverSubresource{s, name} }})
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "db-0"}}
	require.NoError(t, c.EvictPod(t.Context(), pod))
	require.NoError(t, c.ResizePod(t.Context(), pod, []byte(`{}`)))
	pod.UID = "u"
	require.NoError(t, c.EvictPod(t.Context(), pod))
	assert.ErrorContains(t, c.EvictPod(t.Context(), nil), "non-nil pointer")
	assert.ErrorContains(t, c.ResizePod(t.Context(), nil, nil), "non-nil pointer")
	assert.Equal(t, []string{
		"create eviction db-0 of db-0 if uid=any version=any",
		"patch resize of db-0 with application/strategic-merge-patch+json {}",
		"create eviction db-0 of db-0 if uid=u version=8",
	}, s.calls)

	s.err = errors.New("refused")
	assert.Same(t, s.err, c.EvictPod(t.Context(), pod))
	assert.ErrorIs(t, c.ResizePod(t.Context(), pod, nil), s.err)
	assert.ErrorContains(t, new(bridge.Client).EvictPod(t.Context(), pod), "no client")
	assert.ErrorContains(t, new(bridge.Client).ResizePod(t.Context(), pod, nil), "no client")
}

// A delete in place of the eviction would ignore the budget.
func TestNoEvictionOrResizeWithoutSubresources(t *testing.T) {
	s := &server{}
	for name, c := range map[string]*bridge.Client{
		"no such method":           bridge.NewClient(s),
		"it returns nil":           bridge.NewClient(withSubresources[subresourceClient]{s, func(string) subresourceClient { return nil }}),
		"other parameters":         bridge.NewClient(withSubresources[shortOfParameters]{s, func(string) shortOfParameters { return shortOfParameters{} }}),
		"other results, and types": bridge.NewClient(withSubresources[misshapen]{s, func(string) misshapen { return misshapen{} }}),
	} {
		assert.ErrorIs(t, c.EvictPod(t.Context(), newPod()), errors.ErrUnsupported, name)
		assert.ErrorIs(t, c.ResizePod(t.Context(), newPod(), nil), errors.ErrUnsupported, name)
	}
	assert.Empty(t, s.calls)
}
