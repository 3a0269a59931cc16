package placement_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/casefile"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

// marksOf has the record first, as the text that is compressed.
func marksOf(t testing.TB, objects []*unstructured.Unstructured) []casefile.Mark {
	path := []string{"binaryData", "record.json.gz"}
	store := objects[slices.IndexFunc(objects, func(obj *unstructured.Unstructured) bool { return obj.Object[path[0]] != nil })]
	encoded, _, _ := unstructured.NestedString(store.Object, path...)
	unzipped, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(encoded)))
	require.NoError(t, err)
	record, err := io.ReadAll(unzipped)
	require.NoError(t, err)
	return append([]casefile.Mark{{Text: string(record), Replace: func(text string) {
		var zipped bytes.Buffer
		w := gzip.NewWriter(&zipped)
		_, _ = io.WriteString(w, text) // to memory
		require.NoError(t, w.Close())
		require.NoError(t, unstructured.SetNestedField(store.Object, base64.StdEncoding.EncodeToString(zipped.Bytes()), path...))
	}}}, casefile.Marks(objects...)...)
}

// FuzzDamagedDelivery puts any text in place of one that a release stored. No cluster that is still chosen may lose its objects.
func FuzzDamagedDelivery(f *testing.F) {
	stored := casefile.Read[*unstructured.Unstructured](f, "testdata/stored/1.jsonl")
	for i, mark := range marksOf(f, stored) {
		f.Add(uint8(i), mark.Text)
	}
	f.Fuzz(func(t *testing.T, mark uint8, text string) {
		var copies []*unstructured.Unstructured
		var objects []reconcilekit.Object
		for i, obj := range stored {
			copies = append(copies, obj.DeepCopy())
			objects = append(objects, copies[i])
		}
		marks := marksOf(t, copies)
		marks[int(mark)%len(marks)].Replace(text)
		h := hubOf(t, rollsBack, reconciletest.NewCluster(objects...))
		require.NoError(t, h.Advance(t.Context(), 24*time.Hour)) // past the times in the file
		h.image = "v2 breaks stage"
		for range 2 {
			_ = h.syncOver(h.Cluster)
		}
		for _, write := range h.Writes() {
			require.False(t, write.Verb == reconciletest.Delete && write.Kind != "ControllerRevision", "%v", write)
		}
	})
}
