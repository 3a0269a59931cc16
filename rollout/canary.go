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
	// pinned is the first by name of those targets that are pinned, or "".
	pinned string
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
			n := matched[q]
			n.stages, n.targets = max(n.stages, at+1), n.targets+len(g.Targets)
			for _, name := range g.Targets {
				if s := byName[name].status; s != nil && s.Pinned && (n.pinned == "" || name < n.pinned) {
					n.pinned = name
				}
			}
			matched[q] = n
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
	return m.class != skipped && (m.status == nil || !m.status.Vacant && !m.status.Pinned)
}

// describe gives the cause and a remedy.
func (n *noCanary) describe() string {
	const remedy = ": give it a target with pods, or correct mandatoryDecisionGroups"
	group := fmt.Sprintf("mandatory group %q", truncate(n.entry.GroupName))
	if n.entry.GroupName == "" {
		group = fmt.Sprintf("mandatory group %d", n.entry.GroupIndex)
	}
	switch {
	case n.stages == 0:
		return group + " does not exist" + remedy
	case n.targets == 0:
		return group + " is empty" + remedy
	case n.pinned != "":
		return fmt.Sprintf("%s does not try the change, which the settings of %q override: remove the override, or add a target that takes the change",
			group, truncate(n.pinned))
	default:
		return group + " has only targets that run no pods or are skipped" + remedy
	}
}
