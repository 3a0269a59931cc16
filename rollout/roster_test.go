package rollout

import (
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

// At the largest size, many names share their slot's bits of the hash, and some
// the whole of it.
func TestRosterFindsEachNameAndNoOther(t *testing.T) {
	for _, n := range []int{0, 1, 2, 3, 4, 255, 256, 300_000} {
		r, twice, statuses := newRoster(n), make([]string, 2*n), make([]Status, 2*n+1)
		for i := range twice {
			twice[i] = strconv.Itoa(i % n)
		}
		for batch := range slices.Chunk(twice, batchSize) {
			r.add(batch)
		}
		require.Equal(t, n, len(r.members))

		for i := range statuses {
			statuses[i].Name = strconv.Itoa(i)
		}
		var got []*member
		for batch := range slices.Chunk(statuses, batchSize) {
			found := r.find(batch)
			got = append(got, found[:len(batch)]...)
		}
		for i := range statuses {
			var want *member
			if i < n {
				want = &r.members[i]
			}
			if got[i] != want {
				t.Fatalf("among %d names, %d led to %v, want %v", n, i, got[i], want)
			}
		}
	}
}
