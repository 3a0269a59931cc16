package instanceset

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/gate"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/history"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/podupdate"
)

// intent is something to do to an instance, beyond mending metadata.
type intent struct {
	*member
	action action
	reason string // of its step; it steers nothing
	// next is what the action puts the instance on. fallback, for a new pod, is what
	// to create it on if the server refuses next.
	next, fallback *history.Blueprint
	// lastResort is the target of a new pod that is on another revision; see [target].
	lastResort *history.Blueprint
	// newPVCs are made first, so a pod stays if its successor could not start.
	newPVCs []*pvcTemplate

	// heir, for a removal that leaves the set short, is the instance to take its place.
	heir *member

	due   Action            // for askOperator
	marks map[string]string // for markInstance
	// beginsRebuild says that the marks are the first step of one.
	beginsRebuild bool

	// The rest is for the gate; see [gate.Request].
	cause      gate.Cause
	harmless   bool
	neverReady bool
	obstacle   note
}

type action int

const (
	createPod action = iota + 1
	deletePod
	editPod
	drainPod   // closes its readiness gate
	awaitDrain // leaves that closed
	resizePod
	awaitResize
	abandonResize
	// The rest leave the pod running, if there is one.
	release    // forgets a member whose pod is gone or going
	deletePVCs // those that the retention policy lets go
	wipePVCs   // all
	markInstance
	askOperator
)

// proposal is all that would bring the set to its spec, in the order to do it. An
// instance may have several intents, of which the gate allows one at most.
type proposal struct {
	intents []intent
	// joins are what the operator is to do for new members. They take nothing down.
	joins []intent
	// blocked are the instances whose pod cannot be created.
	blocked sets.Set[*member]
	// postponed says that more pods could be created than a pass has room for.
	postponed bool
	notes     notes
}

// propose leaves out updates unless every target is stored, or will be in this pass.
func propose(p *policy, inv *inventory, t targets, limit int) proposal {
	out := proposeCreations(p, inv, t, limit-min(inv.unstored, limit))
	// Nothing goes down until all that is being adopted is known to be ours.
	if slices.ContainsFunc(inv.wanted, (*member).arriving) {
		out.joins = nil
		return out
	}
	// Another's pod may be a voter or the leader, and the gate knows nothing of it.
	if inv.rival != nil || len(inv.surplus) > 0 {
		out.intents, out.joins = append(proposeReplacements(p, inv, t), out.intents...), nil
		return out
	}
	out.intents = slices.Concat(proposeMoves(p, inv), proposeRebuilds(p, inv), proposeReplacements(p, inv, t), out.intents,
		proposeLeaverRepairs(inv, t.evidence), proposeRemovals(p, inv, t))
	if inv.unstored <= limit && !p.stop {
		out.intents = append(out.intents, proposeUpdates(p, inv, t)...)
	}
	out.intents = append(out.intents, proposePVCDeletions(p, inv)...)
	renamed := slices.SortedFunc(maps.Values(t.renamed), func(a, b note) int { return strings.Compare(a.message, b.message) })
	out.notes = append(renamed, out.notes...)
	return out
}

func proposeMoves(p *policy, inv *inventory) []intent {
	var unready, next []intent
	// One that lost its pod counts against the budget only once it has passed to its new template.
	lost := slices.IndexFunc(inv.unwanted(), func(m *member) bool { return m.pod == nil && m.leaving && !m.offline && inv.awaitsOrdinal(m) })
	for i, m := range updateOrder(p, filter(inv.unwanted(), (*member).moving)) {
		if !m.live() {
			continue
		}
		in := intent{member: m, action: deletePod, reason: ReasonMove, cause: gate.Move, harmless: m.ended(), neverReady: m.ended() || podupdate.NeverReady(m.pod)}
		_, taken := missingPVCs(inv, m.successor, m.successor.rendered.Blueprint)
		renamed := inv.newVolumeCheck().obstacle(m.successor)
		in.obstacle = cmp.Or(terminatingPVC(m, aboutReady), taken, renamed, inv.refusal(m, m.successor.target))
		if lost >= 0 && !in.neverReady {
			in.obstacle = cmp.Or(in.obstacle, note{reason: ReasonNotReady, recheck: recheckDue, message: m.name + " is moved once " + inv.unwanted()[lost].name + " has a pod"})
		}
		// Only the first in order is next, and not while it is down.
		if !m.Ready {
			in.cause = gate.MoveUnready
			unready = append(unready, in)
		} else if i == 0 {
			if inv.awaitsVacantOrdinal() {
				in.obstacle = cmp.Or(in.obstacle, note{reason: ReasonNotReady, recheck: recheckDue, message: m.name + " is moved once every instance has a pod"})
			}
			next = append(next, in)
		}
	}
	return append(unready, next...)
}

// terminatingPVC is the obstacle to deleting a pod that alone keeps a PVC from going.
func terminatingPVC(m *member, about topic) note {
	for _, pvc := range m.pvcs {
		if m.keeps(pvc) {
			return note{about: about, reason: ReasonClaimTerminating, stalls: true, message: fmt.Sprintf(
				"%s keeps its pod: its PVC %s is being deleted, so a new pod would start on an empty volume. Save the data, and then delete the pod", m.name, pvc.Name)}
		}
	}
	return note{}
}

func filter[T any](list []T, keep func(T) bool) (kept []T) {
	for _, item := range list {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}
