package instanceset

import (
	"cmp"
	"slices"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/gate"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/podupdate"
)

// proposeRemovals lets go of the members that should have no pod. Those that are
// not ready come first and the leader last, and among equals the last name first.
func proposeRemovals(p *policy, inv *inventory, t targets) []intent {
	var running, lost []intent
	for _, m := range slices.Backward(inv.members) {
		if !m.leaving {
			continue
		}
		in := intent{member: m, action: deletePod, reason: pick(m.wanted(), ReasonStop, pick(m.offline, ReasonOffline, ReasonScaleIn)), cause: gate.Remove}
		if m.wanted() && m.live() {
			in.obstacle = terminatingPVC(m, aboutReady) // a stopped set keeps its data
		}
		switch {
		case m.Ready:
			running = append(running, in)
		case m.live() && !m.ended():
			in.cause, in.neverReady = gate.RemoveUnready, podupdate.NeverReady(m.pod) && !t.evidence.hasServed(m)
			running = append(running, in)
		default:
			lost = append(lost, releaseOrRestore(p, inv, in)...)
		}
	}
	slices.SortStableFunc(running, func(a, b intent) int {
		return cmp.Or(count(a.Ready)-count(b.Ready), cmp.Compare(p.role(a.role).Priority, p.role(b.role).Priority))
	})
	return append(running, lost...)
}

// releaseOrRestore is for a member that lost its pod before it was let go. If the
// gate does not let it go now, it gets the pod back.
func releaseOrRestore(p *policy, inv *inventory, in intent) []intent {
	m := in.member
	if in.cause = gate.Release; !m.live() {
		in.action = release
	}
	own := inv.usable(m, m.current)
	switch {
	case own == nil || m.foreignPod != nil || p.stop && !m.wanted():
	case in.obstacle.reason != "":
		return []intent{replacement(inv, m)} // which has the same obstacle
	case m.live():
		return []intent{in, replacement(inv, m)}
	case m.pod == nil:
		if back := creation(inv, m, own); back.obstacle.reason == "" {
			return []intent{in, back}
		}
	}
	return []intent{in}
}
