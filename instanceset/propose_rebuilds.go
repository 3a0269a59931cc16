package instanceset

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/gate"
)

// proposeRebuilds starts instances afresh: those for which it was asked, and those that are
// wanted again after they have left the service. The pod goes before the PVCs, so that
// until the last moment the instance can come back with its data.
func proposeRebuilds(p *policy, inv *inventory) (intents []intent) {
	for _, m := range updateOrder(p, filter(inv.wanted, func(m *member) bool { return (m.rebuild || m.hasLeft()) && !p.stop })) {
		in := intent{member: m, action: deletePod, reason: ReasonRebuild, cause: gate.Rebuild, obstacle: inv.cannotAsk(p, m)}
		switch wipes := inv.wipes(p, m); {
		case m.live() && inv.goesAfterLeaving(p, m):
			in.cause = gate.Left
		case m.live() && m.rebuild:
			in.obstacle = cmp.Or(in.obstacle, inv.refusal(m, m.current))
		case m.pod != nil || !wipes || all(m.pvcs, terminating):
			continue
		case inv.halfWiped(m):
			in.action, in.cause = wipePVCs, gate.DeletePVCs
		default:
			in.action, in.cause = wipePVCs, gate.Wipe
		}
		if in.cause == gate.Rebuild || in.cause == gate.Wipe {
			if in.obstacle = cmp.Or(in.obstacle, inv.holdsLastingData(m)); inv.rolesLost(p) {
				in.obstacle = note{about: aboutReady, reason: ReasonRebuildRefused, warn: true, message: m.name + " is not rebuilt: no member reports a role"}
			}
		}
		intents = append(intents, in)
	}
	return append(intents, keepRebuildRequests(inv)...)
}

// holdsLastingData is the obstacle to a rebuild while the data of another instance lasts only as long
// as its pod. One that is down is rebuilt all the same if some other's will last, since that restores a copy.
func (inv *inventory) holdsLastingData(m *member) note {
	others := filter(inv.wanted, func(other *member) bool { return other != m && other.Ready })
	doomed := filter(others, (*member).doomed)
	if len(doomed) == 0 || all(m.pvcs, terminating) || !m.Ready && len(doomed) < len(others) {
		return note{}
	}
	return note{about: aboutReady, reason: ReasonRebuildRefused, warn: true, message: m.name + " is not rebuilt: a PVC of " + doomed[0].name + " is being deleted"}
}

// keepRebuildRequests copies to the PVCs a request on a pod that is terminating on a lost
// node. Nothing can be done until that pod has gone, and the request would go with it.
func keepRebuildRequests(inv *inventory) (intents []intent) {
	for _, m := range inv.wanted {
		if m.pod != nil && !m.live() && metav1.HasAnnotation(m.pod.ObjectMeta, RebuildAnnotationKey) && m.lacks(RebuildAnnotationKey) && inv.lostNode(m.pod).message != "" {
			intents = append(intents, intent{member: m, action: markInstance, marks: map[string]string{RebuildAnnotationKey: "true"}})
		}
	}
	return intents
}

// goesAfterLeaving reports whether an instance that has left has a pod with which it cannot
// join again: the one that was removed, or one on PVCs that are to be replaced.
func (inv *inventory) goesAfterLeaving(p *policy, m *member) bool {
	return m.hasLeft() && m.pod != nil && (!m.live() || m.pod.Annotations[leftAnnotation] != "" || inv.wipes(p, m))
}

// wipes reports whether the PVCs that a wanted instance has are to be replaced.
func (inv *inventory) wipes(p *policy, m *member) bool {
	return len(m.pvcs) > 0 && (m.rebuild || m.hasLeft() && (inv.roster.FreshVolumes ||
		all(m.pvcs, func(pvc *corev1.PersistentVolumeClaim) bool {
			return terminating(pvc) || inv.scope.disposable(p, m, pvc)
		})))
}

// halfWiped reports whether a rebuild has deleted one PVC and not another.
func (inv *inventory) halfWiped(m *member) bool {
	ran := inv.history.Load(m.current)
	return m.rebuild && !m.lacks(RebuildAnnotationKey) && (inv.roster.Membership == nil || m.state == "" && inv.roster.known) &&
		(slices.ContainsFunc(m.pvcs, terminating) || ran != nil && len(m.pvcs) < len(ran.Volumes))
}

// awaitsWipe reports whether an instance must not get a pod on the PVCs that it has.
func (inv *inventory) awaitsWipe(p *policy, m *member) bool {
	return m.hasLeft() && inv.wipes(p, m) || m.rebuild && inv.halfWiped(m)
}

func terminating(pvc *corev1.PersistentVolumeClaim) bool { return pvc.DeletionTimestamp != nil }

// cannotAsk is the obstacle to removing an instance that may be a member.
func (inv *inventory) cannotAsk(p *policy, m *member) note {
	if inv.roster.known || !inv.dismisses(p) {
		return note{}
	}
	return note{about: aboutReady, reason: ReasonMembershipUnknown, recheck: recheckHeld, message: m.name + " stays until the service says who its members are"}
}
