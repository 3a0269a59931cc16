package bridge_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit/bridge"
)

type (
	createOptions struct {
		DryRun       []string
		FieldManager string
	}
	createOptionOf[Options any] interface{ ApplyToCreate(*Options) }

	// otherCreate is a client whose Create takes the given type of option.
	otherCreate[Option any] struct{ *server }

	noDryRun       struct{}
	boolDryRun     struct{ DryRun bool }
	promotedDryRun struct{ *createOptions }
)

func (o *createOptions) ApplyToCreate(to *createOptions) { *to = *o }
func (*noDryRun) ApplyToCreate(*noDryRun)                {}
func (*boolDryRun) ApplyToCreate(*boolDryRun)            {}
func (*promotedDryRun) ApplyToCreate(*promotedDryRun)    {}

func (c otherCreate[Option]) Create(_ context.Context, obj object, opts ...Option) error {
	var o createOptions
	for _, opt := range opts {
		if opt, ok := any(opt).(createOptionOf[createOptions]); ok {
			opt.ApplyToCreate(&o)
		}
	}
	return c.answer(obj, "create %s with dryRun=%v", obj.GetName(), o.DryRun)
}

func TestDryRunCreate(t *testing.T) {
	s := &server{reply: `{"metadata":{"uid":"u"}}`}
	c, pod := bridge.NewClient(otherCreate[createOptionOf[createOptions]]{s}), newPod()
	require.NoError(t, c.DryRunCreate(t.Context(), pod))
	assert.Equal(t, newPod(), pod, "it can still be created")
	require.NoError(t, c.Create(t.Context(), pod))
	assert.ErrorContains(t, c.DryRunCreate(t.Context(), nil), "non-nil pointer")
	assert.ErrorContains(t, c.DryRunCreate(t.Context(), (*corev1.Pod)(nil)), "non-nil pointer")
	assert.Equal(t, []string{"create db-0 with dryRun=[All]", "create db-0 with dryRun=[]"}, s.calls)

	s.err = errors.New("refused")
	assert.Same(t, s.err, c.DryRunCreate(t.Context(), newPod()))
	assert.ErrorContains(t, new(bridge.Client).DryRunCreate(t.Context(), newPod()), "no client")
}

// A call without the option would create the object.
func TestNoDryRunWithoutItsOption(t *testing.T) {
	s := &server{}
	for name, c := range map[string]*bridge.Client{
		"no ApplyToCreate":           bridge.NewClient(otherCreate[any]{s}),
		"no parameter":               bridge.NewClient(s),
		"options that are no struct": bridge.NewClient(otherCreate[createOptionOf[string]]{s}),
		"options that are no option": bridge.NewClient(otherCreate[createOptionOf[struct{ DryRun []string }]]{s}),
		"missing field":              bridge.NewClient(otherCreate[createOptionOf[noDryRun]]{s}),
		"field of another type":      bridge.NewClient(otherCreate[createOptionOf[boolDryRun]]{s}),
		"field behind a pointer":     bridge.NewClient(otherCreate[createOptionOf[promotedDryRun]]{s}),
	} {
		assert.ErrorIs(t, c.DryRunCreate(t.Context(), newPod()), errors.ErrUnsupported, name)
	}
	assert.Empty(t, s.calls)
}

type (
	patchOptions struct{ DryRun []string }
	dryPatcher   struct{ *server }
)

func (o *patchOptions) ApplyToPatch(to *patchOptions) { *to = *o }

func (c dryPatcher) Patch(_ context.Context, obj object, p patch, opts ...interface{ ApplyToPatch(*patchOptions) }) error {
	var o patchOptions
	for _, opt := range opts {
		opt.ApplyToPatch(&o)
	}
	data, _ := p.Data(obj)
	return c.answer(obj, "patch %s with %s and dryRun=%v", obj.GetName(), data, o.DryRun)
}

func TestDryRunPatch(t *testing.T) {
	s, pod, empty := &server{reply: `{"metadata":{"uid":"u"}}`}, newPod(), []byte("{}")
	c := bridge.NewClient(dryPatcher{s})
	require.NoError(t, c.DryRunPatch(t.Context(), pod, types.MergePatchType, empty))
	assert.Equal(t, newPod(), pod)
	assert.ErrorContains(t, c.DryRunPatch(t.Context(), nil, types.MergePatchType, empty), "non-nil pointer")
	assert.ErrorContains(t, new(bridge.Client).DryRunPatch(t.Context(), pod, types.MergePatchType, empty), "no client")
	assert.ErrorIs(t, bridge.NewClient(s).DryRunPatch(t.Context(), pod, types.MergePatchType, empty), errors.ErrUnsupported)
	assert.Equal(t, []string{"patch db-0 with {} and dryRun=[All]"}, s.calls)
}
