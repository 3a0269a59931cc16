package rollout

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

// At the largest size, many names share their slot's bits of the hash, and some
// the whole of it.
func TestRosterFindsEachNameAndNoOther(t *testing.T) {
	for _, n := range []int{0, 1, 2, 3, 4, 255, 256, 300_000} {
		r := newRoster(n)
		for i := range 2 * n {
			r.add(strconv.Itoa(i % n))
		}
		require.Equal(t, n, len(r.members))
		for i := range 2*n + 1 {
			var want *member
			if i < n {
				want = &r.members[i]
			}
			if got := r.find(strconv.Itoa(i)); got != want {
				t.Fatalf("among %d names, %d led to %v, want %v", n, i, got, want)
			}
		}
	}
}
