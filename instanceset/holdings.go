package instanceset

import (
	"cmp"
	"slices"
	"strings"

	"github.com/reconcilekit/reconcilekit/internal/interval"
)

// holdings works out which template has which ordinal in a flat set.
//
// The status can be lost or stale, so it is believed only where the cluster is
// silent. An ordinal's template is the one on its pod, else the one in the
// revisions' rolls, else the one on its claims, and only then the status's. For
// which ordinals a template keeps, pods and rolls count alike, so that scaling in
// does not depend on which pod happens to be missing. A claim counts least: it
// may be left from an instance that was scaled in.
func (p *planner) holdings(own children) holdings {
	if !p.set.Spec.FlatInstanceOrdinal {
		return holdings{}
	}
	var inStatus, inRolls roll
	for name, ordinals := range holdingsInStatus(p.set).held {
		for _, span := range ordinals {
			inStatus = append(inStatus, entry{name, span})
		}
	}
	for _, r := range p.history.revisions {
		if r.object != nil && p.controls(&r.object.ObjectMeta) {
			inRolls = parseRoll(parseRoll(inRolls, r.annotation(instancesAnnotation)), r.annotation(plannedAnnotation))
		}
	}

	held := own.onPods.byTemplate(nil)
	for name, ordinals := range inRolls.byTemplate(held.all()) {
		held[name] = interval.Union(slices.Concat(held[name], ordinals))
	}
	known := held.all()
	claimed, listed := own.onClaims.byTemplate(known), inStatus.byTemplate(known)
	anyClaim := claimed.all()
	for name, ordinals := range listed {
		listed[name] = interval.Union(slices.Concat(ordinals.Without(anyClaim), ordinals.Within(claimed[name])))
	}
	return holdings{held: held, remembered: []byTemplate{listed, claimed}}
}

// enrol adds a child that has a flat name. One whose labels name no template is
// left to the other witnesses, unless it is a default template's claim, which
// KubeBlocks does not label.
func (p *planner) enrol(r roll, instanceName string, childLabels map[string]string) roll {
	if !p.set.Spec.FlatInstanceOrdinal {
		return r
	}
	stem, ordinal, ok := splitExactName(instanceName)
	if !ok || stem != p.set.Name {
		return r
	}
	template, labelled := p.keys.templateOf(childLabels)
	if !labelled && childLabels[p.keys.Claim] == "" {
		return r
	}
	return r.with(template, ordinal)
}

// byTemplate groups the ordinals that are not in except. One that is listed
// under several templates goes to one of them, whatever the order of r.
func (r roll) byTemplate(except interval.Set) byTemplate {
	slices.SortFunc(r, func(a, b entry) int {
		if a.Lo != b.Lo {
			return cmp.Compare(a.Lo, b.Lo)
		}
		return strings.Compare(a.template, b.template)
	})
	groups := byTemplate{}
	next := int64(0)
	for _, e := range r {
		if int64(e.Hi) >= next {
			groups[e.template] = append(groups[e.template], interval.Span{Lo: max(e.Lo, int32(next)), Hi: e.Hi})
			next = int64(e.Hi) + 1
		}
	}
	for name, spans := range groups {
		groups[name] = interval.Union(spans).Without(except)
	}
	return groups
}

// assignedOrdinals is the allocation, plus the ordinals of pods that have yet to go.
func (p *planner) assignedOrdinals() map[string]Ordinals {
	if !p.set.Spec.FlatInstanceOrdinal {
		return nil
	}
	var all roll
	for _, r := range p.allocation.runs {
		all = append(all, entry{p.allocation.templates[r.template].Name, r.Span})
	}
	for _, in := range p.unwanted {
		if in.pod != nil {
			all = p.enrol(all, in.name, in.pod.Labels)
		}
	}
	if len(all) == 0 {
		return nil
	}
	assigned := map[string]Ordinals{}
	for name, ordinals := range all.byTemplate(nil) {
		discrete := make([]int32, 0, ordinals.Len())
		for _, span := range ordinals {
			discrete = slices.AppendSeq(discrete, span.All())
		}
		assigned[name] = Ordinals{Discrete: discrete}
	}
	return assigned
}
