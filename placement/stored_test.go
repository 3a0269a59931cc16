package placement_test

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/casefile"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

// The file holds a hub on which the image below has been rolled back. Nothing regenerates it.
func TestWhatWasStoredIsStillRead(t *testing.T) {
	for _, lost := range []string{"", "ConfigMap"} {
		h := storedHub(t, "1", lost)
		h.image = "v2 breaks stage"
		written := h.takeUp()
		assert.Equal(t, "False RolledBack", h.ready(), lost)
		assert.Len(t, written, len(strings.Fields(lost)), "only what is lost is written")

		h.decide(0, "dev", "dev", "late")
		h.settle()
		assert.Equal(t, []string{"late=v1"}, h.given, lost)
	}
}

// takeUp returns the writes of a pass, but for those that add a marker or the witnesses of a failure, if there are none.
func (h *hub) takeUp() []reconciletest.Write {
	isMarker := func(name string) bool { return strings.HasPrefix(name, "reconcilekit-") }
	had := slices.ContainsFunc(h.list("v1", "ConfigMap"), func(obj unstructured.Unstructured) bool { return isMarker(obj.GetName()) })
	hadWitness := slices.ContainsFunc(h.list(workVersion, "ManifestWork"), func(obj unstructured.Unstructured) bool { return obj.GetAnnotations()[failureKey] != "" })
	before := len(h.Writes())
	require.NoError(h.t, h.syncOver(h.Cluster))
	return slices.DeleteFunc(h.Writes()[before:], func(w reconciletest.Write) bool {
		if !hadWitness && strings.HasSuffix(w.String(), "(metadata.annotations."+failureKey+")") {
			return true
		}
		return !had && (w.Verb == reconciletest.Create && isMarker(w.Key.Name) ||
			w.String() == "patch App fleet/app (metadata.annotations.reconcilekit.io/children-delivery.notes)")
	})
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

// The file holds the hub of the story "behind".
func TestStoredWaysBackAreStillRead(t *testing.T) {
	for _, lost := range []string{"", "ConfigMap"} {
		h := storedHub(t, "2", lost)
		h.image = "v4 breaks stage"
		assert.Len(t, h.takeUp(), len(strings.Fields(lost)), "only what is lost is written")
		h.settle()
		assert.Equal(t, "False RolledBack", h.ready(), lost)
		assert.Empty(t, h.given, lost)
	}
}

// The file holds a hub whose ConfigMap tells of a rollout, and whose standby record of the rollback.
func TestAStoredStandbyRecordIsStillRead(t *testing.T) {
	fresh := servingHub(t, rollsBack)
	fresh.image = "v2"
	fresh.run(time.Minute)
	name := fresh.record().Name
	fresh.AddWebhook(func(obj, _ reconcilekit.Object) error {
		if obj.GetName() == name {
			return errors.New("exceeded quota")
		}
		return nil
	})
	for _, fresh.sick["dev"] = range []bool{true, true, false, false} {
		require.NoError(t, fresh.Advance(t.Context(), time.Second))
		_ = fresh.syncOver(fresh.Cluster) // it has the refusal
	}
	require.Equal(t, everywhere, fresh.on("v1"))
	require.NotContains(t, fresh.recordText(), "rollback")
	if *release != "" {
		casefile.Add(t, "testdata/stored/"+*release+"-standby.jsonl", fresh.stored())
	}
	h := storedHub(t, "9-standby", "")
	h.image = "v2"
	h.settle()
	assert.Equal(t, "False RolledBack", h.ready())
	assert.Empty(t, h.given)
	assert.Contains(t, h.recordText(), "rollback")
}
