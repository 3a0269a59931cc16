package placement_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit/placement"
)

func numberedClusters(n int) (names []string) {
	for i := range n {
		names = append(names, fmt.Sprintf("cluster-%06d", i))
	}
	return names
}

// paged deals the clusters into groups of one full decision each.
func paged(names []string) (decisions []*placement.PlacementDecision) {
	for page := range slices.Chunk(names, 100) {
		decisions = append(decisions, decision(len(decisions), "", page...))
	}
	return decisions
}

func trackingRig(t testing.TB, names []string) *rig {
	r := upstreamRig(nil)
	r.set(paged(names)...)
	assert.Len(t, r.changes(t), len(names))
	return r
}

func TestASettledRefreshAllocatesTheSameAtAnySize(t *testing.T) {
	allocations := func(n int) float64 {
		r := trackingRig(t, numberedClusters(n))
		return testing.AllocsPerRun(100, func() { assert.NoError(t, r.Refresh()) })
	}
	// The slack is for the race detector, under which regexp's pools leak.
	assert.InDelta(t, allocations(100), allocations(10_000), 1)
	assert.LessOrEqual(t, allocations(10_000), 10.0)
}

// The yardstick puts the clusters' names in a set.
func BenchmarkTracker(b *testing.B) {
	for _, c := range []struct {
		name string
		step func(r *rig, names []string) func() (got, want int)
	}{
		{"unchanged", func(r *rig, _ []string) func() (int, int) {
			return func() (int, int) { return countChanges(b, r), 0 }
		}},
		{"churn=1%", func(r *rig, names []string) func() (int, int) {
			renamed := slices.Clone(names)
			for i := 50; i < len(names); i += 100 {
				renamed[i] += "-new"
			}
			next := paged(renamed)
			return func() (int, int) {
				r.decisions, next = next, r.decisions
				return countChanges(b, r), len(names) / 50
			}
		}},
		{"all-clusters", func(r *rig, names []string) func() (int, int) {
			return func() (int, int) { return r.ExistingClusterGroupsBesides().GetClusters().Len(), len(names) }
		}},
	} {
		for _, n := range []int{10_000, 100_000} {
			names := numberedClusters(n)
			b.Run(fmt.Sprintf("%s/n=%d/ours", c.name, n), func(b *testing.B) {
				repeat(b, c.step(trackingRig(b, names), names))
			})
			b.Run(fmt.Sprintf("%s/n=%d/yardstick", c.name, n), func(b *testing.B) {
				repeat(b, func() (int, int) { return sets.New(names...).Len(), n })
			})
		}
	}
}

func repeat(b *testing.B, step func() (got, want int)) {
	b.ReportAllocs()
	for b.Loop() {
		if got, want := step(); got != want {
			b.Fatalf("got %d clusters, want %d", got, want)
		}
	}
}

func countChanges(b *testing.B, r *rig) int {
	added, deleted, err := r.GetClusterChanges()
	if err != nil {
		b.Fatal(err)
	}
	return len(added) + len(deleted)
}
