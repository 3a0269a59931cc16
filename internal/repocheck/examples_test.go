package repocheck

import (
	"go/doc"
	"go/parser"
	"go/token"
	"io/fs"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Godoc shows an example as a whole program only if all that it uses is in its own file.
func TestEveryExampleCanBeCopied(t *testing.T) {
	found := 0
	for _, name := range filesEnding(t, "_test.go") {
		text, err := fs.ReadFile(repo, name)
		require.NoError(t, err)
		file, err := parser.ParseFile(token.NewFileSet(), name, text, parser.ParseComments)
		require.NoError(t, err)
		for _, example := range doc.Examples(file) {
			found++
			assert.True(t, example.Play != nil, "%s: Example%s uses something from another file", name, example.Name)
		}
	}
	assert.NotZero(t, found)
}
