package children

import (
	"maps"
	"reflect"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
)

// withKnownRights returns content without the rights that are neither wanted nor stored, or nil if that leaves
// no role. To be able to write a stamp is not to be able to grant those. Live may be nil.
func withKnownRights(content map[string]any, w *wanted, live *member) (_ map[string]any, narrowed bool) {
	if w.id.kind.Group != rbacv1.GroupName {
		return content, false
	}
	known := []map[string]any{w.content}
	if live != nil {
		known = append(known, live.content)
	}
	if !slices.ContainsFunc(known, func(other map[string]any) bool {
		return roleOf(w.id, other) == roleOf(w.id, content) && reflect.DeepEqual(other["aggregationRule"], content["aggregationRule"])
	}) {
		return nil, true
	}
	var knownRules, rules, subjects []map[string]any
	knownSubjects := map[id]bool{}
	for _, other := range known {
		knownRules = append(knownRules, mapsAt(other, "rules")...)
		maps.Copy(knownSubjects, subjectsOf(w.id, other))
	}
	for _, rule := range mapsAt(content, "rules") {
		rules = append(rules, knownParts(rule, knownRules)...)
	}
	for _, subject := range mapsAt(content, "subjects") {
		if isBoundBy(subjectOf(w.id, subject), knownSubjects) {
			subjects = append(subjects, subject)
		}
	}
	content = maps.Clone(content)
	for name, list := range map[string][]map[string]any{"rules": rules, "subjects": subjects} {
		if !reflect.DeepEqual(list, mapsAt(content, name)) {
			if content[name], narrowed = listOf(list), true; list == nil {
				delete(content, name)
			}
		}
	}
	return content, narrowed
}

// grantsOnlyWanted reports whether the copy of a binding that has left the list grants nothing but what a wanted
// one does, to the same subjects or ServiceAccounts beside them. Its role is the same, or a stored child with no other rules.
func grantsOnlyWanted(old *wanted, list []*wanted, inv inventory) bool {
	content := old.last.content()
	if content == nil {
		return false
	}
	from := roleOf(old.id, content)
	return slices.ContainsFunc(list, func(next *wanted) bool {
		if next.id.kind != old.id.kind || next.id.key.Namespace != old.id.key.Namespace {
			return false
		}
		content["roleRef"] = next.content["roleRef"]
		if _, narrowed := withKnownRights(content, next, nil); narrowed {
			return false
		}
		to, stored := roleOf(next.id, next.content), inv[from]
		return from == to || stored != nil && stored.tie == ours && slices.ContainsFunc(list, func(role *wanted) bool {
			if role.id != to || to.kind != from.kind {
				return false
			}
			_, narrowed := withKnownRights(stored.content, role, nil)
			return !narrowed
		})
	})
}

// lacksRights reports whether w can be kept as it was only in part.
func (w *wanted) lacksRights(live *member) bool {
	if w.id.kind.Group != rbacv1.GroupName {
		return false
	}
	was := w.asItWas(live)
	return was != nil && was.claimed != nil
}

// knownParts returns the rule, if a known one grants all of it, and else what it shares with each.
func knownParts(rule map[string]any, known []map[string]any) (parts []map[string]any) {
	for _, other := range known {
		switch part := sharedBy(rule, other); {
		case reflect.DeepEqual(part, rule):
			return []map[string]any{rule}
		case part != nil && !slices.ContainsFunc(parts, func(has map[string]any) bool { return reflect.DeepEqual(has, part) }):
			parts = append(parts, part)
		}
	}
	return parts
}

// sharedBy returns a rule that grants nothing but what both do, or nil.
func sharedBy(rule, other map[string]any) map[string]any {
	shared := maps.Clone(rule)
	for _, name := range []string{"verbs", "apiGroups", "resources", "resourceNames", "nonResourceURLs"} {
		own, _ := rule[name].([]any)
		theirs, _ := other[name].([]any)
		has := func(list []any, value any) bool {
			return slices.ContainsFunc(list, func(one any) bool { return reflect.DeepEqual(one, value) })
		}
		isAll := func(list []any) bool {
			if name == "resourceNames" {
				return len(list) == 0
			}
			return has(list, "*")
		}
		both := theirs
		switch {
		case isAll(theirs), len(own) == 0 && !isAll(own):
			continue
		case !isAll(own):
			both = slices.DeleteFunc(slices.Clone(own), func(value any) bool { return !has(theirs, value) })
		}
		if shared[name] = both; len(both) == 0 {
			return nil
		}
	}
	return shared
}

// isBoundBy passes another ServiceAccount beside a known one, since whoever runs pods in that namespace can run them as either.
func isBoundBy(subject id, subjects map[id]bool) bool {
	for other := range subjects {
		if other == subject || subject.kind.Kind == rbacv1.ServiceAccountKind && other.kind == subject.kind && other.key.Namespace == subject.key.Namespace {
			return true
		}
	}
	return false
}
