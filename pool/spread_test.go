package pool_test

import (
	"crypto/sha256"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/pool"
)

func ExampleSpread() {
	shares := []pool.Share{
		{Name: "frankfurt", Weight: 3},
		{Name: "lisbon", Weight: 1, Min: 2},
		{Name: "oslo", Weight: 2, Max: ptr.To[int32](4)},
	}
	for _, total := range []int32{1, 7, 20} {
		fmt.Println(pool.Spread(total, shares, "shop/web"))
	}
	// Output:
	// [] invalid spec: total: Invalid value: 1: must be at least 2, the sum of the pools' minimums
	// [3 2 2] <nil>
	// [12 4 4] <nil>
}

// weightedShares returns unbounded pools named p0, p1 and so on.
func weightedShares(weights ...int32) (shares []pool.Share) {
	for i, w := range weights {
		shares = append(shares, pool.Share{Name: "p" + strconv.Itoa(i), Weight: w})
	}
	return shares
}

func TestSpread(t *testing.T) {
	const most = math.MaxInt32
	for _, c := range []struct {
		reason string
		total  int32
		shares []pool.Share
		want   []int32
	}{
		{"nothing fits in no pools", 0, nil, []int32{}},
		{"exact proportions are met", 34, weightedShares(170, 110, 60), []int32{17, 11, 6}},
		{"Webster does not favour the large pool, as D'Hondt would", 7, weightedShares(53, 24, 23), []int32{3, 2, 2}},
		{"a minimum counts towards the share", 10, []pool.Share{{Name: "a", Weight: 1, Min: 4}, {Name: "b", Weight: 1}}, []int32{5, 5}},
		{"weight zero gets its minimum", 10, []pool.Share{{Name: "a", Min: 1}, {Name: "b", Weight: 1}}, []int32{1, 9}},
		{"a maximum of zero is a limit", 3, []pool.Share{{Name: "a", Weight: 9, Max: ptr.To[int32](0)}, {Name: "b", Weight: 1}}, []int32{0, 3}},
		{"the largest total on the smallest weight", most, weightedShares(1), []int32{most}},
		{"the largest total on extreme weights", most, weightedShares(most-1, 1), []int32{most - 1, 1}},
		{"the largest weights, one apart", most, weightedShares(most, most-1), []int32{1 << 30, 1<<30 - 1}},
	} {
		got, err := pool.Spread(c.total, c.shares, "owner")
		require.NoError(t, err, c.reason)
		assert.Equal(t, c.want, got, c.reason)
	}
}

func TestSpreadRefuses(t *testing.T) {
	for _, c := range []struct {
		total  int32
		shares []pool.Share
		want   string
	}{
		{-1, weightedShares(1), "total: Invalid value: -1: must not be negative"},
		{1, nil, "total: Invalid value: 1: must be at most 0"},
		{1, weightedShares(0, 0), "total: Invalid value: 1: must be at most 0"},
		{3, []pool.Share{{Name: "a", Weight: 1, Max: ptr.To[int32](2)}}, "must be at most 2"},
		{5, []pool.Share{{Name: "a", Min: math.MaxInt32}, {Name: "b", Min: math.MaxInt32}}, "must be at least 4294967294"},
		{1, weightedShares(1, -1), "shares[1].weight"},
		{1, []pool.Share{{Name: "a", Min: -1}}, "shares[0].min"},
		{1, []pool.Share{{Name: "a", Min: 2, Max: ptr.To[int32](1)}}, "shares[0].max"},
		{1, []pool.Share{{Weight: 1}}, "shares[0].name: Required"},
		{1, []pool.Share{{Name: "a"}, {Name: "a"}}, "shares[1].name: Duplicate"},
		{1, make([]pool.Share, 10_001), "shares: Too many"},
	} {
		got, err := pool.Spread(c.total, c.shares, "owner")
		assert.ErrorContains(t, err, c.want)
		assert.True(t, reconcilekit.IsTerminal(err), c.want)
		assert.Nil(t, got, c.want)
	}
}

func TestSpreadNeverShrinksAPoolAsTheTotalRises(t *testing.T) {
	shares, before := weightedShares(170, 110, 60), make([]int32, 3)
	for total := range int32(201) {
		got, err := pool.Spread(total, shares, "owner")
		require.NoError(t, err)
		require.Equal(t, total, got[0]+got[1]+got[2])
		for i := range got {
			require.GreaterOrEqual(t, got[i], before[i], "pool %d at total %d", i, total)
		}
		before = got
	}
}

// A change to the winners would move users' pods when they upgrade the library.
func TestSpreadTiesDifferByOwnerAndArePinned(t *testing.T) {
	var winners strings.Builder
	for app := range 10_000 {
		got, err := pool.Spread(1, weightedShares(1, 1), "default/app-"+strconv.Itoa(app))
		require.NoError(t, err)
		winners.WriteString(strconv.Itoa(int(got[1])))
	}
	// Each owner tosses a fair coin, so allow three standard deviations.
	for _, apps := range []int{100, 10_000} {
		assert.InDelta(t, apps/2, strings.Count(winners.String()[:apps], "1"), 1.5*math.Sqrt(float64(apps)))
	}
	assert.Equal(t, "1101010010000001100011100010011100000000000001010001111001000100", winners.String()[:64])
}

// spreadOneByOne is Spread's definition, followed to the letter.
func spreadOneByOne(total int32, shares []pool.Share, seed string) (map[string]int32, bool) {
	counts := map[string]int32{}
	for _, s := range shares {
		counts[s.Name] = s.Min
		total -= s.Min
	}
	priority := func(s pool.Share) *big.Rat { return big.NewRat(int64(s.Weight), 2*int64(counts[s.Name])+1) }
	lot := func(s pool.Share) []byte {
		digest := sha256.Sum256([]byte(seed + "\x00" + s.Name))
		return digest[:]
	}
	for ; total > 0; total-- {
		open := slices.DeleteFunc(slices.Clone(shares), func(s pool.Share) bool {
			return s.Weight == 0 || s.Max != nil && counts[s.Name] == *s.Max
		})
		if len(open) == 0 {
			return nil, false
		}
		counts[slices.MaxFunc(open, func(a, b pool.Share) int {
			if c := priority(a).Cmp(priority(b)); c != 0 {
				return c
			}
			return slices.Compare(lot(b), lot(a))
		}).Name]++
	}
	return counts, total == 0
}

func TestSpreadAgreesWithItsDefinitionInAnyOrder(t *testing.T) {
	for seed := range uint64(5000) {
		rng := rand.New(rand.NewPCG(seed, 0))
		shares := weightedShares(make([]int32, 1+rng.IntN(5))...)
		for i := range shares {
			s := &shares[i]
			// Small weights collide, and those near the top differ in the last bit.
			s.Weight = []int32{rng.Int32N(4), rng.Int32(), math.MaxInt32 - rng.Int32N(3)}[seed%3]
			s.Min = max(0, rng.Int32N(8)-4)
			if rng.IntN(3) == 0 {
				s.Max = ptr.To(s.Min + rng.Int32N(5))
			}
		}
		total, owner := rng.Int32N(30), strconv.FormatUint(seed, 10)
		want, possible := spreadOneByOne(total, shares, owner)

		rng.Shuffle(len(shares), func(i, j int) { shares[i], shares[j] = shares[j], shares[i] })
		got, err := pool.Spread(total, shares, owner)
		require.Equal(t, possible, err == nil, "seed %d: %v", seed, err)
		for i, n := range got {
			require.Equal(t, want[shares[i].Name], n, "seed %d, pool %s", seed, shares[i].Name)
		}
	}
}

// The yardstick puts the pools' names in a set.
func BenchmarkSpread(b *testing.B) {
	for _, each := range []int{1, 100_000} {
		for _, n := range []int{1_000, 10_000} {
			// The same fraction of the pools ties for the last replicas at either size.
			total, shares := int32(each*n+n/100), weightedShares(make([]int32, n)...)
			for i := range shares {
				shares[i].Weight = int32(1 + i%10)
			}
			name := fmt.Sprintf("each=%d/n=%d/", each, n)
			b.Run(name+"ours", func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					if _, err := pool.Spread(total, shares, "owner"); err != nil {
						b.Fatal(err)
					}
				}
			})
			b.Run(name+"yardstick", func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					names := make(sets.Set[string], n)
					for _, s := range shares {
						names.Insert(s.Name)
					}
				}
			})
		}
	}
}
