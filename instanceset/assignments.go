package instanceset

import (
	"fmt"
	"slices"
	"strings"
)

// Assignment says which template an instance is made from.
type Assignment struct {
	// InstanceName is also its pod's. TemplateName is empty for the default template.
	InstanceName, TemplateName string
}

// BuildAssignments returns one assignment for each instance, in the byte order
// of their names (db-10 before db-2), and the sorted names of the templates.
// Those always include [DefaultTemplateName], and are what
// [ResolveHistoricalTemplate] takes as known names.
//
// It fails on whatever [ValidateInstanceTemplates] rejects. For a flat set that
// is waiting for ordinals, the error wraps both [ErrAssignmentIncomplete] and
// [ErrOrdinalsNotEnough]. With any error, both slices are nil.
func BuildAssignments(tree *ObjectTree, its *InstanceSet) ([]Assignment, []string, error) {
	a, err := allocateFromStatus(its, tree)
	if err != nil {
		return nil, nil, err
	}
	if len(a.short) > 0 {
		return nil, nil, fmt.Errorf("%v: %w; %w", a.short[0], ErrOrdinalsNotEnough, ErrAssignmentIncomplete)
	}
	list := make([]Assignment, 0, a.count)
	a.eachName(func(name string, m numbered) {
		list = append(list, Assignment{name, a.templates[m.template].Name})
	})
	names := append(make([]string, 0, len(a.templates)+1), DefaultTemplateName)
	for _, t := range a.templates {
		if t.Name != DefaultTemplateName {
			names = append(names, t.Name)
		}
	}
	return sortAssignments(list), names, nil
}

// sortAssignments is a merge sort that starts from the stretches already in
// order. Names counted upwards are in byte order until they gain a digit, so
// there are few stretches, and a general sort would take several times as long.
func sortAssignments(list []Assignment) []Assignment {
	var scratch []Assignment
	var ends []int
	for i := 1; i <= len(list); i++ {
		if i == len(list) || list[i].InstanceName < list[i-1].InstanceName {
			ends = append(ends, i)
		}
	}
	for len(ends) > 1 {
		start, merged := 0, ends[:0]
		for pair := range slices.Chunk(ends, 2) {
			middle, end := pair[0], pair[len(pair)-1]
			scratch = mergeAssignments(list[start:end], middle-start, scratch)
			start, merged = end, append(merged, end)
		}
		ends = merged
	}
	return list
}

// mergeAssignments merges the sorted halves list[:middle] and list[middle:] in
// place. It returns scratch for reuse.
func mergeAssignments(list []Assignment, middle int, scratch []Assignment) []Assignment {
	if middle == len(list) {
		return scratch
	}
	// Whatever precedes the right half's first name is in place already.
	to, _ := slices.BinarySearchFunc(list[:middle], list[middle], func(a, b Assignment) int {
		return strings.Compare(a.InstanceName, b.InstanceName)
	})
	scratch = append(scratch[:0], list[to:middle]...)
	for left, right := scratch, list[middle:]; len(left) > 0; to++ {
		if len(right) > 0 && right[0].InstanceName < left[0].InstanceName {
			list[to], right = right[0], right[1:]
		} else {
			list[to], left = left[0], left[1:]
		}
	}
	return scratch
}
