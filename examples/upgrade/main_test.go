package main

import (
	"flag"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "rewrite testdata/timeline.txt")

func TestTheUpgradeSurvivesABadImageAndAnElection(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run(t.Context(), &out, 0))

	var updates []string
	for line := range strings.Lines(out.String()) {
		if _, member, ok := strings.Cut(line, "-> update "); ok {
			updates = append(updates, strings.TrimSpace(member))
			require.NotContains(t, strings.Fields(line)[1+int(member[3]-'0')], "*", "the leader was restarted")
		}
	}
	require.Equal(t, []string{"db-3", "db-3", "db-3", "db-4", "db-1", "db-0", "db-2"}, updates, "to v2, back, and all to v3")
	require.True(t, strings.HasSuffix(out.String(), "v3*   v3    v3    v3    v3    Ready\n"))

	const golden = "testdata/timeline.txt"
	if *update {
		require.NoError(t, os.WriteFile(golden, []byte(out.String()), 0o644))
	}
	want, err := os.ReadFile(golden)
	require.NoError(t, err)
	require.Equal(t, string(want), out.String())
}

func TestAFailureToPrintIsReported(t *testing.T) {
	reader, writer := io.Pipe()
	require.NoError(t, reader.Close())
	require.ErrorIs(t, run(t.Context(), writer, 0), io.ErrClosedPipe)
}
