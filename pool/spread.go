package pool

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/limits"
)

// Share is one pool's weight and bounds, for the replicas that [Spread] divides.
type Share struct {
	// Name is the pool's name, which is required and unique.
	Name string
	// Weight sets the pool's size relative to the others. With zero it gets Min
	// and no more.
	Weight int32
	// Min is the fewest replicas that the pool gets. They count towards its
	// weighted share, and do not come on top of it.
	Min int32
	// Max is the most replicas that the pool gets. Nil means no limit.
	Max *int32
}

// Spread divides total replicas among pools, and returns their counts in the
// order of shares.
//
// It uses Webster's method. Every pool begins with its Min, and each further
// replica goes to the pool below its Max that has the highest
// Weight/(2*replicas+1). So the counts sum to total, raising total never shrinks
// a pool, and the order of shares does not matter. The cost does not depend on
// total.
//
// Ties go by a hash of seed and the pool's name, which no release changes. Pass
// something that identifies the owner, such as its namespace and name: each owner
// then always gets the same answer, while many small ones do not all pick the
// same pool.
//
// A negative number, a missing or repeated name, or a total that the bounds
// do not allow is a [*reconcilekit.InvalidSpecError], with paths such as "total"
// and "shares[2].max".
func Spread(total int32, shares []Share, seed string) ([]int32, error) {
	if errs := checkSpread(total, shares); len(errs) > 0 {
		return nil, &reconcilekit.InvalidSpecError{Errs: errs}
	}
	// Find the highest level that hands out no more than total.
	var level spreadLevel
	for bit := spreadLevel(1) << 62; bit > 0; bit >>= 1 {
		if (level | bit).sum(shares) <= int64(total) {
			level |= bit
		}
	}
	counts, left := make([]int32, len(shares)), total
	for i := range shares {
		counts[i] = level.count(&shares[i])
		left -= counts[i]
	}
	if left > 0 {
		for _, bid := range rankBids(shares, counts, level+1, seed)[:left] {
			counts[bid.index]++
		}
	}
	return counts, nil
}

// spreadLevel is a bound on (2*replicas+1)/Weight, the price of a pool's next
// replica, in units of 2^-31. Weights are below 2^31, so from one level to the
// next no pool gains more than one replica.
type spreadLevel uint64

// count is how many replicas s gets at the level.
func (l spreadLevel) count(s *Share) int32 {
	hi, lo := bits.Mul64(uint64(l), uint64(s.Weight))
	affordable := ((hi<<33 | lo>>31) + 1) / 2
	return max(s.Min, int32(min(affordable, uint64(ptr.Deref(s.Max, math.MaxInt32)))))
}

func (l spreadLevel) sum(shares []Share) (sum int64) {
	for i := range shares {
		sum += int64(l.count(&shares[i]))
	}
	return sum
}

// spreadBid is a pool's bid for one more replica, at the price odd/weight.
type spreadBid struct {
	index       int
	odd, weight uint64
	lot         uint64
}

// rankBids returns the pools that would grow at the next level, cheapest first.
func rankBids(shares []Share, counts []int32, next spreadLevel, seed string) []spreadBid {
	var bids []spreadBid
	for i := range shares {
		if s := &shares[i]; next.count(s) > counts[i] {
			digest := sha256.Sum256([]byte(seed + "\x00" + s.Name))
			bids = append(bids, spreadBid{i, 2*uint64(counts[i]) + 1, uint64(s.Weight), binary.BigEndian.Uint64(digest[:])})
		}
	}
	slices.SortFunc(bids, func(a, b spreadBid) int {
		if c := cmp.Or(cmp.Compare(a.odd*b.weight, b.odd*a.weight), cmp.Compare(a.lot, b.lot)); c != 0 {
			return c
		}
		return cmp.Compare(shares[a.index].Name, shares[b.index].Name)
	})
	return bids
}

func checkSpread(total int32, shares []Share) field.ErrorList {
	path := field.NewPath("shares")
	if len(shares) > limits.Pools {
		return field.ErrorList{field.TooMany(path, len(shares), limits.Pools)}
	}
	var errs field.ErrorList
	names := make(sets.Set[string], len(shares))
	for i, s := range shares {
		if err := s.check(names, path, i); err != nil {
			errs = append(errs, err)
		}
		names.Insert(s.Name)
	}
	if len(errs) > 0 {
		return errs
	}
	least, most := spreadLevel(0).sum(shares), spreadLevel(math.MaxInt64).sum(shares)
	switch n, path := int64(total), field.NewPath("total"); {
	case n < 0:
		return field.ErrorList{field.Invalid(path, total, "must not be negative")}
	case n < least:
		return field.ErrorList{field.Invalid(path, total, fmt.Sprintf("must be at least %d, the sum of the pools' minimums", least))}
	case n > most:
		return field.ErrorList{field.Invalid(path, total, fmt.Sprintf("must be at most %d, all that the pools' maximums and weights allow", most))}
	}
	return nil
}

// check returns the first fault of s, which is at index i of list.
func (s Share) check(taken sets.Set[string], list *field.Path, i int) *field.Error {
	switch {
	case s.Name == "":
		return field.Required(list.Index(i).Child("name"), "")
	case taken.Has(s.Name):
		return field.Duplicate(list.Index(i).Child("name"), s.Name)
	case s.Weight < 0:
		return field.Invalid(list.Index(i).Child("weight"), s.Weight, "must not be negative")
	case s.Min < 0:
		return field.Invalid(list.Index(i).Child("min"), s.Min, "must not be negative")
	case s.Max != nil && *s.Max < s.Min:
		return field.Invalid(list.Index(i).Child("max"), *s.Max, fmt.Sprintf("must be at least the minimum, %d", s.Min))
	}
	return nil
}
