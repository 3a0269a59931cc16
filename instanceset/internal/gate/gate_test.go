package gate_test

import (
	"cmp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/gate"
)

var now = time.Unix(1e9, 0)

func down(since time.Duration, members ...int) func(*gate.Set) {
	return func(s *gate.Set) {
		for _, i := range members {
			s.Members[i].Ready, s.Members[i].Available, s.Members[i].DownSince = false, false, now.Add(-since)
		}
	}
}

func scaledTo(n int) func(*gate.Set) {
	return func(s *gate.Set) {
		s.Replicas, s.Order = n, s.Order[5-n:]
		for i := n; i < 5; i++ {
			s.Members[i].Wanted, s.Members[i].Leaving = false, true
		}
	}
}

// Each case has five voters that serve, with a budget of three, and asks about the last three.
func TestDecide(t *testing.T) {
	type edits = []func(*gate.Set)
	noRoles := func(s *gate.Set) { s.Roles, s.Strategy = nil, gate.Parallel }
	hold := func(s *gate.Set) { s.Hold = func(int) string { return "no" } }
	lost := func(s *gate.Set) { s.Members[4].Pod = gate.Absent }
	draining := func(s *gate.Set) {
		s.Members[2].Draining, s.Members[3].Draining, s.Members[4].Draining = true, true, true
	}
	unmade := func(s *gate.Set) { s.Members[0], s.Members[1] = gate.Member{Wanted: true}, gate.Member{Wanted: true} }
	for name, c := range map[string]struct {
		cause gate.Cause
		edits edits
		want  string // - is a wait with no message
	}{
		"updates go one at a time":                   {gate.Update, nil, "go NotReady -"},
		"without roles, up to the budget":            {gate.Update, edits{noRoles, down(0, 0)}, "go go NotReady"},
		"the budget is spent":                        {gate.Update, edits{down(0, 0), func(s *gate.Set) { s.MaxUnavailable = 1 }}, "MaxUnavailable - -"},
		"two voters are down":                        {gate.Update, edits{down(0, 0, 1)}, "Quorum - -"},
		"the hook objects":                           {gate.Update, edits{hold}, "Held - -"},
		"a drained pod is not asked again":           {gate.Drained, edits{hold, noRoles}, "go go go"},
		"nor waits for new instances":                {gate.Drained, edits{down(0, 0, 1), unmade}, "go go go"},
		"unless it can return to service":            {gate.Drained, edits{down(0, 0, 1), unmade, draining}, "Quorum Quorum Quorum"},
		"but for members that are down":              {gate.Drained, edits{down(0, 0, 1)}, "Quorum Quorum Quorum"},
		"one that is no member is not in the budget": {gate.DrainedOutside, edits{down(0, 0, 1)}, "go go go"},
		"members that just lost readiness":           {gate.Repair, edits{down(time.Second, 2, 3, 4)}, "NotReady NotReady NotReady"},
		"and that have had their time":               {gate.Repair, edits{down(gate.Patience, 2, 3, 4)}, "go NotReady NotReady"},
		"voters leave one at a time":                 {gate.Remove, edits{scaledTo(2)}, "go Scaling -"},
		"others leave together":                      {gate.Remove, edits{scaledTo(2), noRoles}, "go go go"},
		"the last that serves stays":                 {gate.Remove, edits{scaledTo(2), noRoles, down(0, 0, 1)}, "go go MaxUnavailable"},
		"a removal would cost the quorum":            {gate.Remove, edits{scaledTo(2), down(0, 0, 1)}, "Quorum - -"},
		"also of those that lack an ordinal":         {gate.Remove, edits{scaledTo(2), down(0, 0, 1), func(s *gate.Set) { s.Replicas, s.Members[0].HasRun, s.Members[1].HasRun = 4, false, false }}, "Quorum - -"},
		"the leader waits for a follower":            {gate.Remove, edits{scaledTo(2), func(s *gate.Set) { s.Members[4].Role.Priority = 1 }}, "Scaling - -"},
		"unready leavers go at once":                 {gate.RemoveUnready, edits{scaledTo(2), noRoles, down(0, 2, 3, 4)}, "go go go"},
		"unless they may yet be needed":              {gate.RemoveUnready, edits{scaledTo(2), noRoles, down(0, 0, 1, 2, 3, 4)}, "NotReady NotReady NotReady"},
		"a PVC in use stays":                         {gate.DeletePVCs, edits{lost}, "go - -"},
		"and so does a leaver's":                     {gate.DeletePVCs, edits{lost, scaledTo(2)}, "- - -"},
	} {
		voter := gate.Role{Reported: true, Declared: true, Votes: true}
		set := gate.Set{Now: now, Replicas: 5, Roles: []gate.Role{voter}, Strategy: gate.Serial, MaxUnavailable: 3, Concurrency: 5, Order: []int{4, 3, 2, 1, 0}}
		for range 5 {
			set.Members = append(set.Members, gate.Member{Wanted: true, HasRun: true, Pod: gate.Live, Ready: true, Available: true, Outdated: true, Due: true, Role: voter})
		}
		for _, edit := range c.edits {
			edit(&set)
		}
		var got []string
		for _, w := range gate.Decide(set, []gate.Request{{Member: 4, Cause: c.cause}, {Member: 3, Cause: c.cause}, {Member: 2, Cause: c.cause}}) {
			if !w.Allowed() && w.Message == "" {
				w.Reason = "-"
			}
			got = append(got, cmp.Or(w.Reason, "go"))
		}
		assert.Equal(t, c.want, strings.Join(got, " "), name)
	}
}
