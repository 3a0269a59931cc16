package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRatiosComeFromTheBestRuns(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run(strings.NewReader(`pkg: example.com/pool
BenchmarkPlan/n=10/ours-2        5   300 ns/op   10 B/op   1 allocs/op
BenchmarkPlan/n=10/ours-2        5   100 ns/op   10 B/op   1 allocs/op
BenchmarkPlan/n=10/yardstick-2   5   400 ns/op
BenchmarkPlan/n=100/ours-2       5  1200 ns/op   90 B/op   1 allocs/op
BenchmarkPlan/n=100/yardstick-2  5  4000 ns/op
`), &out))
	assert.Regexp(t, `\npool Plan/n=10 +100ns +0.25 +- +- +-\npool Plan/n=100 +1.2µs +0.30 +12.0 +10.0 +9.0\n$`, out.String())

	assert.ErrorContains(t, run(strings.NewReader("BenchmarkPlan/ours 5 1 ns/op"), &out), "no yardstick")
}
