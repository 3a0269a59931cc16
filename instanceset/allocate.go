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
	ordinals   Ordinals
	have, want int64
}

func (s shortage) String() string {
	return fmt.Sprintf("template %q has ordinals for %d of its %d replicas", s.template, s.have, s.want)
}

// byTemplate holds ordinals by the name of a template.
type byTemplate map[string]interval.Set

// holdings is what flat naming starts from.
type holdings struct {
	held byTemplate
	// remembered are ordinals with a past that nobody holds, strongest claim first. A
	// template that is short takes its own before any other. They are closed to
	// the common pool, but not to a template whose spec names them.
	remembered []byTemplate
}

func holdingsInStatus(set *InstanceSet) holdings {
	if !set.Spec.FlatInstanceOrdinal {
		return holdings{}
	}
	held := make(byTemplate, len(set.Status.AssignedOrdinals))
	for name, ordinals := range set.Status.AssignedOrdinals {
		held[name] = interval.Of(ordinals.Discrete)
	}
	return holdings{held: held}
}

func allocate(set *InstanceSet, list []template, held holdings) (*allocation, error) {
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

func (a *allocation) allocateFlat(held holdings) error {
	pools := newFlatPools(a.set, a.templates, held)
	for i, t := range a.templates {
		want := int64(t.replicas)
		drawn := pools.draw(i, t.Name, want)
		a.give(i, drawn)
		if have := drawn.Len(); have < want {
			a.short = append(a.short, shortage{t.Name, t.Ordinals, have, want})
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
	holdings
	own     []interval.Set // by template; nil for one that uses the common pool
	common  interval.Set
	unused  *interval.Queue // of the common pool
	offline interval.Set

	// Held ordinals move only between the default template and a named one, so
	// what one side alone holds is closed to the other templates of that side.
	namedOnly, defaultOnly interval.Set
}

func newFlatPools(set *InstanceSet, list []template, h holdings) *flatPools {
	p := &flatPools{holdings: h, own: make([]interval.Set, len(list)), offline: offlineOrdinals(set)[DefaultTemplateName]}
	var reserved, named interval.Set
	for i, t := range list {
		if !t.Ordinals.empty() {
			p.own[i] = t.Ordinals.set()
			reserved = append(reserved, p.own[i]...)
		}
	}
	for name, ordinals := range h.held {
		if name != DefaultTemplateName {
			named = append(named, ordinals...)
		}
	}
	named, byDefault := interval.Union(named), h.held[DefaultTemplateName]
	p.namedOnly, p.defaultOnly = named.Without(byDefault), byDefault.Without(named)
	p.common = anyOrdinal.Without(interval.Union(reserved)).Without(p.offline)
	unused := p.common.Without(named).Without(byDefault)
	for _, tier := range h.remembered {
		unused = unused.Without(tier.all())
	}
	p.unused = interval.NewQueue(unused)
	return p
}

func (b byTemplate) all() interval.Set {
	var spans []interval.Span
	for _, ordinals := range b {
		spans = append(spans, ordinals...)
	}
	return interval.Union(spans)
}

// draw returns at most want ordinals for a template.
func (p *flatPools) draw(index int, name string, want int64) interval.Set {
	pool := p.common
	if p.own[index] != nil {
		pool = p.own[index].Without(p.offline)
	}
	drawn := p.held[name].Within(pool).Lowest(want)
	fillFrom := func(more interval.Set) {
		drawn = interval.Union(slices.Concat(drawn, more.Without(drawn).Lowest(want-drawn.Len())))
	}
	for _, tier := range p.remembered {
		fillFrom(tier[name].Within(pool))
	}
	switch {
	case drawn.Len() == want:
	case p.own[index] == nil:
		fillFrom(p.unused.Take(want - drawn.Len()))
	case name == DefaultTemplateName:
		fillFrom(pool.Without(p.defaultOnly))
	default:
		fillFrom(pool.Without(p.namedOnly))
	}
	return drawn
}
