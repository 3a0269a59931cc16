package reconciletest_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/reconcilekit/reconcilekit/reconciletest"
)

func TestLaggingFreezesEachKindOnItsOwn(t *testing.T) {
	ctx, c := t.Context(), reconciletest.NewCluster(pod("old", "db:1"))
	stalePods := c.Lagging(&corev1.Pod{})
	require.NoError(t, stalePods.Delete(ctx, pod("old", "")))
	require.NoError(t, stalePods.Create(ctx, pod("new", "db:2")))
	require.NoError(t, stalePods.Create(ctx, configMap("first")))
	staleAll := stalePods.Lagging()
	require.NoError(t, c.Create(ctx, configMap("second")))

	assert.Equal(t, []string{"db:2"}, images(t, c))
	assert.Equal(t, []string{"db:1"}, images(t, stalePods))
	assert.Equal(t, []string{"db:1"}, images(t, staleAll))
	reread(t, stalePods, configMap("second"))
	reread(t, staleAll, configMap("first"))
	assert.True(t, apierrors.IsNotFound(staleAll.Get(ctx, key("second"), configMap(""))))
}

func TestLiveReadsPastTheCache(t *testing.T) {
	c, calls := reconciletest.NewCluster(), 0
	stale := c.Lagging(&corev1.Pod{}).Intercept(func(_ reconciletest.Call, do func() error) error {
		calls++
		return do()
	}).Lagging()
	require.NoError(t, c.Create(t.Context(), pod("new", "db:2")))

	assert.Empty(t, images(t, stale))
	assert.Equal(t, []string{"db:2"}, images(t, stale.Live()))
	assert.Equal(t, 2, calls)
	assert.True(t, c.Live() == nil, "a client without a cache has none")
}

func TestIntercept(t *testing.T) {
	ctx, c, lost := t.Context(), reconciletest.NewCluster(), errors.New("lost")
	var calls []string
	faulty := c.Intercept(func(call reconciletest.Call, do func() error) error {
		if call.Key.Name == "before" {
			return lost
		}
		if err := do(); err != nil || call.Key.Name != "after" {
			return err
		}
		return lost
	}).Intercept(nil).Intercept(func(call reconciletest.Call, do func() error) error {
		calls = append(calls, call.String())
		return do()
	})

	after := configMap("after")
	require.ErrorIs(t, faulty.Create(ctx, configMap("before")), lost)
	require.ErrorIs(t, faulty.Create(ctx, after), lost)
	assert.Empty(t, after.UID, "the reply was lost")
	assert.Empty(t, pods(t, faulty))
	assert.Equal(t, []string{"create ConfigMap shop/before", "create ConfigMap shop/after", "list Pod"}, calls)
	assert.Equal(t, []string{"create ConfigMap shop/after"}, texts(c.Writes()))
}
