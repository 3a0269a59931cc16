package poolsync

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/pool"
)

// infos lists the wanted pools, and those that still have a workload. It is never nil.
func (s *spec) infos(d *decision) []pool.Info {
	inv := d.inventory
	list := make([]pool.Info, 0, len(d.targets)+len(inv.unwanted))
	for i := range d.targets {
		list = append(list, pool.Info{Set: s.Name, Name: d.targets[i].Name, PodLabels: s.podLabelsOf(inv, &d.targets[i])})
	}
	if len(inv.unwanted) == 0 {
		return list
	}
	for _, m := range inv.unwanted {
		list = append(list, pool.Info{Set: s.Name, Name: m.pool, PodLabels: s.labelsSelecting(m, inv.memoOfUnwanted[m.pool])})
	}
	slices.SortStableFunc(list, func(a, b pool.Info) int { return strings.Compare(a.Name, b.Name) })
	return slices.CompactFunc(list, func(a, b pool.Info) bool { return a.Name == b.Name })
}

// podLabelsOf returns labels that the pods of all the pool's workloads have.
func (s *spec) podLabelsOf(inv *inventory, t *target) map[string]string {
	m, last := t.serving(), parseMemo(t.memo)
	if m == nil {
		labels := maps.Clone(s.PodSelector.MatchLabels)
		if own := parseOwnSelector(last.selector); own != nil && last.isAbout(s.Template.Kind) {
			labels = own.Labels
		} else if id := s.setIDFor(inv, t, s.Template.Kind, nil); id != "" {
			put(&labels, setIDKey, id)
		}
		put(&labels, s.Keys.PoolLabel, t.Name)
		return labels
	}
	common := s.labelsSelecting(m, last)
	for _, other := range t.others {
		theirs := s.labelsSelecting(other, last)
		both := maps.Clone(common)
		maps.DeleteFunc(both, func(key, value string) bool { return theirs[key] != value })
		// With none in common, those of the workload that serves have to do.
		if len(both) > 0 {
			common = both
		} else if !m.health.Available {
			common = theirs
		}
	}
	return common
}

// labelsSelecting returns labels that all pods of m have. They may be m's own map.
func (s *spec) labelsSelecting(m *member, last memo) map[string]string {
	selector := *m.kind.Parts(m.obj).Selector
	if !m.adopted && selector != nil && len(selector.MatchLabels) > 0 {
		return selector.MatchLabels
	}
	pod := m.kind.Parts(m.obj).Template.Labels
	if selector == nil {
		return pod
	}
	own := m.ownSelector().Labels
	if last.labelled && pod[s.Keys.PoolLabel] == m.pool {
		put(&own, s.Keys.PoolLabel, m.pool)
	}
	return own
}

// Children joins what render returns for each of pools, which are nil if a pass could not plan.
func Children(pools []pool.Info, render func(pool.Info) []children.Child) ([]children.Child, error) {
	if pools == nil {
		return nil, errors.New("the pools are not known, since their set could not be planned")
	}
	if render == nil {
		return nil, Invalid(field.Required(field.NewPath("render"), "got nil"))
	}
	var all []children.Child
	for _, p := range pools {
		p.PodLabels = maps.Clone(p.PodLabels)
		all = append(all, render(p)...)
	}
	return all, nil
}
