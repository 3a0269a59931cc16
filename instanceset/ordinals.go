package instanceset

import (
	"slices"
	"strconv"
	"strings"

	"github.com/reconcilekit/reconcilekit/internal/interval"
)

func (o Ordinals) empty() bool { return len(o.Ranges) == 0 && len(o.Discrete) == 0 }

func (o Ordinals) has(n int32) bool {
	return slices.Contains(o.Discrete, n) ||
		slices.ContainsFunc(o.Ranges, func(r Range) bool { return r.Start <= n && n <= r.End })
}

// set must only be called on ordinals that have passed validateOrdinals.
func (o Ordinals) set() interval.Set {
	spans := interval.Of(o.Discrete)
	for _, r := range o.Ranges {
		spans = append(spans, interval.Span{Lo: r.Start, Hi: r.End})
	}
	return interval.Union(spans)
}

// splitName splits an instance's name at its last dash.
func splitName(name string) (stem string, ordinal int32, ok bool) {
	dash := strings.LastIndexByte(name, '-')
	if dash < 0 {
		return "", 0, false
	}
	n, err := strconv.ParseInt(name[dash+1:], 10, 32)
	return name[:dash], int32(n), err == nil
}

// splitExactName is splitName for names that a set can generate, which db-01 is not.
func splitExactName(name string) (stem string, ordinal int32, ok bool) {
	stem, ordinal, ok = splitName(name)
	return stem, ordinal, ok && len(name) == len(stem)+1+digits(ordinal)
}

// digits is the length of an ordinal in decimal.
func digits(n int32) int {
	count := 1
	for ; n >= 10; n /= 10 {
		count++
	}
	return count
}

// templateOfStem inverts default naming: it returns the template whose
// instances are called <stem>-<n>.
func templateOfStem(set, stem string) (string, bool) {
	rest, ok := strings.CutPrefix(stem, set)
	if !ok || rest == "" {
		return DefaultTemplateName, ok
	}
	name, ok := strings.CutPrefix(rest, "-")
	return name, ok && name != ""
}

// offlineOrdinals returns the offline ordinals by the template that their names
// spell. Under flat naming, only the default template's entry means anything.
func offlineOrdinals(set *InstanceSet) map[string]interval.Set {
	if len(set.Spec.OfflineInstances) == 0 {
		return nil
	}
	numbers := map[string][]int32{}
	for _, name := range set.Spec.OfflineInstances {
		if stem, n, ok := splitExactName(name); ok {
			if template, ok := templateOfStem(set.Name, stem); ok {
				numbers[template] = append(numbers[template], n)
			}
		}
	}
	offline := make(map[string]interval.Set, len(numbers))
	for template, list := range numbers {
		offline[template] = interval.Of(list)
	}
	return offline
}
