// Package ordinals decides which instance numbers each template has, and reads
// and writes lists of them.
package ordinals

import (
	"cmp"
	"math"
	"slices"

	"github.com/reconcilekit/reconcilekit/internal/interval"
)

// Any is what is open to a template without ordinals of its own.
var Any = interval.Set{{Lo: 0, Hi: math.MaxInt32}}

// Template is what one template asks for.
type Template struct {
	Name     string
	Replicas int64
	// Own are the ordinals that its spec names, or nil.
	Own interval.Set
}

// Run is consecutive ordinals of one template.
type Run struct {
	interval.Span
	Template int // an index into the templates
}

// AppendRuns appends a run for each span of set.
func AppendRuns(runs []Run, template int, set interval.Set) []Run {
	for _, span := range set {
		runs = append(runs, Run{span, template})
	}
	return runs
}

// Sort sorts by ordinal and returns the first two runs that overlap.
func Sort(runs []Run) (first, second Run, overlap bool) {
	slices.SortFunc(runs, func(a, b Run) int { return cmp.Or(cmp.Compare(a.Lo, b.Lo), cmp.Compare(a.Template, b.Template)) })
	for i := 1; i < len(runs); i++ {
		if runs[i].Lo <= runs[i-1].Hi {
			return runs[i-1], runs[i], true
		}
	}
	return Run{}, Run{}, false
}

// Flat gives each template of a flat set at most its replicas in ordinals. Their
// own ordinals must be disjoint.
//
// A template keeps what it has, takes back what it had, and then takes free ones.
// An ordinal that is in use passes only between the default template and a named
// one, so a template may come out short until another has let go.
func Flat(templates []Template, offline interval.Set, past Past) []interval.Set {
	var reserved, named interval.Set
	for _, t := range templates {
		reserved = append(reserved, t.Own...)
	}
	for name, set := range past.InUse {
		if name != "" {
			named = append(named, set...)
		}
	}
	named, byDefault := interval.Union(named), past.InUse[""]
	namedOnly, defaultOnly := named.Without(byDefault), byDefault.Without(named)
	common := Any.Without(interval.Union(reserved)).Without(offline)
	unused := common.Without(named).Without(byDefault)
	for _, tier := range past.Former {
		unused = unused.Without(tier.All())
	}
	free := interval.NewQueue(unused)

	given := make([]interval.Set, len(templates))
	for i, t := range templates {
		pool := common
		if t.Own != nil {
			pool = t.Own.Without(offline)
		}
		drawn := past.InUse[t.Name].Within(pool).Lowest(t.Replicas)
		fillFrom := func(more interval.Set) {
			drawn = interval.Union(slices.Concat(drawn, more.Without(drawn).Lowest(t.Replicas-drawn.Len())))
		}
		for _, tier := range past.Former {
			fillFrom(tier[t.Name].Within(pool))
		}
		switch {
		case drawn.Len() == t.Replicas:
		case t.Own == nil:
			fillFrom(free.Take(t.Replicas - drawn.Len()))
		case t.Name == "":
			fillFrom(pool.Without(defaultOnly))
		default:
			fillFrom(pool.Without(namedOnly))
		}
		given[i] = drawn
	}
	return given
}
