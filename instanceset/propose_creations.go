package instanceset

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/history"
)

// proposeCreations picks the missing pods that the management policy lets start.
func proposeCreations(p *policy, inv *inventory, t targets) proposal {
	out := proposal{blocked: sets.New[*member]()}
	if p.stop {
		return out
	}
	var starting *member // the last pod that is not available
	for _, m := range inv.wanted {
		if m.foreignPod != nil {
			out.block(m, nameTaken(inv, m, "pod", m.foreignPod))
		} else if m.pod != nil && !m.Available {
			out.starting, starting = out.starting+1, m
		}
	}
	var awaited *member // under OrderedReady
	var waiting notes
	for i, m := range inv.wanted {
		if m.pod != nil || m.foreignPod != nil {
			continue
		}
		if i > 0 && !inv.wanted[i-1].Available {
			awaited = inv.wanted[i-1]
		}
		switch {
		case p.parallel && out.starting >= p.concurrency && (starting == nil || !t.overtakes(inv, m, starting)):
			if out.starting++; waiting == nil {
				waiting.add(aboutPlan, ReasonScaling, "at most %d pods may be starting or stopping at once", p.concurrency)
			}
		case !p.parallel && awaited != nil && !t.overtakes(inv, m, awaited):
			if waiting == nil {
				waiting.add(aboutPlan, ReasonScaling, "%s is created once %s is available", m.name, awaited.name)
			}
		default:
			if in := creation(inv, m, t.of[i].newPod); in.obstacle.reason != "" {
				out.block(m, in.obstacle)
			} else {
				out.intents, out.starting, awaited = append(out.intents, in), out.starting+1, m
			}
		}
	}
	out.notes = append(out.notes, waiting...)
	return out
}

func (p *proposal) block(m *member, why note) {
	p.blocked.Insert(m)
	p.notes = append(p.notes, why)
}

// overtakes reports whether an instance that lost its pod comes back without
// waiting for another that is down. Across an update, either may be down until
// the other is back, so the management policy does not order the two.
func (t targets) overtakes(inv *inventory, m, other *member) bool {
	// An instance whose template the update leaves alone is on its near side too.
	across := m.current != "" && other.current != "" &&
		(m.outdated() != other.outdated() || !m.outdated() && inv.history.Number(m.current) < inv.history.Number(other.current))
	return t.midUpdate && across || t.of[m.index].suspect
}

func creation(inv *inventory, m *member, next *history.Blueprint) intent {
	in := intent{member: m, action: createPod, reason: ReasonCreate, next: next}
	for _, v := range next.Volumes {
		if pvc, _ := inv.pvcOf(m, v); pvc != nil && pvc.DeletionTimestamp != nil {
			in.obstacle = note{about: aboutReady, reason: ReasonScaling, message: m.name + " waits for its old PVC " + pvc.Name + " to be gone"}
			return in
		}
	}
	in.newPVCs, in.obstacle = missingPVCs(inv, m, next)
	return in
}

// missingPVCs returns the PVCs that a pod on next lacks, or why it cannot have them.
func missingPVCs(inv *inventory, m *member, next *history.Blueprint) (missing []*pvcTemplate, obstacle note) {
	for _, v := range next.Volumes {
		switch own, foreign := inv.pvcOf(m, v); {
		case foreign != nil:
			return nil, nameTaken(inv, m, "PVC", foreign)
		case own == nil:
			missing = append(missing, m.rendered.pvcTemplate(v))
		}
	}
	return missing, note{}
}

// nameTaken says that an instance needs a name that another's object has. That
// object's going sends this owner no event.
func nameTaken(inv *inventory, m *member, kind string, taken metav1.Object) note {
	return note{about: aboutReady, reason: ReasonNameTaken, recheck: recheckTaken,
		message: fmt.Sprintf("%s is blocked: %s %s %s", m.name, kind, taken.GetName(), inv.scope.describeForeign(taken))}
}
