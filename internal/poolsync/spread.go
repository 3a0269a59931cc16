package poolsync

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/pool"
)

var spreadPath = field.NewPath("spec", "spread")

// spread returns the pools, each with its share of the total if there is one, and
// how many replicas fit in none.
func (s *spec) spread() (_ []Pool, shortfall int32, _ error) {
	if s.Spread == nil {
		return s.pools, 0, nil
	}
	if s.Template.Parts.Replicas == nil {
		return nil, 0, Invalid(field.Forbidden(spreadPath, "a "+s.Template.Kind.GroupVersionKind.Kind+" has no replicas"))
	}
	listed, err := listedShares(s.Spread.Pools)
	if err != nil {
		return nil, 0, err
	}
	var capacity int64
	shares := make([]pool.Share, len(s.pools))
	for i, p := range s.pools {
		share, found := listed[p.Name]
		switch {
		case p.check() != nil:
			// Its share would go to the others, and come back when it is mended.
			return nil, 0, Invalid(p.check())
		case p.OwnReplicas:
			share = pool.Share{Name: p.Name, Min: *p.Replicas, Max: p.Replicas}
		case !found:
			share = pool.Share{Name: p.Name, Weight: 1}
		}
		if shares[i] = share; share.Weight == 0 {
			capacity += int64(share.Min)
		} else {
			capacity += int64(ptr.Deref(share.Max, math.MaxInt32))
		}
	}
	// A lost zone or an eager autoscaler must not stop what does fit.
	total := int32(min(int64(s.Spread.Replicas), capacity))
	counts, err := pool.Spread(total, shares, fmt.Sprintf("%s/%s/%s", s.Namespace, s.Owner.Name, s.Name))
	if invalid := (*reconcilekit.InvalidSpecError)(nil); errors.As(err, &invalid) {
		// The shares were checked, so the total is at fault.
		invalid.Errs[0].Field = spreadPath.Child("replicas").String()
	}
	pools := slices.Clone(s.pools)
	for i := range counts {
		pools[i].Replicas = &counts[i]
	}
	return pools, s.Spread.Replicas - total, err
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
