package rgdconditions_test

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/casefile"
)

// The files in testdata/stored are what users have in their clusters: a healthy
// definition, one with a breaking edit, and one with a cycle. If this fails, an
// upgrade would write to those clusters. Fix the code and never the files, which
// nothing regenerates; a release that stores something new adds a file.
func TestAnUpgradeWritesNothing(t *testing.T) {
	files, err := filepath.Glob("testdata/stored/*.jsonl")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		var objects []reconcilekit.Object
		for _, obj := range casefile.Read[*unstructured.Unstructured](t, file) {
			objects = append(objects, obj)
		}
		r := newRig(t, config{MaxGraphRevisions: 2}, objects...)
		require.NoError(t, r.cluster.Advance(t.Context(), 90*24*time.Hour))
		for _, name := range r.names(revisionKind) {
			_, err := r.compiler.Reconcile(t.Context(), name)
			require.NoError(t, err)
		}
		for _, name := range r.names(rgdKind) {
			_, err := r.pass(t.Context(), name)
			assert.Equal(t, name != "app", reconcilekit.IsTerminal(err), "%s: %v", name, err)
		}
		assert.Empty(t, r.cluster.Writes(), file)

		serving := map[string]int64{}
		for _, with := range r.instances.registered {
			serving[with.Definition] = with.Serving.Revision
		}
		assert.Equal(t, map[string]int64{"app": 3, "breaking": 1, "cyclic": 1}, serving, file)
	}
}
