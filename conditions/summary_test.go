package conditions_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit/conditions"
)

func TestMirror(t *testing.T) {
	const unreported = "Unknown AwaitingReconciliation disk: not reported yet"
	for want, c := range map[string]metav1.Condition{
		"False Full disk: no space": {Type: "Ready", Status: "False", Reason: "Full", Message: "no space", ObservedGeneration: 3},
		"True Bound disk: Bound":    {Type: "Ready", Status: "True", Reason: "Bound"},
		unreported:                  {Type: "Ready", Status: "True", Reason: "Stale", ObservedGeneration: 2},
		unreported + " ":            {Type: "Another", Status: "True"},
	} {
		got := conditions.Mirror("Storage", conditions.Child{Name: "disk", Generation: 3, Conditions: []metav1.Condition{c}}, "Ready")
		assert.Equal(t, "Storage", got.Type)
		assert.Equal(t, strings.TrimSpace(want), fmt.Sprint(got.Status, " ", got.Reason, " ", got.Message))
	}
}

func TestSummary(t *testing.T) {
	for name, tc := range map[string]struct {
		negative bool
		children []string // name status reason
		want     string
	}{
		"none":    {false, nil, "True/Ready 0 of 0 children are healthy"},
		"healthy": {false, []string{"a True Up", "b True Up"}, "True/Ready 2 of 2 children are healthy"},
		"failures first": {false, []string{"a Unknown Probing", "b Unknown Probing", "c False Down", "d True Up"},
			"False/Down 1 of 4 children are healthy; c: Down; a, b: Probing"},
		"the commonest first, three by name": {false, []string{"a False Rare", "b False Down", "c False Down", "d False Down", "e False Down", "f False Down"},
			"False/Down 0 of 6 children are healthy; b, c, d and 2 more: Down; a: Rare"},
		"the placeholder last": {false, []string{"a Unknown AwaitingReconciliation", "b Odd Probing"},
			"Unknown/Probing 0 of 2 children are healthy; b: Probing; a: AwaitingReconciliation"},
		"five complaints": {false, []string{"a False A", "b False B", "c False C", "d False D", "e False E", "f False F", "g False G"},
			"False/A 0 of 7 children are healthy; a: A; b: B; c: C; d: D; e: E; 2 more with other problems"},
		"negative":         {true, []string{"a False Fine", "b True Slow"}, "True/Slow 1 of 2 children are healthy; b: Slow"},
		"negative healthy": {true, []string{"a False Fine"}, "False/Ready 1 of 1 children are healthy"},
	} {
		r := rand.New(rand.NewPCG(1, 2))
		for range 20 {
			s := conditions.Summary{Negative: tc.negative}
			for _, i := range r.Perm(len(tc.children)) {
				f := strings.Fields(tc.children[i])
				s.Add(f[0], metav1.ConditionStatus(f[1]), f[2], "")
			}
			c := s.Condition("All")
			assert.Equal(t, tc.want, fmt.Sprintf("%s/%s %s", c.Status, c.Reason, c.Message), name)
		}
	}
}

func TestASummaryIsBounded(t *testing.T) {
	var s conditions.Summary
	long := strings.Repeat("é", 1000)
	for i := range 1000 {
		s.Add(fmt.Sprint(i, long), metav1.ConditionFalse, "Down", fmt.Sprint(i%100, long))
	}
	message := s.Condition("All").Message
	assert.Less(t, len(message), 8<<10)
	assert.True(t, strings.HasSuffix(message, "; 950 more with other problems"))
}

func TestSettledPathsBarelyAllocate(t *testing.T) {
	var s conditions.Summary
	assert.Zero(t, testing.AllocsPerRun(100, func() { s.Add("db-0", metav1.ConditionTrue, "Up", "") }))
	list := healthy()
	assert.LessOrEqual(t, testing.AllocsPerRun(100, func() {
		m := set.For(&list, 1, noon)
		markHealthy(m)
		m.Conclude(nil)
	}), 2.0)
}
