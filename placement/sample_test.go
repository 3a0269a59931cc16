package placement_test

import (
	"slices"
	"strings"
	"testing"
)

// sampleRate is how many rows of a table there are to each that -short plays on a hub. Such a
// row is long, and on one goroutine.
const sampleRate = 8

// rowsSeen has the subtests that have asked for a hub, by their test.
var rowsSeen = map[string][]string{}

// sample skips most subtests under -short, but never a test's first.
func sample(t testing.TB) {
	test, row, isRow := strings.Cut(t.Name(), "/")
	if !testing.Short() || !isRow {
		return
	}
	if !slices.Contains(rowsSeen[test], row) {
		rowsSeen[test] = append(rowsSeen[test], row)
	}
	if slices.Index(rowsSeen[test], row)%sampleRate != 0 {
		t.Skip("not in the sample of -short")
	}
}
