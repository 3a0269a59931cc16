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
func TestTheLogicTakesUnder200Lines(t *testing.T) {
	files, err := filepath.Glob("*.go")
	require.NoError(t, err)
	lines := 0
	for _, name := range append(files, "api/types.go") {
		text, err := os.ReadFile(name)
		require.NoError(t, err)
		switch {
		case strings.HasSuffix(name, "_test.go"):
		case name == "config.go", name == "api/types.go":
			assert.NotRegexp(t, `\bfunc\b`, string(text), "%s may hold only declarations", name)
		default:
			lines += strings.Count(string(text), "\n")
		}
	}
	assert.Positive(t, lines)
	assert.Less(t, lines, 200)
}
