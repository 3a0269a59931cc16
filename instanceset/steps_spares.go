package instanceset

import (
	"cmp"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/history"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/ordinals"
)

// sparesPerRevision is enough for each voter of a database to hold its own, so that it does not
// matter whose PVC a restore brings first. It also bounds what the spares cost an update.
const sparesPerRevision = 7

// spares says which copy of a revision each instance is to hold.
type spares map[*member]history.Spare

// on returns what belongs on one of an instance's PVCs. The first that is not terminating holds it.
func (s spares) on(m *member, pvc *corev1.PersistentVolumeClaim) history.Spare {
	if len(s) == 0 || m.pvcs[slices.IndexFunc(m.pvcs, stays)] != pvc {
		return history.Spare{}
	}
	return s[m]
}

func stays(pvc *corev1.PersistentVolumeClaim) bool { return !terminating(pvc) }

// chooseSpares covers just the instances that would come back on another revision than the spec's.
// So an update that goes well writes spares once, and removes them once its first pod serves.
func (w *stepWriter) chooseSpares(t targets, intents map[*member]intent) spares {
	inv, chosen := w.inv, spares{}
	holders, others := map[string][]*member{}, map[string]ordinals.List{}
	var moved ordinals.List
	for _, m := range inv.wanted {
		hash, next := cmp.Or(m.standIn, m.current), intents[m].next
		switch {
		case !t.staysBack(w.policy, m) || next != nil && next.Hash != hash:
			if w.policy.canary != unlimited && m.current != "" && t.of[m.index].admitted {
				moved = moved.With(m.template.name, m.ordinal)
			}
		case len(holders[hash]) < sparesPerRevision && slices.ContainsFunc(m.pvcs, stays):
			holders[hash] = append(holders[hash], m)
		default:
			others[hash] = others[hash].With(m.template.name, m.ordinal)
		}
	}
	for hash, members := range holders {
		held, _ := members[0].spare()
		if s := inv.history.SpareOf(hash, held); s != (history.Spare{}) {
			s = s.Listing(others[hash], moved)
			for _, m := range members {
				chosen[m] = s
			}
		}
	}
	// One that is scaled in may return before the update is over. Only if none is left do its lists stay true.
	unfinished := sync.OnceValue(w.rolloutUnfinished)
	for _, m := range inv.unwanted() {
		switch s, held := m.spare(); {
		case held && len(inv.wanted) == 0:
			chosen[m] = s
		case held && (len(holders) > 0 || unfinished()):
			chosen[m] = s.Listing(nil, nil)
		}
	}
	return chosen
}
