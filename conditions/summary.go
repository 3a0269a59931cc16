package conditions

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// These keep a summary under 8 KiB, however many children there are.
const (
	maxComplaints    = 5
	maxNamed         = 3
	maxNameSize      = 317 // namespace/name
	maxComplaintSize = 512
)

// A Child is another resource whose conditions bear on ours.
type Child struct {
	// Name is what messages call it.
	Name string
	// Generation is its metadata.generation.
	Generation int64
	// Conditions are those of its status. They are only read.
	Conditions []metav1.Condition
}

// Condition returns the child's condition of that type. One that is missing, or
// speaks of an older generation, comes back Unknown with
// [ReasonAwaitingReconciliation]. One with no observedGeneration is believed,
// since many controllers set none.
func (c Child) Condition(conditionType string) metav1.Condition {
	found := meta.FindStatusCondition(c.Conditions, conditionType)
	if found == nil || found.ObservedGeneration != 0 && found.ObservedGeneration < c.Generation {
		return unreported(conditionType)
	}
	return *found
}

// Mirror returns the child's condition of type from as one of type to, for
// [Marker.Mark]. The message starts with the child's name.
func Mirror(to string, child Child, from string) metav1.Condition {
	c := child.Condition(from)
	return metav1.Condition{Type: to, Status: c.Status, Reason: c.Reason, Message: child.Name + ": " + cmp.Or(c.Message, c.Reason)}
}

// A Summary folds any number of children into one condition. The zero value is
// ready to use, the order of adding does not matter, and a healthy child costs
// no allocation.
type Summary struct {
	// Noun is the plural that the message calls the children, such as "pools".
	// Empty means "children".
	Noun string
	// Negative says that True is the unhealthy status, in the children and in
	// the result.
	Negative bool

	total, unhealthy int
	groups           map[complaint]*group
}

type complaint struct {
	unknown         bool
	reason, message string
}

// A group is the children that share a complaint.
type group struct {
	complaint
	count int
	names []string // the lowest few, sorted
}

// Add counts a child that has no metav1.Condition to offer, such as a pod. The
// reason and message of a healthy one are not used.
func (s *Summary) Add(name string, status metav1.ConditionStatus, reason, message string) {
	s.total++
	if healthy, _ := s.statuses(); status == healthy {
		return
	}
	s.unhealthy++
	key := complaint{unknown: !decided(status), reason: reason, message: message}
	g := s.groups[key]
	if g == nil {
		if s.groups == nil {
			s.groups = map[complaint]*group{}
		}
		g = &group{complaint: key}
		s.groups[key] = g
	}
	g.count++
	if i, _ := slices.BinarySearch(g.names, name); i < maxNamed {
		g.names = slices.Insert(g.names, i, name)
		g.names = g.names[:min(len(g.names), maxNamed)]
	}
}

// AddChild counts a child by [Child.Condition].
func (s *Summary) AddChild(child Child, conditionType string) {
	c := child.Condition(conditionType)
	s.Add(child.Name, c.Status, c.Reason, c.Message)
}

// Condition returns the summary under the given type, for [Marker.Mark]. It
// fails if any child fails, is Unknown if any other is, and is otherwise
// healthy, as it is with no children.
//
// Children with the same complaint are listed together, three by name and the
// rest as a count. Failures come before Unknowns, then the commonest complaint
// first; the first gives the reason, and those after the fifth are only counted.
func (s *Summary) Condition(conditionType string) metav1.Condition {
	healthy, failing := s.statuses()
	tally := fmt.Sprintf("%d of %d %s are healthy", s.total-s.unhealthy, s.total, cmp.Or(s.Noun, "children"))
	if s.unhealthy == 0 {
		return metav1.Condition{Type: conditionType, Status: healthy, Reason: ReasonReady, Message: tally}
	}
	groups := slices.SortedFunc(maps.Values(s.groups), worstFirst)
	parts, rest := []string{tally}, s.unhealthy
	for _, g := range groups[:min(len(groups), maxComplaints)] {
		parts = append(parts, g.describe())
		rest -= g.count
	}
	if rest > 0 {
		parts = append(parts, fmt.Sprintf("%d more with other problems", rest))
	}
	c := metav1.Condition{Type: conditionType, Status: failing, Reason: groups[0].reason, Message: strings.Join(parts, "; ")}
	if groups[0].unknown {
		c.Status = metav1.ConditionUnknown
	}
	return c
}

func (s *Summary) statuses() (healthy, failing metav1.ConditionStatus) {
	if s.Negative {
		return metav1.ConditionFalse, metav1.ConditionTrue
	}
	return metav1.ConditionTrue, metav1.ConditionFalse
}

func worstFirst(a, b *group) int {
	return cmp.Or(
		cmp.Compare(b.severity(), a.severity()),
		cmp.Compare(b.count, a.count),
		cmp.Compare(a.names[0], b.names[0]),
		cmp.Compare(a.reason, b.reason),
		cmp.Compare(a.message, b.message),
	)
}

// severity ranks the placeholder last, so that it never hides a real reason.
func (c complaint) severity() int {
	switch {
	case !c.unknown:
		return 2
	case c.reason != ReasonAwaitingReconciliation:
		return 1
	}
	return 0
}

func (g *group) describe() string {
	names := make([]string, len(g.names))
	for i, name := range g.names {
		names[i] = cut(name, maxNameSize)
	}
	who := strings.Join(names, ", ")
	if more := g.count - len(names); more > 0 {
		who += fmt.Sprintf(" and %d more", more)
	}
	return who + ": " + cut(cmp.Or(g.message, g.reason), maxComplaintSize)
}
