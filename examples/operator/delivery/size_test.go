package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Every line counts, imports and blank ones too.
func TestTheOperatorTakesAtMost40Lines(t *testing.T) {
	files, err := filepath.Glob("*.go")
	require.NoError(t, err)
	lines := 0
	for _, name := range files {
		text, err := os.ReadFile(name)
		require.NoError(t, err)
		switch name {
		case "size_test.go", "health_test.go", "zz_generated.deepcopy.go":
		case "types.go", "objects.go":
			assert.NotRegexp(t, `"context"|ctrlkit|controller-runtime|client-go|reconcilekit/children`, string(text), "%s may hold no glue", name)
		default:
			lines += strings.Count(string(text), "\n")
		}
	}
	assert.Positive(t, lines)
	assert.LessOrEqual(t, lines, 40)
}
