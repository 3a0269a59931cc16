package poolsync

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/internal/pass"
	"github.com/reconcilekit/reconcilekit/pool"
)

// poolIntents proposes the steps of one pool.
func (s *spec) poolIntents(inv *inventory, g gate, t *target, turn turn, now time.Time) (intents []intent) {
	var w *wanted
	m := t.current
	switch {
	case turn.held && turn.unproven:
		return nil
	case turn.goesBack:
		m, w = s.wayBack(inv, t, turn.wayBack())
	case turn.held:
		m, w = t.serving(), s.heldOn(inv, t, turn)
	case m != nil || t.name != "":
		w = s.wantOf(inv, t)
	}
	switch {
	case m != nil && w != nil:
		intents = s.update(inv, t, m, w, now)
	case m != nil:
	case w == nil || w.kind == s.Template.Kind && t.name == "":
		// What serves meanwhile is counted as the set's, and has to go with its owner.
		for _, other := range t.others {
			if other.orphan && !other.terminating() {
				intents = append(intents, s.adoptOther(other))
			}
		}
		return append(intents, s.spareBefore(inv, t, nil)...)
	default:
		intents = []intent{s.create(inv, t, w, turn.held)}
	}
	g.kept, g.held, g.writesKept = m, turn.held, len(intents) > 0 && intents[0].want != nil
	if turn.goesBack && g.writesKept && intents[0].Reason == pool.ReasonUpdate {
		intents[0].Reason = pool.ReasonRollBack
	}
	// What comes after the record waits for it, and the server may refuse it.
	return slices.Concat(s.spareBefore(inv, t, w), s.saveGood(inv, t, turn, now), intents, freeStuck(g, inv.pods, now), growPVCs(inv, g),
		s.recordPool(inv, g, t, turn, m, w, now), s.spareAfter(inv, t, w), s.retireOthers(g, t), retireSuccessor(g, t, turn))
}

// adoptOther takes an orphan that is not its pool's current workload, and leaves its spec as it is.
func (s *spec) adoptOther(m *member) intent {
	changed := child.Copy(m.obj)
	setAnnotation(changed, setKey, s.Name)
	return s.patch(m.obj, changed, intent{
		Step:    reconcilekit.Step{Reason: pool.ReasonAdopt, Message: "it has no controller and matches the selector"},
		finding: progressing(pool.ReasonAdopting, m.String()+" is being adopted").recheckedAfter(pass.Soon),
	})
}

// patch completes in with the edit from seen to changed, a copy. It adopts an orphan.
func (s *spec) patch(seen, changed reconcilekit.Object, in intent) intent {
	var err error
	if in.adopts = metav1.GetControllerOfNoCopy(seen) == nil; in.adopts {
		var refs []metav1.OwnerReference
		refs, err = child.WithOwner(seen.GetOwnerReferences(), s.Owner)
		changed.SetOwnerReferences(refs)
		delete(changed.GetAnnotations(), releasedKey)
	}
	made, overwrites, diffErr := diff(seen, changed)
	if err = cmp.Or(err, diffErr); err != nil {
		return intent{finding: failure(pool.ReasonFailed, err)}
	}
	in.Verb, in.Object, in.PatchType, in.Patch, in.overwrites = made.Verb, made.Object, made.PatchType, made.Patch, overwrites
	return in
}

// release lets go of a workload that was relabelled.
func (s *spec) release(m *member) intent {
	changed := child.Copy(m.obj)
	changed.SetOwnerReferences(child.WithoutOwner(m.obj.GetOwnerReferences(), s.Owner.UID))
	setAnnotation(changed, releasedKey, s.id)
	return s.patch(m.obj, changed, intent{leads: true, Step: reconcilekit.Step{Reason: pool.ReasonRelease, Message: "its labels no longer match the owner's selector"}})
}
