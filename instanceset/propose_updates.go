package instanceset

import (
	"slices"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/gate"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/history"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/podupdate"
)

// proposeUpdates returns a repair for each due pod that is not ready, and then an
// update for every due pod, so that one whose repair must wait keeps its place.
func proposeUpdates(p *policy, inv *inventory, t targets) []intent {
	var repairs, updates []intent
	changes := map[[2]string]podupdate.Change{}
	for _, m := range updateOrder(p, filter(inv.wanted, t.due)) {
		in := intent{member: m, action: editPod, reason: ReasonUpdate, cause: gate.Update, disrupts: true}
		if m.outdated() && t.of[m.index].admitted {
			pair := [2]string{m.current, m.target}
			if _, known := changes[pair]; !known {
				changes[pair] = compareRevisions(inv.history.Load(m.current), m.rendered.Blueprint)
			}
			in = withMethod(p, inv, in, changes[pair])
		}
		if updates = append(updates, in); !m.Ready {
			in.cause = gate.Repair
			repairs = append(repairs, in)
		}
	}
	return append(repairs, updates...)
}

// compareRevisions takes a nil from for a revision that was lost.
func compareRevisions(from, to *history.Blueprint) podupdate.Change {
	if from == nil {
		return podupdate.Change{Containers: true}
	}
	change := podupdate.Compare(&from.Template, &to.Template)
	change.Editable = change.Editable && slices.Equal(from.Volumes, to.Volumes)
	return change
}

// withMethod says how an outdated pod gets to its target.
func withMethod(p *policy, inv *inventory, in intent, change podupdate.Change) intent {
	in.next = in.rendered.Blueprint
	switch change.Method(p.podUpdate, p.podUpgrade, in.pod) {
	case podupdate.Forbidden:
		in.obstacle = note{about: aboutUpdates, reason: ReasonStrictInPlace, message: in.name + " needs a new pod, which StrictInPlace forbids", stalls: true}
	case podupdate.InPlace:
		in.disrupts = change.Images || in.drifted
	case podupdate.Recreate:
		in.action = deletePod
		in.newPVCs, in.obstacle = missingPVCs(inv, in.member, in.next)
	}
	return in
}
