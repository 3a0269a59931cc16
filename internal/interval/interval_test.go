package interval

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/sets"
)

func expand(t *testing.T, s Set) []int32 {
	t.Helper()
	out := []int32{}
	for i, span := range s {
		if i > 0 {
			require.Greater(t, int64(span.Lo), int64(s[i-1].Hi)+1, "spans overlap or touch: %v", s)
		}
		out = slices.AppendSeq(out, span.All())
	}
	return out
}

// The windows at both ends of int32 are where arithmetic would wrap.
func TestAgreesWithPlainSets(t *testing.T) {
	const width = 12
	r := rand.New(rand.NewPCG(1, 2))
	for _, base := range []int32{math.MinInt32, 0, math.MaxInt32 - width + 1} {
		draw := func() (Set, sets.Set[int32]) {
			numbers := make([]int32, r.IntN(width))
			for i := range numbers {
				numbers[i] = base + r.Int32N(width)
			}
			return Of(numbers), sets.New(numbers...)
		}
		for range 2000 {
			a, plainA := draw()
			b, plainB := draw()
			sorted, n, probe := sets.List(plainA), r.IntN(width), base+r.Int32N(width)
			cut := min(n, len(sorted))

			require.Equal(t, int64(len(plainA)), a.Len())
			require.Equal(t, plainA.Has(probe), a.Has(probe))
			require.Equal(t, sets.List(plainA.Union(plainB)), expand(t, Union(slices.Concat(a, b))))
			require.Equal(t, sets.List(plainA.Intersection(plainB)), expand(t, a.Within(b)))
			require.Equal(t, sets.List(plainA.Difference(plainB)), expand(t, a.Without(b)))
			require.Equal(t, sorted[:cut], expand(t, a.Lowest(int64(n))))
			queue := NewQueue(a)
			require.Equal(t, sorted[:cut], expand(t, queue.Take(int64(n))))
			require.Equal(t, sorted[cut:], expand(t, queue.Take(width)))
			require.Empty(t, queue.Take(1))
			require.Equal(t, sorted, expand(t, a), "an operand changed")
		}
	}
}

func TestAllStopsEarly(t *testing.T) {
	var seen []int32
	for n := range (Span{5, math.MaxInt32}).All() {
		if seen = append(seen, n); len(seen) == 2 {
			break
		}
	}
	require.Equal(t, []int32{5, 6}, seen)
}
