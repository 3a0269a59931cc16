package instanceset

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/gate"
)

// verdict is a proposal after the gate.
type verdict struct {
	allowed []intent
	held    []Disruption
	blocked sets.Set[*member]
	notes   notes
}

// askGate puts every intent but the creations to package gate, which has the rules.
func askGate(p *policy, inv *inventory, t targets, proposed proposal, hold func(Disruption) string) verdict {
	v := verdict{blocked: proposed.blocked}
	asked := filter(proposed.intents, func(in intent) bool { return in.action != createPod })
	if len(asked) == 0 {
		v.allowed = proposed.intents
		return v
	}
	requests := make([]gate.Request, len(asked))
	for i, in := range asked {
		requests[i] = gate.Request{
			Member: in.index, Cause: in.cause, Disrupts: in.disrupts, Recreates: in.action == deletePod,
			Suspect:  in.wanted() && t.of[in.index].admitted && t.of[in.index].suspect,
			Obstacle: gate.Wait{Reason: in.obstacle.reason},
		}
	}
	set := gateSet(p, inv, t)
	if set.Starting = proposed.starting; hold != nil {
		set.Hold = func(i int) string { return hold(asked[i].disruption()) }
	}
	answers := gate.Decide(set, requests)
	for _, in := range proposed.intents {
		var answer gate.Wait
		if in.action != createPod {
			answer, answers = answers[0], answers[1:]
		}
		v.record(in, answer)
	}
	return v
}

func (in intent) disruption() Disruption {
	return Disruption{Pod: in.pod, Role: in.role, Reason: in.reason}
}

func (v *verdict) record(in intent, answer gate.Wait) {
	n := note{about: aboutReady, reason: answer.Reason, message: answer.Message}
	if in.isUpdate() {
		n.about = aboutUpdates
	}
	switch {
	case answer.Allowed():
		v.allowed = append(v.allowed, in)
	case answer.Obstructed:
		n = in.obstacle
	case answer.Held:
		v.held, n.recheck = append(v.held, in.disruption()), recheckHeld
	case answer.Routine:
		n.about = aboutPlan
	}
	if n.message != "" {
		v.notes = append(v.notes, n)
	}
}

func (in intent) isUpdate() bool {
	return in.action != createPod && (in.cause == gate.Update || in.cause == gate.Repair)
}

func gateSet(p *policy, inv *inventory, t targets) gate.Set {
	set := gate.Set{
		Members: make([]gate.Member, len(inv.members)), Roles: slices.Collect(maps.Values(p.roles)),
		Strategy: gate.Strategy(p.members), MaxUnavailable: p.maxUnavailable,
		Ordered: !p.parallel, Concurrency: p.concurrency, Stopped: p.stop, Short: len(inv.allocation.short) > 0,
	}
	for i, m := range inv.members {
		set.Members[i] = gate.Member{
			Name: m.name, Wanted: m.wanted(), Moving: m.moving, Pod: podState(m), Ready: m.Ready, Available: m.Available,
			Outdated: m.outdated(), Due: t.due(m), Role: p.role(m.role), Trouble: m.trouble(),
		}
	}
	for _, m := range updateOrder(p, filter(inv.members, func(m *member) bool { return m.wanted() || m.moving })) {
		set.Order = append(set.Order, m.index)
	}
	return set
}

func podState(m *member) gate.Pod {
	switch {
	case m.live():
		return gate.Live
	case m.pod != nil:
		return gate.Terminating
	case m.foreignPod != nil:
		return gate.Foreign
	}
	return gate.Absent
}
