package children_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

func TestAPartialListPrunesNothing(t *testing.T) {
	w := newWorld(t)
	w.settle(of(configMap("a"), secret("s", "x"))...)
	w.opts.Partial = true
	w.settle(of(configMap("a", "k", "v"))...)
	assert.Equal(t, `{"k":"v"}`, w.field(configMap("a"), "data"))
	w.settle()
	assert.True(t, w.has(configMap("a")) && w.has(secret("s", "")))

	w.opts.Partial = false
	w.settle()
	assert.False(t, w.has(configMap("a")) || w.has(secret("s", "")))
}

func TestPruningIsConfirmed(t *testing.T) {
	down := errors.New("the server is down")
	for name, c := range map[string]struct {
		answer bool
		err    error
	}{"yes": {true, nil}, "no": {false, nil}, "a failed read": {true, down}} {
		t.Run(name, func(t *testing.T) {
			w, asked := newWorld(t), 0
			w.opts.ConfirmPruning = func(context.Context) (bool, error) { asked++; return c.answer, c.err }
			w.settle(of(configMap("a"), configMap("b"))...)
			want := of(configMap("a", "k", "v"))
			assert.Positive(t, w.sync(want...).RequeueAfter)
			assert.True(t, w.has(configMap("b")), "the write could have changed the list")
			assert.Zero(t, asked)

			result, err := w.try(w, want...)
			require.ErrorIs(t, err, c.err)
			assert.Equal(t, 1, asked)
			assert.Equal(t, c.answer && c.err == nil, !w.has(configMap("b")))
			assert.Equal(t, !c.answer, result.Condition.Reason == children.ReasonStaleRead && result.RequeueAfter > 0)
		})
	}
}

func TestTheCallersFinalizerWaitsForEveryChild(t *testing.T) {
	w := newWorld(t)
	w.opts.Finalizer = "example.com/children"
	w.settle()
	assert.Equal(t, []string{children.Finalizer(w.opts)}, get(w, w.owner).GetFinalizers())

	want := of(configMap("a"), claim("data", "1Gi"))
	_, err := w.try(w.Intercept(func(call reconciletest.Call, do func() error) error {
		assert.NotEqual(t, "Secret", call.Kind, "an empty record is not a lost one")
		return do()
	}), want...)
	require.NoError(t, err)
	assert.Equal(t, []string{"example.com/children"}, get(w, w.owner).GetFinalizers())

	w.edit(configMap("a"), `{"metadata":{"finalizers":["example.com/hold"]}}`)
	w.remove(w.owner)
	w.sync()
	w.sync()
	require.True(t, w.has(w.owner))
	assert.NotNil(t, get(w, configMap("a")).DeletionTimestamp)
	w.edit(configMap("a"), `{"metadata":{"finalizers":null}}`)
	w.sync()
	assert.False(t, w.has(w.owner))
	assert.True(t, w.has(claim("data", "1Gi")))
}

func TestAMalformedFinalizerIsRefused(t *testing.T) {
	for _, finalizer := range []string{"orphan", "example.com/two words"} {
		w := newWorld(t)
		w.opts.Finalizer = finalizer
		_, err := w.try(w)
		assert.ErrorContains(t, err, "options.finalizer")
	}
}

func TestSelectorOf(t *testing.T) {
	w := newWorld(t)
	w.sync(of(configMap("a"))...)
	for name, matches := range map[string]bool{"": true, "other": false} {
		selector, err := children.SelectorOf(get(w, w.owner), children.Options{Name: name})
		require.NoError(t, err)
		assert.Equal(t, matches, selector.Matches(labels.Set(get(w, configMap("a")).Labels)))
	}
	_, err := children.SelectorOf((*corev1.Pod)(nil), children.Options{})
	assert.ErrorContains(t, err, "owner")
}

func TestADeploymentsRevisionIsLeftToItsController(t *testing.T) {
	w := newWorld(t)
	want := of(with(deployment("web", "web:1"), func(d *appsv1.Deployment) {
		d.Annotations = map[string]string{"deployment.kubernetes.io/revision": "7"}
	}))
	w.settle(want...)
	w.edit(want[0].Object, `{"metadata":{"annotations":{"deployment.kubernetes.io/revision":"1"}}}`)
	w.silent(want...)
}
