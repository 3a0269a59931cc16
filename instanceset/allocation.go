package instanceset

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/ordinals"
	"github.com/reconcilekit/reconcilekit/internal/interval"
)

// allocation says which ordinals each template has.
type allocation struct {
	set       *InstanceSet
	templates []template
	runs      []ordinals.Run // in the order of GenerateAllInstanceNames
	count     int
	short     []shortage
}

// shortage is a template of a flat set that is waiting for ordinals.
type shortage struct {
	ordinals.Template
	index int // into the template list
	have  int64
}

func (s shortage) String() string {
	return fmt.Sprintf("template %q has ordinals for %d of its %d replicas", s.Name, s.have, s.Replicas)
}

func pastInStatus(set *InstanceSet) ordinals.Past {
	if !set.Spec.FlatInstanceOrdinal {
		return ordinals.Past{}
	}
	inUse := make(ordinals.ByTemplate, len(set.Status.AssignedOrdinals))
	for name, assigned := range set.Status.AssignedOrdinals {
		inUse[name] = interval.Of(assigned.Discrete)
	}
	return ordinals.Past{InUse: inUse}
}

func allocate(set *InstanceSet, list []template, past ordinals.Past) (*allocation, error) {
	if _, err := sumReplicas(set, list); err != nil {
		return nil, err
	}
	if err := validateOrdinals(set, list); err != nil {
		return nil, err
	}
	a := &allocation{set: set, templates: list, runs: make([]ordinals.Run, 0, len(list))}
	if set.Spec.FlatInstanceOrdinal {
		return a, a.allocateFlat(past)
	}
	offline := offlineOrdinals(set)
	for i, t := range list {
		pool := ordinals.Any
		if !t.Ordinals.empty() {
			pool = t.Ordinals.set()
		}
		pool = pool.Without(offline[t.Name])
		if err := checkPool(set, t, pool); err != nil {
			return nil, err
		}
		a.give(i, pool.Lowest(int64(t.replicas)))
	}
	return a, nil
}

func (a *allocation) give(template int, set interval.Set) {
	a.runs = ordinals.AppendRuns(a.runs, template, set)
	a.count += int(set.Len())
}

func (a *allocation) allocateFlat(past ordinals.Past) error {
	asked := make([]ordinals.Template, len(a.templates))
	for i, t := range a.templates {
		if asked[i] = (ordinals.Template{Name: t.Name, Replicas: int64(t.replicas)}); !t.Ordinals.empty() {
			asked[i].Own = t.Ordinals.set()
		}
	}
	for i, given := range ordinals.Flat(asked, offlineOrdinals(a.set)[DefaultTemplateName], past) {
		if a.give(i, given); given.Len() < asked[i].Replicas {
			a.short = append(a.short, shortage{asked[i], i, given.Len()})
		}
	}
	if first, second, found := ordinals.Sort(a.runs); found {
		return field.Invalid(field.NewPath("status", "assignedOrdinals"), second.Lo, fmt.Sprintf(
			"is listed under both %q and %q", a.templates[first.Template].Name, a.templates[second.Template].Name))
	}
	return nil
}
