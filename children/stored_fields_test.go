package children

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit/internal/casefile"
)

func TestEveryFieldIsInAStoredFile(t *testing.T) {
	files, err := filepath.Glob("testdata/stored/*-*.jsonl")
	require.NoError(t, err)
	values := []any{stamp{}, note{}}
	for _, file := range files {
		for _, obj := range casefile.Read[metav1.PartialObjectMetadata](t, file) {
			values = append(values, stampOf(obj.Annotations))
			for key, text := range obj.Annotations {
				if strings.HasSuffix(key, ".notes") {
					var noted notes
					require.NoError(t, json.Unmarshal([]byte(text), &noted))
					values = append(values, noted)
				}
			}
		}
	}
	assert.Empty(t, casefile.LackingFields(values...), "have a story of TestStoringThisRelease write them, and store it")
}
