package instanceset

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/gate"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/history"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/podupdate"
)

// verdict is a proposal after the gate.
type verdict struct {
	allowed []intent
	held    []Disruption
	due     []Action
	blocked sets.Set[*member]
	// nextRebuild is to begin in the next pass, if the server would take its new pod.
	nextRebuild *member
	// postponed is the proposal's.
	postponed bool
	notes     notes
}

// askGate puts the intents to package gate, which has the rules.
func askGate(p *policy, inv *inventory, t targets, proposed proposal, hold func(Disruption) string) verdict {
	v := verdict{blocked: proposed.blocked, postponed: proposed.postponed}
	if !slices.ContainsFunc(proposed.intents, func(in intent) bool { return in.cause.HasRules() }) {
		v.allowed = proposed.intents
		return v
	}
	requests := make([]gate.Request, len(proposed.intents))
	for i, in := range proposed.intents {
		requests[i] = gate.Request{
			Member: in.index, Cause: in.cause, Harmless: in.harmless, NeverReady: in.neverReady, Obstacle: in.obstacle.reason,
			Empty:   in.action == createPod && len(in.pvcs) == 0 && len(in.newPVCs) > 0,
			Suspect: in.wanted() && t.of[in.index].admitted && t.of[in.index].suspect,
		}
	}
	set := gateSet(p, inv, t)
	if hold != nil {
		set.Hold = func(i int) string { return hold(inv.disruption(proposed.intents[i])) }
	}
	for i, answer := range gate.Decide(set, requests) {
		in := proposed.intents[i]
		n := note{about: aboutReady, reason: answer.Reason, message: answer.Message, recheck: answer.Recheck, warn: answer.Warn}
		if in.isUpdate() {
			n.about = aboutUpdates
		}
		switch {
		case answer.Allowed():
			v.allowed = append(v.allowed, in)
		case answer.Obstructed:
			n = in.obstacle
		case answer.Held:
			v.held, n.recheck, n.warn = append(v.held, inv.disruption(in)), recheckHeld, true
		case answer.Routine:
			n.about = aboutPlan
		}
		if n.message != "" {
			v.notes = append(v.notes, n)
		}
	}
	return v
}

// disruption shows a member without a pod by the one that it would get.
func (inv *inventory) disruption(in intent) Disruption {
	d := Disruption{Pod: in.pod, Role: in.role, Reason: pick(in.cause == gate.StartUpdated, ReasonUpdate, in.reason)}
	if d.Pod == nil {
		d.Pod = inv.scope.newPod(in.member, cmp.Or(inv.history.Load(in.current), &history.Blueprint{Template: inv.scope.set.Spec.Template}))
	}
	return d
}

func (in intent) isUpdate() bool {
	return in.cause == gate.Update || in.cause == gate.Drained || in.cause == gate.DrainedOutside || in.cause == gate.Repair || in.cause == gate.StartUpdated || in.cause == gate.Resizing
}

func gateSet(p *policy, inv *inventory, t targets) gate.Set {
	set := gate.Set{
		Now: inv.now, Members: make([]gate.Member, len(inv.members)), Roles: slices.Collect(maps.Values(p.roles)),
		Strategy: gate.Strategy(p.members), MaxUnavailable: p.maxUnavailable, Concurrency: 1, Stopped: p.stop, Short: len(inv.allocation.short) > 0,
		RolesOptional: inv.rolesOptional, CanSwitchOver: inv.switchesOver(p),
	}
	if p.parallel {
		set.Concurrency = p.concurrency
	}
	if !p.stop {
		set.Replicas = int(inv.scope.set.Spec.replicas())
	}
	withoutRefused := inv.goesOnWithoutRefused(p)
	if withoutRefused {
		set.MaxUnavailable = p.maxUnavailableWithout(inv.refused)
	}
	counts := func(m *member) bool { return m.wanted() && (!m.refused || !withoutRefused) }
	for i, m := range inv.members {
		set.Members[i] = gate.Member{
			Name: m.name, Wanted: counts(m), Moving: m.moving(), Leaving: m.leaving, Kept: m.kept, Offline: m.offline, HasRun: m.hasRun(),
			Pod: podState(m), Ready: m.serves(), Available: m.Available && m.serves(), Restarting: m.Restarting, Outside: m.outside, Draining: m.draining(inv.now),
			Outdated: m.outdated(), Due: t.due(m), Role: p.role(m.role), Trouble: m.trouble(),
		}
		if m.pod != nil {
			set.Members[i].DownSince, set.Members[i].RestartedAt = downSince(inv, m), podupdate.RestartedAt(m.pod)
			set.Members[i].Stranded = !m.live() && inv.silentFor(m, strandedAfter)
		}
	}
	for _, m := range updateOrder(p, filter(inv.members, func(m *member) bool { return counts(m) || m.moving() })) {
		set.Order = append(set.Order, m.index)
	}
	return set
}

// strandedAfter is how long removals wait for a terminating pod whose node does not answer.
// It is one of the [silences], so a pass comes then.
const strandedAfter = 5 * time.Minute

// downSince stops following a pod's readiness once an untried edit has waited for
// some minutes. Otherwise pods that keep regaining it for a moment would never be fixed.
func downSince(inv *inventory, m *member) time.Time {
	since := podupdate.DownSince(m.pod)
	if starting := m.startEnds().Add(-gate.Patience); m.wanted() && !m.leaving && !m.restart && starting.After(since) {
		return starting
	}
	if r := inv.history.Stored(m.target); r != nil && inv.history.Proof(m.target) != history.Served && !podupdate.NeverReady(m.pod) {
		if latest := r.Object.CreationTimestamp.Add(4 * gate.Patience); latest.Before(since) {
			return latest
		}
	}
	return since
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
