package rgdconditions_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/rgdconditions"
)

func TestAKindThatNoLongerBuildsIsRegisteredWithoutAGraph(t *testing.T) {
	for name, tc := range map[string]struct {
		err      error
		deletion metav1.DeletionPropagation
	}{
		"for now":                     {err: errDown},
		"for good":                    {err: &reconcilekit.InvalidSpecError{}},
		"deleted":                     {errDown, metav1.DeletePropagationBackground},
		"deleted, with its revisions": {errDown, metav1.DeletePropagationForeground},
	} {
		t.Run(name, func(t *testing.T) {
			r := servingRig(t, config{RegisterWithoutGraph: true})
			r.addInstance()
			if tc.deletion != "" {
				require.NoError(t, r.cluster.DeleteWith(t.Context(), ref(rgdKind, "app"), tc.deletion))
				require.NoError(t, r.cluster.Advance(t.Context(), 0))
			}
			r.restart()
			r.build = func(*unstructured.Unstructured, rgdconditions.RGDConfig) (rgdconditions.Graph, error) {
				return nil, tc.err
			}
			require.Error(t, r.settle())
			serving := r.instances.registered["apps.v1.kro.run"].Serving
			assert.Nil(t, serving.Graph)
			require.Error(t, serving.Err)
			assert.Regexp(t, "^False/.*can only be deleted", r.condition("ControllerReady"))

			if r.build = buildChain; reconcilekit.IsTerminal(tc.err) {
				r.patch(rgdKind, "app", withNodes("mended"))
			}
			_ = r.settle() // a revision that failed for good goes on failing
			assert.NotNil(t, r.instances.registered["apps.v1.kro.run"].Serving.Graph)
			assert.Contains(t, r.condition("ControllerReady"), "True/")
		})
	}
}

func TestARestartAloneRegistersNothingWithoutAGraph(t *testing.T) {
	r := servingRig(t, config{RegisterWithoutGraph: true})
	r.addInstance()
	require.Error(t, r.edit(withNodes("cycle")))
	r.restart()
	r.onlyServes(1)
	require.Error(t, r.settle())
	assert.EqualValues(t, 1, r.instances.serving())
}

func TestAnEditThatRemovesEveryResourceIsRefused(t *testing.T) {
	for _, edit := range []string{`{spec: {resources: null}}`, `{spec: {resources: []}}`} {
		r := servingRig(t, config{})
		require.Error(t, r.edit(edit))
		assert.Regexp(t, "^False/.*spec.resources: Required", r.condition("Ready"))
		assert.EqualValues(t, 1, r.instances.serving())
	}
}
