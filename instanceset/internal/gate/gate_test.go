package gate_test

import (
	"cmp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/gate"
)

func TestDecide(t *testing.T) {
	for name, c := range map[string]struct {
		cause gate.Cause
		edit  func(*gate.Set)
		want  string // for the members 4 to 0
	}{
		"updates go one at a time":   {gate.Update, func(*gate.Set) {}, "go NotReady - - -"},
		"a member is down":           {gate.Update, func(s *gate.Set) { s.MaxUnavailable, s.Members[0].Available = 1, false }, "MaxUnavailable - - - -"},
		"two voters are down":        {gate.Update, func(s *gate.Set) { s.Members[0].Available, s.Members[1].Available = false, false }, "Quorum - - - -"},
		"Parallel has only a budget": {gate.Update, func(s *gate.Set) { s.Strategy = gate.Parallel }, "go go go NotReady -"},
		"the hook objects":           {gate.Update, func(s *gate.Set) { s.Hold = func(int) string { return "no" } }, "Held - - - -"},
		"ordered removal":            {gate.Remove, func(s *gate.Set) { s.Ordered = true }, "go Scaling - - -"},
		"a PVC in use stays":         {gate.DeletePVCs, func(s *gate.Set) { s.Members[4].Pod = gate.Absent }, "go - - - -"},
	} {
		voter := gate.Role{Reported: true, Declared: true, Votes: true}
		set := gate.Set{Roles: []gate.Role{voter}, Strategy: gate.Serial, MaxUnavailable: 3, Order: []int{4, 3, 2, 1, 0}}
		var requests []gate.Request
		for i := range 5 {
			set.Members = append(set.Members, gate.Member{Wanted: true, Pod: gate.Live, Ready: true, Available: true, Outdated: true, Due: true, Role: voter})
			requests = append(requests, gate.Request{Member: 4 - i, Cause: c.cause, Disrupts: true})
		}
		c.edit(&set)
		var got []string
		for _, w := range gate.Decide(set, requests) {
			if !w.Allowed() && w.Message == "" {
				w.Reason = "-"
			}
			got = append(got, cmp.Or(w.Reason, "go"))
		}
		assert.Equal(t, c.want, strings.Join(got, " "), name)
	}
}
