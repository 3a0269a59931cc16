package instanceset

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit/internal/interval"
)

// allocation says which ordinals each template has.
type allocation struct {
	set       *InstanceSet
	templates []template
	runs      []run // in the order of GenerateAllInstanceNames
	count     int
	short     []shortage
}

// run is consecutive ordinals of one template.
type run struct {
	interval.Span
	template int // an index into the template list
}

// shortage is a template of a flat set that is waiting for ordinals.
type shortage struct {
	template   string
	have, want int64
}

func (s shortage) String() string {
	return fmt.Sprintf("template %q has ordinals for %d of its %d replicas", s.template, s.have, s.want)
}

// allocate hands out ordinals. Flat naming starts from those that are held,
// which is normally status.assignedOrdinals.
func allocate(set *InstanceSet, list []template, held map[string]Ordinals) (*allocation, error) {
	if _, err := sumReplicas(set, list); err != nil {
		return nil, err
	}
	if err := validateOrdinals(set, list); err != nil {
		return nil, err
	}
	a := &allocation{set: set, templates: list, runs: make([]run, 0, len(list))}
	if set.Spec.FlatInstanceOrdinal {
		return a, a.allocateFlat(held)
	}
	return a, a.allocateByTemplate()
}

func (a *allocation) give(template int, ordinals interval.Set) {
	a.runs = appendRuns(a.runs, template, ordinals)
	a.count += int(ordinals.Len())
}

func appendRuns(runs []run, template int, ordinals interval.Set) []run {
	for _, span := range ordinals {
		runs = append(runs, run{span, template})
	}
	return runs
}

func (a *allocation) allocateByTemplate() error {
	offline := offlineOrdinals(a.set)
	for i, t := range a.templates {
		pool := anyOrdinal
		if !t.Ordinals.empty() {
			pool = t.Ordinals.set()
		}
		pool = pool.Without(offline[t.Name])
		if err := checkPool(a.set, t, pool); err != nil {
			return err
		}
		a.give(i, pool.Lowest(int64(t.replicas)))
	}
	return nil
}

func (a *allocation) allocateFlat(held map[string]Ordinals) error {
	pools := newFlatPools(a.set, a.templates, held)
	for i, t := range a.templates {
		want := int64(t.replicas)
		kept, added := pools.draw(i, t.Name, want)
		a.give(i, kept)
		a.give(i, added)
		if have := kept.Len() + added.Len(); have < want {
			a.short = append(a.short, shortage{t.Name, have, want})
		}
	}
	if first, second, found := sortRuns(a.runs); found {
		return field.Invalid(field.NewPath("status", "assignedOrdinals"), second.Lo, fmt.Sprintf(
			"is listed under both %q and %q", a.templates[first.template].Name, a.templates[second.template].Name))
	}
	return nil
}

// sortRuns sorts by ordinal and returns the first two runs that overlap.
func sortRuns(runs []run) (first, second run, overlap bool) {
	slices.SortFunc(runs, func(a, b run) int {
		return cmp.Or(cmp.Compare(a.Lo, b.Lo), cmp.Compare(a.template, b.template))
	})
	for i := 1; i < len(runs); i++ {
		if runs[i].Lo <= runs[i-1].Hi {
			return runs[i-1], runs[i], true
		}
	}
	return run{}, run{}, false
}

// flatPools holds the ordinals that the templates of a flat set draw from.
// Their own pools are disjoint, so only the common one has to remember what it
// has handed out.
type flatPools struct {
	own    []interval.Set // by template; nil for one that uses the common pool
	common interval.Set
	unused *interval.Queue // of the common pool

	offline interval.Set
	held    map[string]interval.Set
	// What one side holds and the other does not is closed to further templates
	// of the same side: ordinals move only between the default and a named one.
	namedOnly, defaultOnly interval.Set
}

func newFlatPools(set *InstanceSet, list []template, held map[string]Ordinals) *flatPools {
	p := &flatPools{
		own:     make([]interval.Set, len(list)),
		offline: offlineOrdinals(set)[DefaultTemplateName],
		held:    make(map[string]interval.Set, len(held)),
	}
	var reserved, named interval.Set
	for i, t := range list {
		if !t.Ordinals.empty() {
			p.own[i] = t.Ordinals.set()
			reserved = append(reserved, p.own[i]...)
		}
	}
	for name, ordinals := range held {
		p.held[name] = interval.Of(ordinals.Discrete)
		if name != DefaultTemplateName {
			named = append(named, p.held[name]...)
		}
	}
	named, byDefault := interval.Union(named), p.held[DefaultTemplateName]
	p.namedOnly, p.defaultOnly = named.Without(byDefault), byDefault.Without(named)
	p.common = anyOrdinal.Without(interval.Union(reserved)).Without(p.offline)
	p.unused = interval.NewQueue(p.common.Without(named).Without(byDefault))
	return p
}

// draw returns the ordinals that a template keeps and those that it gains.
func (p *flatPools) draw(index int, name string, want int64) (kept, added interval.Set) {
	if p.own[index] == nil {
		kept = p.held[name].Within(p.common).Lowest(want)
		return kept, p.unused.Take(want - kept.Len())
	}
	pool := p.own[index].Without(p.offline)
	kept = p.held[name].Within(pool).Lowest(want)
	closed := p.namedOnly
	if name == DefaultTemplateName {
		closed = p.defaultOnly
	}
	return kept, pool.Without(closed).Without(kept).Lowest(want - kept.Len())
}
