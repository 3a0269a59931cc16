package rollout

import (
	"fmt"
	"math/bits"
	"slices"
	"strings"
)

// namesOf returns the names of the first n members whose class is chosen.
func namesOf(stages []stage, chosen func(class) bool, n int) []string {
	names := make([]string, 0, n)
	for i := range stages {
		for _, m := range stages[i].members {
			if len(names) == n {
				return names
			}
			if chosen(m.class) {
				names = append(names, m.name)
			}
		}
	}
	return names
}

// nthName returns what sorting the distinct names would put at index n, and
// reorders them. It is quickselect, because sorting would cost more than all the
// rest of a decision. After too many poor pivots it sorts after all.
func nthName(names []string, n int) string {
	for tries := 2 * bits.Len(uint(len(names))); tries > 0 && len(names) > 8; tries-- {
		if split := partition(names); n < split {
			names = names[:split]
		} else {
			names, n = names[split:], n-split
		}
	}
	slices.Sort(names)
	return names[n]
}

// partition moves the names below a pivot to the front, and returns their number.
func partition(names []string) int {
	a, b, c := names[0], names[len(names)/2], names[len(names)-1]
	pivot, split := max(min(a, b), min(max(a, b), c)), 0
	for i, name := range names {
		if name < pivot {
			names[i], names[split] = names[split], name
			split++
		}
	}
	return split
}

// mention names the first few of the n members whose class is chosen, and
// counts the rest.
func mention(stages []stage, chosen func(class) bool, n int) string {
	const named = 3
	names := namesOf(stages, chosen, min(n, named))
	for i, name := range names {
		names[i] = clip(name)
	}
	text := strings.Join(names, ", ")
	if n > named {
		return fmt.Sprintf("%s and %d more", text, n-named)
	}
	return text
}

// clip makes a user's text fit for a message: valid UTF-8, and no longer than
// an object's name.
func clip(text string) string { return fmt.Sprintf("%.253s", strings.ToValidUTF8(text, "?")) }
