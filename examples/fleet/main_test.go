package main

import (
	"flag"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "rewrite testdata/timeline.txt")

func TestAFailureIsRolledBackAndAFixGoesEverywhere(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run(t.Context(), &out, 0))

	bad, fixed, found := strings.Cut(out.String(), "the fix, is published")
	require.True(t, found)
	assert.Contains(t, bad, "# ######### #########<<< ..................  RolledBack", "what has failed goes back first")
	assert.Contains(t, bad, ". <<<<<<<<< #########... ..................  RolledBack", "the rest go group by group")
	assert.Contains(t, bad, ". ......... ............ ..................  RolledBack", "every cluster is back")
	assert.Contains(t, bad, "5 failed in group 2 (europe), 3 tolerated")
	assert.NotContains(t, bad, "updating americas")
	assert.Contains(t, strings.Split(fixed, "\n")[1], "> ......... ............ ....", "the canaries go first")
	assert.Contains(t, fixed, ">>>>>>>>>.........", "a large group goes a window at a time")
	assert.True(t, strings.HasSuffix(fixed, "RolledOut: 200 of 200 targets succeeded\n"))

	const golden = "testdata/timeline.txt"
	if *update {
		require.NoError(t, os.WriteFile(golden, []byte(out.String()), 0o644))
	}
	want, err := os.ReadFile(golden)
	require.NoError(t, err)
	assert.Equal(t, string(want), out.String())
}

func TestAFailureToPrintIsReported(t *testing.T) {
	reader, writer := io.Pipe()
	require.NoError(t, reader.Close())
	assert.ErrorIs(t, run(t.Context(), writer, 0), io.ErrClosedPipe)
}
