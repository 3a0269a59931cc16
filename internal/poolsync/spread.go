package poolsync

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/pool"
)

var spreadPath = field.NewPath("spec", "spread")

// division is the pools, each with its count.
type division struct {
	pools []Pool
	// overMax is how many replicas the pools' maximums leave out, and unplaced how
	// many of the others no pool has nodes for.
	overMax, unplaced int32
	// due is how many replicas each pool is to serve in the end.
	due []int32
	// lack is how many of the replicas asked for do not serve in these pools, and are not
	// left out to make room in a quota. Without a spread it is set only if replicas move.
	lack int32
	// awaitedHeir is from [spec.awaitedHeir].
	awaitedHeir string
	// recheck is how soon a pod may have been unschedulable for too long.
	recheck time.Duration
}

// spread gives each pool its share of the total, if there is one.
func (s *spec) spread(inv *inventory, now time.Time) (division, error) {
	if s.Spread == nil {
		return s.ownCounts(inv), nil
	}
	shares, err := s.shares()
	if err != nil {
		return division{}, err
	}
	// What a pool may keep goes by shares, and what it is given by limited.
	limited := s.withoutGrowth(inv, shares, now)
	divide := s.divider(s.Spread.Replicas)
	counts, err := divide(limited)
	if err != nil {
		return division{}, err
	}
	d := division{pools: slices.Clone(s.pools), overMax: s.Spread.Replicas - sum(counts), due: slices.Clone(counts)}
	for i := range counts {
		d.pools[i].Replicas = &counts[i]
	}
	if !s.Spread.Overflow {
		d.lack = s.keepUntilReplaced(inv, &d, shares, counts, inv.lackOf(counts)-inv.quotaRoom(counts))
	} else if d, err = s.overflow(inv, d, limited, divide, now); err != nil {
		return d, err
	}
	s.keepOneOutside(inv, &d, shares, now)
	d.awaitedHeir = s.awaitedHeir(inv, &d, limited)
	return d, nil
}

func (s *spec) checkSpread() error {
	if s.Spread == nil {
		return nil
	}
	strategies, seconds := []pool.SpreadStrategy{pool.Weighted, pool.Ordered}, spreadPath.Child("rescheduleCriticalSeconds")
	switch given := s.Spread; {
	case s.Template.Parts.Replicas == nil:
		return Invalid(field.Forbidden(spreadPath, "a "+s.Template.Kind.GroupVersionKind.Kind+" has no replicas"))
	case given.Strategy != "" && !slices.Contains(strategies, given.Strategy):
		return Invalid(field.NotSupported(spreadPath.Child("strategy"), given.Strategy, strategies))
	case ptr.Deref(given.RescheduleCriticalSeconds, 1) < 1:
		return Invalid(field.Invalid(seconds, *given.RescheduleCriticalSeconds, "must be at least 1"))
	}
	return nil
}

// shares returns one for each pool.
func (s *spec) shares() ([]pool.Share, error) {
	listed, err := listedShares(s.Spread.Pools)
	if err != nil {
		return nil, err
	}
	shares := make([]pool.Share, len(s.pools))
	for i, p := range s.pools {
		share, found := listed[p.Name]
		switch {
		case p.check() != nil:
			// Its share would go to the others, and come back when it is mended.
			return nil, Invalid(p.check())
		case p.OwnReplicas:
			share = pool.Share{Name: p.Name, Min: *p.Replicas, Max: p.Replicas}
		case !found:
			share = pool.Share{Name: p.Name, Weight: 1}
		}
		shares[i] = share
	}
	return shares, nil
}

// A divider hands out as much of the total as shares allow: a lost zone or an eager
// autoscaler must not stop what does fit.
type divider func(shares []pool.Share) ([]int32, error)

func (s *spec) divider(replicas int32) divider {
	var order []int
	if s.Spread.Strategy == pool.Ordered {
		order = s.fillOrder()
	}
	return func(shares []pool.Share) ([]int32, error) {
		var capacity int64
		for _, share := range shares {
			capacity += int64(mostOf(share))
		}
		total := int32(min(int64(replicas), capacity))
		// Under Ordered too this checks the total against the minimums.
		counts, err := pool.Spread(total, shares, fmt.Sprintf("%s/%s/%s", s.Namespace, s.Owner.Name, s.Name))
		if invalid := (*reconcilekit.InvalidSpecError)(nil); errors.As(err, &invalid) {
			// The shares were checked, so the total is at fault.
			invalid.Errs[0].Field = spreadPath.Child("replicas").String()
		}
		if err != nil || order == nil {
			return counts, err
		}
		return fill(total, shares, order), nil
	}
}

func mostOf(share pool.Share) int32 {
	if share.Weight == 0 {
		return share.Min
	}
	return ptr.Deref(share.Max, math.MaxInt32)
}

// fill is the strategy Ordered, for a total that the shares allow.
func fill(total int32, shares []pool.Share, order []int) []int32 {
	counts := make([]int32, len(shares))
	for _, share := range shares {
		total -= share.Min
	}
	for _, i := range order {
		more := min(total, mostOf(shares[i])-shares[i].Min)
		counts[i], total = shares[i].Min+more, total-more
	}
	return counts
}

// fillOrder returns the indexes of the pools, in the order of [pool.Ordered].
func (s *spec) fillOrder() []int {
	places := map[string]int{}
	for i, name := range slices.Backward(s.NamedPools) {
		places[name] = len(s.Spread.Pools) + i
	}
	for i, w := range s.Spread.Pools {
		places[w.Name] = i
	}
	placeOf := func(i int) int {
		if place, listed := places[s.pools[i].Name]; listed {
			return place
		}
		return len(s.Spread.Pools) + len(s.NamedPools) + s.pools[i].Index
	}
	order := make([]int, len(s.pools))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(placeOf(a), placeOf(b)) })
	return order
}

// sum adds up the parts of one total, so it cannot overflow.
func sum(counts []int32) (total int32) {
	for _, n := range counts {
		total += n
	}
	return total
}

func listedShares(weights []pool.Weight) (map[string]pool.Share, error) {
	list := spreadPath.Child("pools")
	if err := CheckCount(list, len(weights)); err != nil {
		return nil, err
	}
	shares := make(map[string]pool.Share, len(weights))
	for i, w := range weights {
		share := pool.Share{Name: w.Name, Weight: ptr.Deref(w.Weight, 1), Min: w.Min, Max: w.Max}
		switch _, repeated := shares[w.Name]; {
		case repeated:
			return nil, Invalid(field.Duplicate(list.Index(i).Child("name"), w.Name))
		case share.Weight < 0:
			return nil, Invalid(field.Invalid(list.Index(i).Child("weight"), share.Weight, "must not be negative"))
		case w.Min < 0:
			return nil, Invalid(field.Invalid(list.Index(i).Child("min"), w.Min, "must not be negative"))
		case w.Max != nil && *w.Max < w.Min:
			return nil, Invalid(field.Invalid(list.Index(i).Child("max"), *w.Max, "must be at least min"))
		}
		shares[w.Name] = share
	}
	return shares, nil
}
