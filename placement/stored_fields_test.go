package placement

import (
	"encoding/json"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit/internal/casefile"
	"github.com/reconcilekit/reconcilekit/rollout"
)

func TestEveryFieldIsInAStoredFile(t *testing.T) {
	type stored struct {
		Metadata   metav1.ObjectMeta
		BinaryData map[string][]byte
		Status     struct{ Delivery Status }
	}
	files, err := filepath.Glob("testdata/stored/*.jsonl")
	require.NoError(t, err)
	values := []any{rollout.Progress{Skipped: 1}} // no story has a rollback that skips a cluster
	for _, file := range files {
		for _, obj := range casefile.Read[stored](t, file) {
			var o outcome
			if text := obj.Metadata.Annotations[outcomeKey]; text != "" {
				require.NoError(t, json.Unmarshal([]byte(text), &o))
			}
			var kept standby
			if text := obj.Metadata.Annotations[standbyKey]; text != "" {
				require.NoError(t, json.Unmarshal([]byte(text), &kept))
			}
			var f failure
			if text := obj.Metadata.Annotations[failureKey]; text != "" {
				require.NoError(t, json.Unmarshal([]byte(text), &f))
			}
			r, _ := parseRecord(obj.BinaryData[recordKey]) // zero for any other object
			values = append(values, r, o, kept, f, obj.Status.Delivery)
		}
	}
	assert.Empty(t, casefile.LackingFields(values...), "have a story of TestStoringThisRelease write them, and store it")
}
