package instanceset_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/instanceset"
)

// The twin walks every number below twinLimit, which no drawn set can exhaust.
const twinLimit = 64

type twinTemplate struct {
	name     string
	replicas int
	own      sets.Set[int32]
}

func expand(o instanceset.Ordinals) sets.Set[int32] {
	all := sets.New(o.Discrete...)
	for _, r := range o.Ranges {
		for n := r.Start; n <= r.End; n++ {
			all.Insert(n)
		}
	}
	return all
}

func twinTemplates(spec instanceset.InstanceSetSpec) (list []twinTemplate) {
	rest := int(*spec.Replicas)
	for _, t := range spec.Instances {
		list = append(list, twinTemplate{t.Name, int(*t.Replicas), expand(t.Ordinals)})
		rest -= int(*t.Replicas)
	}
	if rest > 0 {
		list = append(list, twinTemplate{"", rest, expand(spec.Ordinals)})
	}
	slices.SortFunc(list, func(a, b twinTemplate) int { return strings.Compare(a.name, b.name) })
	return list
}

// twinAllocate is allocation as one would do it on paper. It returns the
// template of each instance, or false for an error.
func twinAllocate(set *instanceset.InstanceSet) (map[string]string, bool) {
	list, flat := twinTemplates(set.Spec), set.Spec.FlatInstanceOrdinal
	reserved, used, named := sets.New[int32](), sets.New[int32](), sets.New[int32]()
	for _, t := range list {
		if flat && reserved.HasAny(t.own.UnsortedList()...) {
			return nil, false
		}
		reserved = reserved.Union(t.own)
	}
	for name, held := range set.Status.AssignedOrdinals {
		used.Insert(held.Discrete...)
		if name != "" {
			named.Insert(held.Discrete...)
		}
	}
	out := map[string]string{}
	for _, t := range list {
		nameOf := func(n int32) string {
			if flat || t.name == "" {
				return fmt.Sprintf("db-%d", n)
			}
			return fmt.Sprintf("db-%s-%d", t.name, n)
		}
		var pool, mine []int32
		for n := range int32(twinLimit) {
			open := t.own.Has(n) || len(t.own) == 0 && (!flat || !reserved.Has(n))
			if open && !slices.Contains(set.Spec.OfflineInstances, nameOf(n)) {
				pool = append(pool, n)
			}
		}
		if len(pool) < t.replicas {
			return nil, false
		}
		for _, n := range pool {
			if len(mine) < t.replicas && (!flat || slices.Contains(set.Status.AssignedOrdinals[t.name].Discrete, n)) {
				mine = append(mine, n)
			}
		}
		for _, n := range pool {
			moves := t.name == "" && named.Has(n) || t.name != "" && slices.Contains(set.Status.AssignedOrdinals[""].Discrete, n)
			if len(mine) < t.replicas && !slices.Contains(mine, n) && (!used.Has(n) || len(t.own) > 0 && moves) {
				mine = append(mine, n)
			}
		}
		for _, n := range mine {
			if _, taken := out[nameOf(n)]; taken {
				return nil, false
			}
			out[nameOf(n)] = t.name
			used.Insert(n)
		}
	}
	return out, true
}

// drawSet keeps numbers small, so that ordinals, status and offline names collide.
func drawSet(r *rand.Rand) *instanceset.InstanceSet {
	numbers := func(most int) (list []int32) {
		for range r.IntN(most + 1) {
			list = append(list, r.Int32N(14))
		}
		return list
	}
	ordinals := func() (o instanceset.Ordinals) {
		if r.IntN(2) == 0 {
			start := r.Int32N(14)
			o = instanceset.Ordinals{Discrete: numbers(2), Ranges: []instanceset.Range{{Start: start, End: start + r.Int32N(4)}}}
		}
		return o
	}
	set := &instanceset.InstanceSet{Spec: instanceset.InstanceSetSpec{FlatInstanceOrdinal: r.IntN(4) > 0, Ordinals: ordinals()}}
	set.Name, set.Status.AssignedOrdinals = "db", map[string]instanceset.Ordinals{"": {Discrete: numbers(4)}}
	total := r.Int32N(4)
	for _, name := range []string{"b", "a", "1", "a-1"} {
		if r.IntN(2) == 0 {
			replicas := r.Int32N(4)
			total += replicas
			set.Spec.Instances = append(set.Spec.Instances, instanceset.InstanceTemplate{Name: name, Replicas: &replicas, Ordinals: ordinals()})
		}
		set.Status.AssignedOrdinals[name] = instanceset.Ordinals{Discrete: numbers(2)}
	}
	for _, n := range numbers(3) {
		stem := []string{"db-", "db-", "db-a-", "db-0", "other-"}[r.IntN(5)]
		set.Spec.OfflineInstances = append(set.Spec.OfflineInstances, fmt.Sprint(stem, n))
	}
	set.Spec.Replicas = ptr.To(total)
	return set
}

func TestAllocationAgreesWithItsSlowTwin(t *testing.T) {
	outcomes := map[string]int{}
	for seed := range uint64(10_000) {
		set := drawSet(rand.New(rand.NewPCG(seed, 0)))
		outcomes[checkAgainstTwin(t, set)]++
	}
	for _, outcome := range []string{"invalid", "short", "complete"} {
		require.Greater(t, outcomes[outcome], 100, "too few sets were %s to prove anything", outcome)
	}
}

func checkAgainstTwin(t *testing.T, set *instanceset.InstanceSet) (outcome string) {
	want, valid := twinAllocate(set)
	byName, err := builderFor(t, set, nil).BuildInstanceName2TemplateMap()
	require.Equal(t, valid, err == nil, "%+v: %v", set, err)
	if !valid {
		return "invalid"
	}
	got := map[string]string{}
	for name, template := range byName {
		got[name] = template.Name
	}
	require.Equal(t, want, got, "%+v", set)

	assignments, _, err := instanceset.BuildAssignments(nil, set)
	if len(want) < int(*set.Spec.Replicas) {
		require.ErrorIs(t, err, instanceset.ErrAssignmentIncomplete)
		return "short"
	}
	require.Len(t, assignments, len(want))
	for i, name := range slices.Sorted(maps.Keys(want)) {
		require.Equal(t, instanceset.Assignment{InstanceName: name, TemplateName: want[name]}, assignments[i])
	}
	return "complete"
}

func builderFor(t testing.TB, set *instanceset.InstanceSet, opts *instanceset.PodNameBuilderOpts) instanceset.PodNameBuilder {
	t.Helper()
	ext, err := instanceset.BuildInstanceSetExt(set, nil)
	require.NoError(t, err)
	builder, err := instanceset.NewPodNameBuilder(ext, opts)
	require.NoError(t, err)
	return builder
}
