package rollout

import (
	"fmt"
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

// listNames names the first few of the n members whose class is chosen, and
// counts the rest.
func listNames(stages []stage, chosen func(class) bool, n int) string {
	const named = 3
	names := namesOf(stages, chosen, min(n, named))
	for i, name := range names {
		names[i] = truncate(name)
	}
	text := strings.Join(names, ", ")
	if n > named {
		return fmt.Sprintf("%s and %d more", text, n-named)
	}
	return text
}

// truncate makes a user's text fit for a message: valid UTF-8, and no longer than
// an object's name.
func truncate(text string) string { return fmt.Sprintf("%.253s", strings.ToValidUTF8(text, "?")) }
