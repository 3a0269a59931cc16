package rgdconditions_test

import (
	"flag"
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
		t.Run(filepath.Base(file), func(t *testing.T) { requireServed(t, casefile.Read[*unstructured.Unstructured](t, file)) })
	}
}

func requireServed(t *testing.T, stored []*unstructured.Unstructured) {
	var objects []reconcilekit.Object
	reporting := false
	for _, obj := range stored {
		objects = append(objects, obj)
		reporting = reporting || obj.GetKind() == revisionKind && obj.Object["status"] != nil
	}
	r := newRig(t, config{MaxGraphRevisions: 2}, objects...)
	if reporting {
		r.compiler.Status = r.cluster
	}
	require.NoError(t, r.cluster.Advance(t.Context(), 90*24*time.Hour))
	for _, name := range r.names(revisionKind) {
		_, err := r.compiler.Reconcile(t.Context(), name)
		require.NoError(t, err)
	}
	for _, name := range r.names(rgdKind) {
		_, err := r.pass(t.Context(), name)
		assert.Equal(t, name != "app", reconcilekit.IsTerminal(err), "%s: %v", name, err)
	}
	assert.Empty(t, r.cluster.Writes())

	serving := map[string]int64{}
	for _, with := range r.instances.registered {
		serving[with.Definition] = with.Serving.Revision
	}
	assert.Equal(t, map[string]int64{"app": 3, "breaking": 1, "cyclic": 1}, serving)
}

var release = flag.String("store", "", "add a file of this name to testdata/stored, for a release that stores something new")

// The cluster is made on every run, so that the flag still works when it is needed.
func TestStoringThisRelease(t *testing.T) {
	r := newRig(t, config{MaxGraphRevisions: 2}, definition("app"))
	r.compiler.Status = r.cluster
	for name, kind := range map[string]string{"breaking": "Site", "cyclic": "Queue"} {
		d := definition(name)
		require.NoError(t, unstructured.SetNestedField(d.Object, kind, "spec", "schema", "kind"))
		require.NoError(t, r.cluster.Create(t.Context(), d))
	}
	require.NoError(t, r.settle())
	require.NoError(t, r.edit(addColour))
	require.NoError(t, r.edit(withNodes("config", "web", "cache")))
	r.patch(rgdKind, "breaking", removeSize)
	r.patch(rgdKind, "cyclic", withNodes("cycle"))
	require.True(t, reconcilekit.IsTerminal(r.settle()))

	var stored []*unstructured.Unstructured
	for _, kind := range []string{rgdKind, revisionKind, crdKind} {
		for _, name := range r.names(kind) {
			stored = append(stored, r.get(kind, name))
		}
	}
	if *release != "" {
		casefile.Add(t, "testdata/stored/"+*release+".jsonl", stored)
	}
	requireServed(t, stored)
}
