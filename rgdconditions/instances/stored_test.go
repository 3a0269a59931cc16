package instances_test

import (
	"flag"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/casefile"
	"github.com/reconcilekit/reconcilekit/reconciletest"
	"github.com/reconcilekit/reconcilekit/rgdconditions"
)

func storedNodes() []node {
	shards := node{id: "shards", needs: []string{"config"}, collection: true, render: just(configMap("shard-0", ""), configMap("shard-1", ""))}
	return []node{copying("config", specValue), shards, plain("web", "shards")}
}

// furnish gives the definition every label, a status field and conditions.
func furnish(w *world) *world {
	w.labels[rgdconditions.OwnedLabel], w.labels[rgdconditions.DefinitionIDLabel], w.labels["team"] = "true", "uid", "shop"
	w.graph.status = func(v values) (map[string]any, error) {
		return map[string]any{"value": v.text("config", "data", "value")}, nil
	}
	w.graph.conditions = func([]metav1.Condition) ([]metav1.Condition, error) {
		return []metav1.Condition{{Type: "Open", Status: "True", Reason: "Day", Message: "until six"}, {Type: "Ready", Status: "True", Reason: "Warm"}}, nil
	}
	return w
}

// Each file holds an instance and then its objects, as users have them in their clusters.
// If this fails, an upgrade would write to those or lose track of them. Fix the code, and never the files.
func TestWhatWasStoredIsStillRead(t *testing.T) {
	files, err := filepath.Glob("testdata/stored/*.jsonl")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) { requireKept(t, casefile.Read[object](t, file)) })
	}
}

func requireKept(t *testing.T, stored objects) {
	var all []reconcilekit.Object
	for _, obj := range stored {
		all = append(all, obj)
	}
	w := furnish(worldOf(t, stored[0], storedNodes()...))
	w.Cluster = reconciletest.NewCluster(all...)
	w.client = w.Cluster
	w.settle()
	assert.Empty(t, w.Writes())
	assert.Equal(t, "ACTIVE", w.status()["state"])

	w.unbuilt = errDown // so that only what is stored can give the order
	require.NoError(t, w.Delete(t.Context(), w.get(w.instance)))
	deleted := w.written(reconciletest.Delete, w.settle)
	require.Len(t, deleted, 4)
	slices.Sort(deleted[1:3])
	assert.Equal(t, []string{"web", "shard-0", "shard-1", "config"}, deleted)
	assert.Nil(t, w.get(w.instance))
}

var release = flag.String("store", "", "add a file of this name to testdata/stored, for a release that stores something new")

// The cluster is made on every run, so that the flag still works when it is needed.
func TestStoringThisRelease(t *testing.T) {
	w := furnish(newWorld(t, storedNodes()...))
	w.settle()
	stored := objects{w.get(w.instance)}
	status := stored[0].Object["status"].(map[string]any)
	for _, c := range w.marks { // as ctrlkit stores them
		status["conditions"] = append(status["conditions"].([]any), map[string]any{
			"type": c.Type, "status": string(c.Status), "reason": c.Reason, "message": c.Message,
			"observedGeneration": stored[0].GetGeneration(), "lastTransitionTime": w.Clock().Now().UTC().Format(time.RFC3339),
		})
	}
	for _, name := range []string{"config", "shard-0", "shard-1", "web"} {
		stored = append(stored, w.get(configMap(name, "")))
	}
	if *release != "" {
		casefile.Add(t, "testdata/stored/"+*release+".jsonl", stored)
	}
	requireKept(t, stored)
}
