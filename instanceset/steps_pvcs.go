package instanceset

import (
	"fmt"
	"math"

	corev1 "k8s.io/api/core/v1"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/history"
	"github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/internal/edit"
)

// pvcWork is what a pass does about one instance's PVCs.
type pvcWork struct {
	steps   []int // what its pod's step must come after
	settled bool  // they are as their templates ask
}

func (w *stepWriter) writePVCs(in intent, blocked bool) (pvcWork, error) {
	work := pvcWork{settled: true}
	if !in.onPod() && in.live() && in.rendered != nil {
		in.newPVCs, work.settled = w.lostPVCs(in.member)
	}
	for _, t := range in.newPVCs {
		step := reconcilekit.Step{Verb: reconcilekit.Create, Object: w.newPVC(w.policy, in.member, t), Disruptive: true, Batch: in.batch()}
		work.steps = append(work.steps, w.add(step, ReasonCreate, fmt.Sprintf("%s needs it for the volume %s", in.name, t.Name)))
	}
	for _, pvc := range in.pvcs {
		if pvc.DeletionTimestamp != nil {
			w.noteTerminating(in.member, pvc)
			continue
		}
		if in.action == wipePVCs || in.action == deletePVCs && w.disposable(w.policy, in.member, pvc) {
			if w.room.take(pvcWrites) {
				w.add(reconcilekit.Step{Verb: reconcilekit.Delete, Object: pvc, Disruptive: true, Batch: in.batch()}, in.reason,
					in.name+pick(in.wanted(), " starts again on empty volumes", " has left the set, and whenScaled is Delete"))
			}
			continue
		}
		// An instance without a pod does not take a PVC from another owner before it creates one.
		inUse := !in.offline && (in.pod != nil || in.action == createPod || in.wanted() && !blocked && pvc.Annotations[ownerAnnotation] == w.ownerText)
		var t *pvcTemplate // nil if it was removed, or is not at hand
		if inUse && in.rendered != nil {
			t = w.templateOfPVC(in.member, pvc)
		}
		// Only taking a PVC over must come before the pod, so that two owners cannot both do it.
		first := in.onPod() && pvc.Annotations[ownerAnnotation] != w.ownerText
		before := len(w.steps)
		if err := w.mendPVC(in.member, pvc, t, w.spares.on(in.member, pvc), inUse, first); err != nil {
			return work, err
		}
		mended := len(w.steps) > before
		if mended && first {
			work.steps, w.steps[before].Batch = append(work.steps, before), in.batch()
		}
		sized, err := w.followTemplate(in.member, pvc, t, mended)
		if err != nil {
			return work, err
		}
		work.settled = work.settled && sized && (t == nil || pvc.Annotations[appliedAnnotation] == t.applied)
	}
	return work, nil
}

// lostPVCs returns the PVCs that an existing pod mounts and that are gone, without
// which it would be pending for ever, and whether the instance lacks none.
func (w *stepWriter) lostPVCs(m *member) (lost []*pvcTemplate, complete bool) {
	complete = true
	for i, v := range m.rendered.Volumes {
		own, foreign := w.inv.pvcOf(m, v)
		if own != nil {
			continue
		}
		if complete = false; foreign != nil && w.policy.adopt != nil && m.mounts(foreign.Name) {
			w.notes = append(w.notes, nameTaken(w.inv, m, "PVC", foreign))
		}
		if m.mounts(w.inv.pvcName(m, v)) && foreign == nil && !m.awaited && w.room.creates.Take(1) {
			lost = append(lost, &m.rendered.pvcs[i])
		}
	}
	return lost, complete
}

// mendPVC brings a PVC's metadata in line. The template's labels and annotations
// are applied once for each change, since storage controllers edit them too.
// One that a pod waits for needs no room in the pass, since the pod has taken some.
func (w *stepWriter) mendPVC(m *member, seen *corev1.PersistentVolumeClaim, t *pvcTemplate, spare history.Spare, inUse, awaited bool) error {
	have := w.retentionOf(seen)
	want := wantedRetention(w.policy, m, have, inUse)
	relabel := inUse && m.wanted() && !w.pvcLabelled(seen, m, t)
	paths := w.unnotedPaths(m, seen)
	respare := spare != history.SpareOn(&seen.ObjectMeta)
	if !relabel && have == want && paths == "" && !respare || !awaited && !w.room.take(pvcWrites) {
		return nil
	}
	pvc := seen.DeepCopy()
	if spare.PutOn(pvc); paths != "" {
		child.Annotate(pvc, mountedAtKey, paths)
	}
	if relabel {
		w.labelPVC(pvc, m, t)
	}
	w.setRetention(pvc, want)
	step, err := edit.Merge(seen, pvc)
	step.Disruptive = true
	// Sync confirms the owner first. A reference to one that is gone would have the PVC collected.
	adopts := want.owned && !have.owned
	w.adopts = w.adopts || adopts
	step.Batch, step.Bookkeeping = "mend PVCs", have.owned == want.owned && have.disposable == want.disposable
	why := pick(respare && !relabel, "records whether its instance stays behind an update", "follows its instance's template")
	at := w.add(step, pick(adopts, ReasonAdopt, ReasonMetadata), pick(have == want, why, "follows the retention policy"))
	if respare && spare != (history.Spare{}) {
		w.sparing = append(w.sparing, at)
	}
	return err
}

// describePVCs says of a paused set's PVCs what a pass would, and writes nothing.
func (s *scope) describePVCs(p *policy, inv *inventory) (notes, error) {
	w := &stepWriter{scope: s, policy: p, inv: inv, room: newRoom(math.MaxInt)}
	for _, m := range filter(inv.wanted, (*member).live) {
		for _, pvc := range m.pvcs {
			if terminating(pvc) {
				w.noteTerminating(m, pvc)
			} else if m.rendered != nil {
				if _, err := w.followTemplate(m, pvc, w.templateOfPVC(m, pvc), false); err != nil {
					return nil, err
				}
			}
		}
	}
	return w.notes, nil
}

func (w *stepWriter) noteTerminating(m *member, pvc *corev1.PersistentVolumeClaim) {
	if m.wanted() && m.live() && m.keeps(pvc) {
		w.notes.add(aboutPVCs, ReasonClaimTerminating, "%s is being deleted, and its data lasts only as long as the pod %s", pvc.Name, m.name).stalls = true
	}
}
