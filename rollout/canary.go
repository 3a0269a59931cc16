package rollout

import (
	"fmt"
	"slices"
)

// noCanary is an entry of mandatoryDecisionGroups that can prove nothing.
type noCanary struct {
	entry GroupKey
	// stages is how many stages an unproven revision may still reach. The entry's
	// own are among them, so that a vacant target can prove it once it has pods.
	stages  int
	targets int // in the groups that it matches
}

// findNoCanary returns the entry that stops a rollout first, or nil. It reads
// the groups as given, since a stage lacks the targets of earlier ones.
func (f *fleet) findNoCanary(byName map[string]*member) (first *noCanary) {
	if len(f.mandatory) == 0 {
		return nil
	}
	matched, proves := map[GroupKey]noCanary{}, map[GroupKey]bool{}
	for _, g := range f.seen.Groups {
		at, mandatory := slices.BinarySearchFunc(f.stages[:f.mandatoryStages], g.Key,
			func(s stage, key GroupKey) int { return s.key.Compare(key) })
		if !mandatory {
			continue
		}
		canProve := slices.ContainsFunc(g.Targets, func(name string) bool { return byName[name].canProve() })
		queries := []GroupKey{{GroupIndex: g.Key.GroupIndex}}
		if g.Key.GroupName != "" {
			queries = append(queries, GroupKey{GroupName: g.Key.GroupName})
		}
		for _, q := range queries {
			matched[q] = noCanary{stages: max(matched[q].stages, at+1), targets: matched[q].targets + len(g.Targets)}
			proves[q] = proves[q] || canProve
		}
	}
	for _, entry := range f.mandatory {
		if entry.GroupName != "" {
			entry.GroupIndex = 0
		}
		if found := matched[entry]; !proves[entry] && (first == nil || found.stages < first.stages) {
			found.entry, first = entry, &found
		}
	}
	return first
}

// canProve reports whether a success of m would say anything about the revision.
func (m *member) canProve() bool {
	return m.class != skipped && (m.status == nil || !m.status.Vacant)
}

func (n *noCanary) describe() string {
	group := fmt.Sprintf("mandatory group %q", truncate(n.entry.GroupName))
	if n.entry.GroupName == "" {
		group = fmt.Sprintf("mandatory group %d", n.entry.GroupIndex)
	}
	switch {
	case n.stages == 0:
		return group + " does not exist"
	case n.targets == 0:
		return group + " is empty"
	default:
		return group + " has only targets that run no pods or are skipped"
	}
}
