package instanceset

import (
	"maps"
	"slices"
	"sort"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/ordinals"
)

// pastOrdinals works out which template has which ordinal in a flat set.
func (s *scope) pastOrdinals(own children) ordinals.Past {
	if !s.set.Spec.FlatInstanceOrdinal {
		return ordinals.Past{}
	}
	var from ordinals.Sources
	for _, pod := range own.pods {
		from.Pods = s.listChild(from.Pods, pod.Name, pod.Labels)
	}
	for _, r := range own.revisions {
		if r.Object != nil && s.controls(r.Object) {
			from.Revisions = append(r.AppendInstances(from.Revisions), r.Planned()...)
		}
	}
	for _, pvc := range own.pvcs {
		if pvc.DeletionTimestamp == nil {
			from.PVCs = s.listChild(from.PVCs, pvc.instance, pvc.Labels)
		}
	}
	for name, set := range pastInStatus(s.set).InUse {
		for _, span := range set {
			from.Status = append(from.Status, ordinals.Entry{Template: name, Span: span})
		}
	}
	return from.Past()
}

// listChild appends a child that has a flat name. One whose labels name no template
// is skipped, unless it is a default template's PVC, which KubeBlocks does not label.
func (s *scope) listChild(list ordinals.List, instance string, childLabels map[string]string) ordinals.List {
	stem, ordinal, ok := splitExactName(instance)
	template, labelled := s.keys.templateOf(childLabels)
	if !ok || stem != s.set.Name || !labelled && childLabels[s.keys.Claim] == "" {
		return list
	}
	return list.With(template, ordinal)
}

// markMoves finds the pods of a flat set whose ordinal passes from one named
// template to another. Such an instance loses its pod, but keeps its name and its
// PVCs. To the database that is a restart, so it is paced like an update.
func (inv *inventory) markMoves(p *policy) (err error) {
	if len(inv.allocation.short) == 0 || p.stop {
		return nil
	}
	var awaited []ordinals.Run
	for _, s := range inv.allocation.short {
		awaited = ordinals.AppendRuns(awaited, s.index, s.Own)
	}
	ordinals.Sort(awaited)
	groups := map[int]*group{}
	for _, m := range inv.unwanted() {
		at := sort.Search(len(awaited), func(i int) bool { return awaited[i].Hi >= m.ordinal })
		if m.pod == nil || m.stem() != inv.scope.set.Name || m.offline || at == len(awaited) || awaited[at].Lo > m.ordinal {
			continue
		}
		to := awaited[at].Template
		if groups[to] == nil {
			if groups[to], err = inv.scope.newGroup(inv.allocation.templates[to]); err != nil {
				return err
			}
		}
		next := &member{name: m.name, ordinal: m.ordinal, template: groups[to], templateName: groups[to].name, pvcs: m.pvcs, current: m.current}
		if next.target, next.rendered, err = inv.scope.targetOf(next, inv.history); err != nil {
			return err
		}
		m.successor = next
	}
	return nil
}

// awaitsOrdinal reports whether a template is short of the ordinal that m still has.
func (inv *inventory) awaitsOrdinal(m *member) bool {
	return slices.ContainsFunc(inv.allocation.short, func(s shortage) bool { return s.Own.Has(m.ordinal) })
}

// awaitsVacantOrdinal reports whether templates are short of more ordinals than pods hold.
// A revision reserves the rest for an instance that has no pod, until this pass releases them.
func (inv *inventory) awaitsVacantOrdinal() bool {
	offline, lacking := offlineOrdinals(inv.scope.set)[DefaultTemplateName], int64(0)
	for _, s := range inv.allocation.short {
		lacking += min(s.Replicas, s.Own.Without(offline).Len()) - s.have
	}
	return lacking > int64(len(filter(inv.unwanted(), (*member).moving)))
}

// maxAssignedBytes keeps an owner well under the 1.5 MiB that etcd stores.
const maxAssignedBytes = 512 << 10

// assignedOrdinals is the allocation, plus the ordinals of pods that have yet to go. It
// leaves out templates that do not fit, for which the pods and revisions still speak.
func (s *scope) assignedOrdinals(inv *inventory) map[string]Ordinals {
	if !s.set.Spec.FlatInstanceOrdinal {
		return nil
	}
	var all ordinals.List
	for _, r := range inv.allocation.runs {
		all = append(all, ordinals.Entry{Template: inv.allocation.templates[r.Template].Name, Span: r.Span})
	}
	for _, m := range inv.unwanted() {
		if m.pod != nil {
			all = s.listChild(all, m.name, m.pod.Labels)
		}
	}
	var assigned map[string]Ordinals
	byTemplate, room := all.Disjoint(nil), int64(maxAssignedBytes)
	for _, name := range slices.Sorted(maps.Keys(byTemplate)) {
		set := byTemplate[name]
		size := int64(len(name)+len(`"":{"discrete":[]},`)) + set.Len()*int64(digits(set[len(set)-1].Hi)+1)
		if size > room {
			continue
		}
		room -= size
		discrete := make([]int32, 0, set.Len())
		for _, span := range set {
			discrete = slices.AppendSeq(discrete, span.All())
		}
		assigned = overlay(assigned, map[string]Ordinals{name: {Discrete: discrete}})
	}
	return assigned
}
