package instanceset

import (
	"cmp"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/gate"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/podupdate"
)

// proposeJoins takes the place of the pod management policy in a set with a Membership.
// It is given the instances that cannot simply get their pod back.
func proposeJoins(p *policy, inv *inventory, create func(*member) bool) (intents []intent, waiting notes) {
	ms := inv.roster
	underWay := filter(inv.wanted, func(m *member) bool {
		return m.outside && (m.state == MemberPrepared || m.pod != nil) && !inv.goesAfterLeaving(p, m)
	})
	if p.hasQuorum() && inv.dismisses(p) { // a learner that is to leave takes the place until it has
		underWay = append(underWay, filter(inv.unwanted(), func(m *member) bool { return m.leaving && m.state == MemberPrepared })...)
	}
	var estranged notes
	room := 1
	if p.parallel && !p.hasQuorum() {
		room = p.concurrency
	}
	prepared := len(filter(underWay, func(m *member) bool { return m.state == MemberPrepared }))
	grow := sync.OnceValues(func() (*member, *member) { return inv.growthWaitsFor(p) })
	for _, m := range inv.wanted {
		switch {
		case m.pod != nil && !m.outside, m.foreignPod != nil, m.awaited, m.pod == nil && inv.comesBack(p, m), inv.awaitsWipe(p, m):
		case inv.estranged(m):
			if !m.rebuild {
				estranged.add(aboutReady, ReasonNotAMember, "%s is no member of the service, and cannot join with the data that it has. To start it afresh, give a PVC of it the annotation %s",
					m.name, RebuildAnnotationKey).stalls = true
			}
		case m.pod != nil:
			if m.live() && (m.Ready || podupdate.Runs(m.pod)) && !inv.goesAfterLeaving(p, m) && !m.ended() {
				intents = append(intents, inv.enrol(m, grow, prepared < room)...)
			}
		case !ms.known:
		case m.state == MemberJoined:
			// It has lost its data, and must not vote again as the member that it was.
			intents = append(intents, intent{member: m, action: release, reason: ReasonRebuild, cause: gate.Wipe})
		case ms.joined == 0:
		default:
			forAny, forNew := grow()
			awaited := forAny
			if !m.hasRun() {
				awaited = cmp.Or(awaited, forNew)
			}
			if len(underWay) >= room {
				awaited = underWay[0]
			}
			switch {
			case awaited != nil && waiting == nil:
				waiting.add(aboutPlan, ReasonScaling, "%s is added after %s, which %s", m.name, awaited.name, awaited.trouble())
			case awaited != nil:
			case ms.does(Prepare):
				intents, underWay = append(intents, ask(m, Prepare)), append(underWay, m)
			case create(m):
				underWay = append(underWay, m)
			}
		}
	}
	return intents, append(estranged, waiting...)
}

// enrol is the next step for a running pod that is not a full member.
func (inv *inventory) enrol(m *member, grow func() (forAny, forNew *member), hasRoom bool) []intent {
	ms := inv.roster
	switch awaited, _ := grow(); {
	case m.state == "" && ms.joined > 0 && ms.does(Prepare):
		if awaited == nil && hasRoom {
			return []intent{ask(m, Prepare)}
		}
	case ms.does(Join):
		return []intent{ask(m, Join)}
	}
	return nil
}

// comesBack reports whether an instance without a pod gets one at once.
func (inv *inventory) comesBack(p *policy, m *member) bool {
	ms := inv.roster
	switch {
	case inv.awaitsWipe(p, m):
		return false
	case ms.Membership == nil:
		return m.hasRun()
	case m.founder || m.state == MemberPrepared:
		return true
	case !ms.known && m.leftUnjoined:
		return false // it may have to be announced anew, and no quorum needs it
	}
	intact := slices.ContainsFunc(m.pvcs, func(pvc *corev1.PersistentVolumeClaim) bool { return !terminating(pvc) })
	// Nothing can have been lost in a set that never ran, or by an instance that has no volumes to miss.
	if ran := inv.history.Load(m.current); len(m.pvcs) == 0 {
		intact = ms.known && !ms.begun || (ms.known || m.hasRun()) && len(cmp.Or(ran, m.rendered.Blueprint).Volumes) == 0 && !ms.FreshVolumes
	}
	return intact && (m.state == MemberJoined || !ms.known) || m.state == MemberJoined && !ms.does(Leave)
}

// growthWaitsFor returns a member that is down, if one more that does not serve yet would
// cost the quorum. An instance that has never run also waits for any that stays.
func (inv *inventory) growthWaitsFor(p *policy) (forAny, forNew *member) {
	var voters, up int
	for _, m := range inv.members {
		if m.state != MemberJoined {
			continue
		}
		if (!m.Available || m.roleless) && m.wanted() && (p.hasQuorum() || !p.parallel) {
			forNew = cmp.Or(forNew, m)
		}
		if p.lacksVote(m.role) || !p.hasQuorum() {
			continue
		}
		if voters, up = voters+1, up+count(m.Ready); !m.Ready {
			forAny = cmp.Or(forAny, m)
		}
	}
	if up > (voters+1)/2 {
		forAny = nil
	}
	return forAny, forNew
}

func ask(m *member, kind ActionKind) intent {
	return intent{member: m, action: askOperator, due: Action{Kind: kind, Instance: m.name}}
}
