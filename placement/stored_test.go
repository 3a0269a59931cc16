package placement_test

import (
	"flag"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/casefile"
	"github.com/reconcilekit/reconcilekit/placement"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

// The file holds a hub on which the image below has been rolled back. Nothing regenerates it.
func TestWhatWasStoredIsStillRead(t *testing.T) {
	for _, lost := range []string{"", "ConfigMap"} {
		h := storedHub(t, "1", lost)
		h.image = "v2 breaks stage"
		require.NoError(t, h.syncOver(h.Cluster))
		assert.Equal(t, "False RolledBack", h.ready(), lost)
		assert.Len(t, h.last.Steps, len(strings.Fields(lost)), "only what is lost is written")

		h.decide(0, "dev", "dev", "late")
		h.settle()
		assert.Equal(t, []string{"late=v1"}, h.given, lost)
	}
}

// storedHub reads a file, without the objects of the kind that is lost.
func storedHub(t *testing.T, name, lost string) *hub {
	text, err := os.ReadFile("testdata/stored/" + name + ".jsonl")
	require.NoError(t, err)
	var objects []reconcilekit.Object
	for line := range strings.Lines(string(text)) {
		obj := &unstructured.Unstructured{}
		require.NoError(t, obj.UnmarshalJSON([]byte(line)))
		if obj.GetKind() != lost {
			objects = append(objects, obj)
		}
	}
	h := hubOf(t, rollsBack, reconciletest.NewCluster(objects...))
	require.NoError(t, h.Advance(t.Context(), 24*time.Hour)) // past the times in the file
	return h
}

// The file holds the hub of [TestStoringThisRelease].
func TestStoredWaysBackAreStillRead(t *testing.T) {
	for _, lost := range []string{"", "ConfigMap"} {
		h := storedHub(t, "2", lost)
		h.image = "v4 breaks stage"
		require.NoError(t, h.syncOver(h.Cluster))
		assert.Len(t, h.last.Steps, len(strings.Fields(lost)), "only what is lost is written")
		h.settle()
		assert.Equal(t, "False RolledBack", h.ready(), lost)
		assert.Empty(t, h.given, lost)
	}
}

var release = flag.String("store", "", "add a file of this name to testdata/stored, for a release that stores something new")

// One cluster is behind and has failed on the last good revision, and two have passed a newer one.
func TestStoringThisRelease(t *testing.T) {
	h := servingHub(t, rollsBack)
	h.reach(false, "p1")
	h.image = "v2 breaks p1"
	h.settle()
	h.reach(true, "p1")
	h.settle()
	h.strategy += `, "gates": [{"groupName": "prod"}]`
	for _, h.image = range []string{"v3", "v4 breaks stage"} {
		h.settle()
	}
	require.Equal(t, []string{"p1", "p2 p3 p4", "dev stage"}, []string{h.on("v1"), h.on("v2 breaks p1"), h.on("v3")})
	all := []map[string]any{h.owner().Object}
	for _, kind := range [][2]string{
		{placement.GroupVersion.String(), "PlacementDecision"}, {"v1", "ConfigMap"}, {"apps/v1", "ControllerRevision"}, {workVersion, "ManifestWork"},
	} {
		for _, obj := range h.list(kind[0], kind[1]) {
			all = append(all, obj.Object)
		}
	}
	if *release != "" {
		casefile.Add(t, "testdata/stored/"+*release+".jsonl", all)
	}
}
