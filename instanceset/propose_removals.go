package instanceset

import (
	"cmp"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/gate"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/podupdate"
)

// proposeRemovals lets go of the members that should have no pod. Those that are
// not ready come first and the leader last, and among equals the last name first.
func proposeRemovals(p *policy, inv *inventory, t targets) []intent {
	var running, lost []intent
	heir, joining := sync.OnceValue(inv.heir), sync.OnceValue(func() *member { return cmp.Or(filter(inv.wanted, func(m *member) bool { return m.outside })...) })
	for _, m := range slices.Backward(inv.members) {
		if !m.leaving {
			continue
		}
		in := intent{member: m, action: deletePod, reason: pick(m.wanted(), ReasonStop, pick(m.offline, ReasonOffline, ReasonScaleIn)), cause: gate.Remove}
		if (m.wanted() || m.offline) && m.live() {
			in.obstacle = terminatingPVC(m, aboutReady) // one that is stopped or offline keeps its data
		}
		if m.state == MemberJoined && inv.roster.joined == 1 && inv.dismisses(p) {
			in.obstacle = note{reason: ReasonScaling, message: m.name + " is the only member, and leaves once another has joined"}
		}
		if m.stray {
			in.obstacle = m.whoseIsIt()
		}
		switch in.obstacle = cmp.Or(in.obstacle, inv.cannotAsk(p, m)); {
		case m.hasLeft() && !m.wanted():
			if in.cause = gate.Left; !m.live() {
				in.action = release
			}
			running = append(running, in)
		case m.serves():
			if !p.stop && heir() != nil {
				in.heir, in.obstacle = heir(), cmp.Or(in.obstacle, inv.refusal(m, heir().target))
			}
			// A member too many makes room in a quota for the next.
			if next := joining(); next != nil && !m.offline && inv.dismisses(p) && (!next.refused || inv.roster.joined <= len(inv.wanted)) {
				in.obstacle = note{reason: ReasonScaling, message: m.name + " leaves once " + next.name + " has joined"}
			}
			running = append(running, in)
		case m.live() && !m.ended():
			in.cause, in.neverReady = gate.RemoveUnready, podupdate.NeverReady(m.pod) && !t.evidence.hasServed(m)
			// One that was taken out of service for an update still has its vote.
			if wait := podupdate.ReturnsIn(m.pod, inv.now); wait > 0 && !m.Ready && !m.Restarting && !p.stop && len(inv.wanted) > 0 && inv.scope.opts.PodStatus != nil {
				in.obstacle = cmp.Or(in.obstacle, note{reason: ReasonScaling, recheck: wait, message: m.name + " returns to service before it is removed"})
			}
			in.obstacle = cmp.Or(in.obstacle, t.awaitsVerdict(p, m))
			running = append(running, in)
		default:
			in.neverReady = m.pod == nil && m.state == "" && inv.history.Stored(m.current) != nil && !t.evidence.hasServed(m)
			lost = append(lost, releaseOrRestore(inv, in)...)
		}
	}
	slices.SortStableFunc(running, func(a, b intent) int {
		return cmp.Or(count(a.serves())-count(b.serves()), count(a.onlyOutOfService())-count(b.onlyOutOfService()),
			cmp.Compare(p.role(a.role).Priority, p.role(b.role).Priority))
	})
	return append(running, lost...)
}

// awaitsVerdict keeps a leaver whose pod is trying an edit, until it serves or has failed.
// The edit would else be tried next on a member that serves.
func (t targets) awaitsVerdict(p *policy, m *member) note {
	e, inv := t.evidence, t.evidence.inv
	if p.stop || !e.outdatedUp || m.offline || m.outside || m.Ready || e.hasServed(m) || !podupdate.Runs(m.pod) || inv.silentFor(m, 0) || m.failedToStart(inv.now) {
		return note{}
	}
	for _, next := range inv.wanted {
		if next.outdated() && inv.history.Number(next.target) == inv.history.Number(m.current) && t.due(next) {
			return note{reason: ReasonScaling, recheck: podupdate.RestartedAt(m.pod).Add(timeToStart).Sub(inv.now),
				message: m.name + " is deleted once it has shown whether the new revision works, which " + next.name + " would else have to try"}
		}
	}
	return note{}
}

// heir returns the first new instance that lacks its pod, unless more are ready than wanted.
func (inv *inventory) heir() *member {
	at := slices.IndexFunc(inv.wanted, func(m *member) bool { return m.pod == nil && m.foreignPod == nil && !m.outdated() })
	if at < 0 || len(filter(inv.members, func(m *member) bool { return m.Ready })) > len(inv.wanted) {
		return nil
	}
	return inv.wanted[at]
}

// proposePVCDeletions keeps the data of an instance that has left until those that came
// after it have been ready, and those that stay are sure of theirs. It may be the only copy to go back to.
func proposePVCDeletions(p *policy, inv *inventory) (intents []intent) {
	newest, doomed := sync.OnceValues(inv.newestNotStarted), sync.OnceValue(func() *member { return cmp.Or(filter(inv.wanted, (*member).doomed)...) })
	for _, m := range inv.unwanted() {
		at := slices.IndexFunc(m.pvcs, func(pvc *corev1.PersistentVolumeClaim) bool { return inv.scope.disposable(p, m, pvc) })
		if at < 0 {
			continue
		}
		in := intent{member: m, action: deletePVCs, reason: ReasonScaleIn, cause: gate.DeletePVCs}
		if heir, since := newest(); heir != nil && since.After(m.pvcs[at].CreationTimestamp.Time) {
			in.obstacle = note{reason: ReasonScaling, message: m.name + " keeps its PVCs until " + heir.name + " is ready"}
		}
		if other := doomed(); other != nil {
			in.obstacle = note{reason: ReasonClaimTerminating, message: m.name + " keeps its PVCs while one of " + other.name + " is being deleted"}
		}
		in.obstacle = cmp.Or(inv.cannotAsk(p, m), in.obstacle)
		intents = append(intents, in)
	}
	return intents
}

// newestNotStarted goes by the age of PVCs, and takes an instance without any to be new.
func (inv *inventory) newestNotStarted() (newest *member, since time.Time) {
	for _, m := range inv.wanted {
		made := inv.now
		if len(m.pvcs) > 0 {
			made = m.pvcs[0].CreationTimestamp.Time
		}
		if !m.Ready && (m.pod == nil || podupdate.NeverReady(m.pod)) && made.After(since) {
			newest, since = m, made
		}
	}
	return newest, since
}

// releaseOrRestore is for a member that lost its pod before it was let go. If the
// gate does not let it go now, it gets the pod back.
func releaseOrRestore(inv *inventory, in intent) []intent {
	m := in.member
	if in.cause = gate.Release; !m.live() {
		in.action = release
	}
	own := inv.usable(m, m.current)
	switch {
	case own == nil || m.foreignPod != nil:
		if in.obstacle.reason == ReasonClaimTerminating {
			in.obstacle = note{} // its pod has ended, and no other can be made
		}
	case in.obstacle.reason == ReasonClaimTerminating:
		return []intent{replacement(inv, m)} // which has the same obstacle
	case m.live():
		return []intent{in, replacement(inv, m)}
	case m.pod == nil && (inv.roster.known || !m.leftUnjoined): // see comesBack
		if back := creation(inv, m, own); back.obstacle.reason == "" {
			return []intent{in, back}
		}
	}
	return []intent{in}
}
