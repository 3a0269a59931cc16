package instanceset

import (
	"cmp"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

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

// sparePatience is how long a new revision waits for spares that cannot be written.
const sparePatience = time.Minute

// disrupts reports whether the pass starts, stops or restarts any pod.
func (w *stepWriter) disrupts() bool {
	return slices.ContainsFunc(w.made, func(in intent) bool { return !in.harmless })
}

// awaitSpares has the last step, if it takes a pod down for an update, wait for the spares.
func (w *stepWriter) awaitSpares(in intent) {
	if len(w.sparing) == 0 || !in.isUpdate() || in.harmless || !in.Ready {
		return
	}
	if r := w.inv.history.Stored(in.target); r != nil && w.inv.now.Sub(r.Object.CreationTimestamp.Time) >= sparePatience {
		return
	}
	step := &w.steps[len(w.steps)-1]
	if _, isPod := step.Object.(*corev1.Pod); isPod && step.Object.GetName() == in.name {
		step.Needs = slices.Concat(step.Needs, w.sparing)
	}
}

// updateHasBegun is false in the first pass of an edit that restarts nothing or finds nothing serving, which
// may make spares needless, and for one that we refuse ourselves. Those leave the PVCs alone.
func (w *stepWriter) updateHasBegun(t targets) bool {
	inv := w.inv
	underWay := w.disrupts() && slices.ContainsFunc(inv.members, (*member).serves) || meta.IsStatusConditionFalse(w.set.Status.Conditions, ConditionInstancesUpdated)
	return w.policy.stop || w.policy.canary == 0 || slices.ContainsFunc(inv.wanted, func(m *member) bool {
		if _, held := m.spare(); held || m.failed != "" {
			return true
		}
		return m.outdated() && (t.evidence.trialOf(m) != trial{} || (underWay || inv.history.Stored(m.target) != nil) && t.renamed[m.template].reason == "")
	})
}

// chooseSpares covers just the instances that would come back on another revision than the spec's.
// So an update that goes well writes spares once, and removes them once its first pod serves.
func (w *stepWriter) chooseSpares(t targets, intents map[*member]intent) spares {
	inv, chosen := w.inv, spares{}
	holders, others := map[string][]*member{}, map[string]ordinals.List{}
	var moved ordinals.List
	begun := sync.OnceValue(func() bool { return w.updateHasBegun(t) })
	for _, m := range inv.wanted {
		hash, next := cmp.Or(m.standIn, m.current), intents[m].next
		switch {
		case t.stranded(m):
			chosen[m], _ = m.spare()
		case !t.staysBack(w.policy, m) || next != nil && next.Hash != hash:
			if w.policy.canary != unlimited && m.current != "" && t.of[m.index].admitted {
				moved = moved.With(m.template.name, m.ordinal)
			}
		case !begun() || !m.awaited && !slices.ContainsFunc(m.pvcs, stays):
		case len(holders[hash]) < sparesPerRevision && !m.awaited:
			holders[hash] = append(holders[hash], m)
		default:
			others[hash] = others[hash].With(m.template.name, m.ordinal)
		}
	}
	for hash, members := range holders {
		held, _ := members[0].spare()
		if s := inv.history.SpareOf(hash, held); s != (history.Spare{}) {
			target := inv.history.Load(members[0].asked())
			if t.evidence.mayBeTheFix(members[0]) {
				target = nil // so that it still may be once its revision has lost the mark
			}
			s = s.Against(target).Listing(others[hash], moved)
			for _, m := range members {
				chosen[m] = s
			}
		}
	}
	w.spareReverts(chosen)
	// One that is scaled in may be needed until it has left its service, or return before the update
	// is over. Only if no instance is left do its lists stay true.
	unfinished := sync.OnceValue(w.rolloutUnfinished)
	for _, m := range inv.unwanted() {
		switch s, held := m.spare(); {
		case m.leaving && inv.dismisses(w.policy) && !m.leftUnjoined && len(m.pvcs) > 0:
			chosen[m] = inv.history.SpareOf(m.current, s)
		case held && len(inv.wanted) == 0:
			chosen[m] = s
		case held && (len(holders) > 0 || unfinished()):
			chosen[m] = s.Listing(nil, nil)
		}
	}
	return chosen
}

// spareReverts adds spares of what a revert under a canary limit returns to. They list the
// instances that have yet to return, which would otherwise look like the rest of an update.
func (w *stepWriter) spareReverts(chosen spares) {
	if w.policy.canary == unlimited {
		return
	}
	inv, returning, holders := w.inv, map[string]ordinals.List{}, map[string]int{}
	for _, m := range inv.wanted {
		if inv.rollsBack(m) {
			returning[m.target] = returning[m.target].With(m.template.name, m.ordinal)
		}
	}
	for _, m := range inv.wanted {
		_, has := chosen[m]
		if list := returning[m.current]; len(list) > 0 && !has && !m.outdated() && holders[m.current] < sparesPerRevision && slices.ContainsFunc(m.pvcs, stays) {
			held, _ := m.spare()
			if s := inv.history.SpareOf(m.current, held); s != (history.Spare{}) {
				chosen[m] = s.Listing(nil, list)
				holders[m.current]++
			}
		}
	}
}
