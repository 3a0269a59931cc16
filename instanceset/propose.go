package instanceset

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/gate"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/history"
)

// intent is something to do to an instance, beyond mending metadata.
type intent struct {
	*member
	action action
	reason string             // of its step; it steers nothing
	next   *history.Blueprint // what the action puts the instance on
	// newPVCs are made first, so a pod stays if its successor could not start.
	newPVCs []*pvcTemplate

	// The rest is for the gate, which is asked about all but a createPod.
	cause    gate.Cause
	disrupts bool
	obstacle note // why it cannot be done at all
}

type action int

const (
	createPod action = iota + 1
	deletePod
	editPod
	deletePVCs
)

// proposal is all that would bring the set to its spec, in the order to do it.
type proposal struct {
	intents []intent
	// starting counts the pods that are starting, with those to be created.
	starting int
	// blocked are the instances that need a name that is taken.
	blocked sets.Set[*member]
	notes   notes
}

// propose leaves out updates unless every target is stored, or will be in this pass.
func propose(p *policy, inv *inventory, t targets, allStored bool) proposal {
	out := proposeCreations(p, inv, t)
	out.intents = slices.Concat(proposeMoves(p, inv), proposeReplacements(p, inv), out.intents, proposeRemovals(p, inv))
	if allStored && !p.stop {
		out.intents = append(out.intents, proposeUpdates(p, inv, t)...)
	}
	for _, m := range inv.unwanted() {
		if slices.ContainsFunc(m.pvcs, func(pvc *corev1.PersistentVolumeClaim) bool { return inv.scope.disposable(p, m, pvc) }) {
			out.intents = append(out.intents, intent{member: m, action: deletePVCs, reason: ReasonScaleIn, cause: gate.DeletePVCs})
		}
	}
	return out
}

func deletion(m *member, cause gate.Cause, reason string) intent {
	return intent{member: m, action: deletePod, reason: reason, cause: cause, disrupts: !m.ended()}
}

func proposeMoves(p *policy, inv *inventory) (intents []intent) {
	moving := filter(inv.unwanted(), func(m *member) bool { return m.moving })
	for _, m := range moving {
		if m.live() && !m.Ready {
			intents = append(intents, deletion(m, gate.MoveUnready, ReasonMove))
		}
	}
	// Only the first in order is next, and not while it is down.
	if order := updateOrder(p, moving); len(order) > 0 && order[0].Ready {
		intents = append(intents, deletion(order[0], gate.Move, ReasonMove))
	}
	return intents
}

func proposeReplacements(p *policy, inv *inventory) (intents []intent) {
	for _, m := range inv.wanted {
		if m.live() && m.ended() && !p.stop {
			intents = append(intents, deletion(m, gate.Ended, ReasonReplace))
		}
	}
	return intents
}

// proposeRemovals returns the pods that should not exist, last first.
func proposeRemovals(p *policy, inv *inventory) (intents []intent) {
	for _, m := range slices.Backward(inv.members) {
		switch {
		case !m.live() || m.moving || m.wanted() && !p.stop:
		case m.offline:
			intents = append(intents, deletion(m, gate.Remove, ReasonOffline))
		case m.wanted():
			intents = append(intents, deletion(m, gate.Remove, ReasonStop))
		default:
			intents = append(intents, deletion(m, gate.Remove, ReasonScaleIn))
		}
	}
	return intents
}

func filter[T any](list []T, keep func(T) bool) (kept []T) {
	for _, item := range list {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}
