package rollout_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit/rollout"
)

func numberedTargets(n int) (names []string) {
	for i := range n {
		names = append(names, fmt.Sprintf("cluster-%06d", i))
	}
	return names
}

// largeFleet has n targets in ten groups, the first of which are on the wanted
// revision. Names and statuses are shuffled apart, so no order is of any help.
func largeFleet(n, updated int) rollout.Observed {
	rng, names := rand.New(rand.NewPCG(1, 2)), numberedTargets(n)
	rng.Shuffle(n, func(i, j int) { names[i], names[j] = names[j], names[i] })
	for i := range names {
		names[i] = strings.Clone(names[i]) // laid out in memory as a decoder would
	}
	seen := rollout.Observed{Revision: "v2", Now: now}
	for targets := range slices.Chunk(names, n/10) {
		seen.Groups = append(seen.Groups, rollout.Group{Key: rollout.GroupKey{GroupIndex: int32(len(seen.Groups))}, Targets: targets})
	}
	for _, i := range rng.Perm(n) {
		s := rollout.Status{Name: strings.Clone(names[i]), State: rollout.Succeeded, Revision: "v1", Since: now.Add(-time.Hour)}
		if i < updated {
			s.Revision = "v2"
		}
		seen.Statuses = append(seen.Statuses, s)
	}
	return seen
}

const (
	benchWindow = `{"type": "Progressive", "progressive": {"maxConcurrency": "10%", "minSuccessTime": "5m", "progressDeadline": "10m"}}`
	benchGroups = `{"type": "ProgressivePerGroup", "progressivePerGroup": {"minSuccessTime": "5m", "progressDeadline": "10m"}}`
)

func TestASettledDecisionAllocatesNothingForEachTarget(t *testing.T) {
	strategy, seen := strategyOf(t, benchWindow), largeFleet(1000, 1000)
	assert.LessOrEqual(t, testing.AllocsPerRun(50, func() {
		if got, err := rollout.Decide(strategy, seen); err != nil || !got.Done {
			t.Fatal(got.Message, err)
		}
	}), 25.0)
}

// The yardstick puts the targets' names in a set.
func BenchmarkDecide(b *testing.B) {
	for _, c := range []struct {
		name, strategy   string
		updated, started int // in tenths of the fleet
	}{
		{"all", `{"type": "All"}`, 0, 10},
		{"progressive", benchWindow, 3, 1},
		{"per-group", benchGroups, 3, 1},
		{"settled", benchWindow, 10, 0},
	} {
		for _, n := range []int{10_000, 100_000} {
			b.Run(fmt.Sprintf("%s/n=%d/ours", c.name, n), func(b *testing.B) {
				strategy, seen := strategyOf(b, c.strategy), largeFleet(n, n/10*c.updated)
				b.ReportAllocs()
				for b.Loop() {
					if got, err := rollout.Decide(strategy, seen); err != nil || len(got.Start) != n/10*c.started {
						b.Fatal(got.Message, err)
					}
				}
			})
			b.Run(fmt.Sprintf("%s/n=%d/yardstick", c.name, n), func(b *testing.B) {
				names := numberedTargets(n)
				b.ReportAllocs()
				for b.Loop() {
					if sets.New(names...).Len() != n {
						b.Fatal("names repeat")
					}
				}
			})
		}
	}
}
