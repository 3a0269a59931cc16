package poolsync

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/pool"
)

var spreadPath = field.NewPath("spec", "spread")

// spread returns the pools, each with its share of the total if there is one.
func (s *spec) spread() ([]Pool, error) {
	if s.Spread == nil {
		return s.pools, nil
	}
	if s.Template.Parts.Replicas == nil {
		return nil, Invalid(field.Forbidden(spreadPath, "a "+s.Template.Kind.GroupVersionKind.Kind+" has no replicas"))
	}
	listed, err := listedShares(s.Spread.Pools)
	if err != nil || len(s.pools) == 0 {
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
	counts, err := pool.Spread(s.Spread.Replicas, shares, fmt.Sprintf("%s/%s/%s", s.Namespace, s.Owner.Name, s.Name))
	if invalid := (*reconcilekit.InvalidSpecError)(nil); errors.As(err, &invalid) {
		// The shares were checked, so the total is at fault.
		invalid.Errs[0].Field = spreadPath.Child("replicas").String()
	}
	pools := slices.Clone(s.pools)
	for i := range counts {
		pools[i].Replicas = &counts[i]
	}
	return pools, err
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
