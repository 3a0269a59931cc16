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

func TestAFailureHaltsTheRolloutAndAFixResumesIt(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run(&out, 0))

	bad, fixed, found := strings.Cut(out.String(), "the fix, is published")
	require.True(t, found)
	assert.Contains(t, bad, "MaxFailuresBreached: 10 failed in group 2 (europe)")
	assert.NotContains(t, bad, "updating americas")
	assert.Contains(t, strings.Split(fixed, "\n")[1], "> ......... ..........XX ....", "the canaries go first")
	assert.Contains(t, fixed, "# >>>>>>>>> ..........>> ....", "and then the failed, ahead of their group")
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
	assert.ErrorIs(t, run(writer, 0), io.ErrClosedPipe)
}
