package instanceset

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/gate"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/history"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/podupdate"
	"github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/internal/edit"
)

func (w *stepWriter) createPod(in intent, pvcsSettled bool, needs []int) {
	message := "the instance has no pod"
	switch {
	case in.leaving:
		message += ", and may not leave yet"
	case in.next.Hash != in.target:
		message += ", and stays on revision " + in.next.Hash + " until it is its turn to be updated"
	}
	pod := w.newPod(in.member, in.next)
	w.inv.markOtherConfig(pod, in.member, in.next)
	if in.wanted() && in.template.inputs != "" && in.next.Hash == in.target && pvcsSettled {
		child.Annotate(pod, inputsAnnotation, in.inputsText(len(in.newPVCs)))
	}
	at := w.add(reconcilekit.Step{Verb: reconcilekit.Create, Object: pod, Needs: needs, Disruptive: true, Batch: in.batch()}, in.reason, message)
	if in.lastResort != nil {
		w.lastResorts = overlay(w.lastResorts, map[int]*corev1.Pod{at: w.newPod(in.member, in.lastResort)})
	}
	if in.fallback == nil && in.hasRun() && len(in.newPVCs) == 0 {
		w.returns = append(w.returns, at)
	}
	if in.fallback != nil {
		pod := w.newPod(in.member, in.fallback)
		w.inv.markOtherConfig(pod, in.member, in.fallback)
		child.Annotate(pod, refusedAnnotation, in.next.Hash)
		w.fallbacks = overlay(w.fallbacks, map[int]*corev1.Pod{at: pod})
	}
}

// noteSuccessor has Sync try the pod that is to follow one that goes down.
func (w *stepWriter) noteSuccessor(in intent) {
	m, next := in.member, cmp.Or(in.next, w.inv.history.Load(in.current))
	if heir := cmp.Or(m.successor, in.heir); heir != nil {
		m, next = heir, heir.rendered.Blueprint
	}
	if next == nil {
		return
	}
	s := succession{revision: next.Hash, pod: in.pod, next: w.newPod(m, next)}
	if in.cause == gate.Rebuild {
		for _, t := range cmp.Or(m.rendered, m.template.plain).pvcs {
			s.pvcs = append(s.pvcs, w.newPVC(w.policy, m, &t))
		}
	}
	w.successions = append(w.successions, s)
}

// noteSuccessorInPlace has Sync try a revision before the first pod moves to it in place. Admission
// may refuse a new pod what it lets a running one have, and then no lost pod could come back.
func (w *stepWriter) noteSuccessorInPlace(in intent) {
	noted := func(s succession) bool { return s.own != nil && s.revision == in.next.Hash }
	if h := w.inv.history; in.next != nil && in.cause != gate.Resizing && h.Proof(in.next.Hash) != history.Served && h.Load(in.current) != nil &&
		!slices.ContainsFunc(w.successions, noted) {
		w.successions = append(w.successions, succession{
			revision: in.next.Hash, pod: in.pod, next: w.newPod(in.member, in.next), own: w.newPod(in.member, h.Load(in.current)),
		})
	}
}

func (w *stepWriter) deletePod(in intent, needs []int) {
	var message string
	switch {
	case in.cause == gate.Rebuild:
		message = "the instance is to start again on empty volumes"
	case in.cause == gate.Left:
		message = "the instance has left the service"
	case in.isUpdate() && in.runsWithdrawnConfig():
		message = "it was made while the configuration was another"
	case in.isUpdate() && in.restart:
		message = "a restart was asked for"
	case in.isUpdate() && in.resize.End != "":
		message = "needs a new pod, since it could not be resized"
	case in.isUpdate() && in.next == nil:
		message = "needs a new pod to restore an image that was edited"
	case in.isUpdate():
		message = fmt.Sprintf("needs a new pod to move from revision %s to %s", in.current, in.next.Hash)
	case in.cause == gate.Ended && !in.ended():
		message = pick(w.inv.stuckBehindGate(in.member), "nothing is left to open its readiness gate", "it has yet to join, and crashes with variables that are out of date")
	case in.cause == gate.Ended:
		message = "the pod has ended: " + endOf(in.pod)
	case in.moving():
		message = "the instance moves to another template"
	case in.offline:
		message = "the instance is offline"
	default:
		message = pick(in.wanted(), "the set is stopped", "the instance has left the set")
	}
	comesBack := in.isUpdate() || in.moving() || in.cause == gate.Rebuild
	if comesBack || in.heir != nil {
		w.noteSuccessor(in)
	}
	step := reconcilekit.Step{Verb: reconcilekit.Delete, Object: in.pod, Needs: needs, Disruptive: true, Batch: in.batch()}
	// The budget counts one without a role as down already, and would keep it for ever.
	if comesBack && in.serves() && !in.roleless && w.evicts() {
		step.Verb, w.refusable = reconcilekit.Evict, overlay(w.refusable, map[int]topic{len(w.steps): aboutUpdates})
	}
	w.add(step, in.reason, message)
}

func (w *stepWriter) editPod(in intent, needs []int) error {
	w.noteSuccessorInPlace(in)
	step, err := edit.Strategic(in.pod, w.editedPod(in.member, w.inv.history.Load(in.current), in.next, w.inv.now))
	step.Needs, step.Disruptive, step.Batch = needs, true, in.batch()
	w.add(step, in.reason, pick(in.next == nil, "restores an image that was edited", "moves in place from revision "+in.current+" to "+in.target))
	return err
}

func (w *stepWriter) drainPod(in intent) {
	w.noteSuccessor(in)
	step := reconcilekit.Step{Verb: reconcilekit.UpdateStatus, Object: podupdate.Closed(in.pod, in.target, w.inv.now), Disruptive: true, Batch: in.batch()}
	w.add(step, in.reason, "leaves Services and disruption budgets before its container restarts")
}

// openGate puts a pod in service. pending is the revision that it has yet to be updated to, if any.
func openGate(pod *corev1.Pod, pending string, now time.Time) reconcilekit.Step {
	return reconcilekit.Step{
		Verb: reconcilekit.UpdateStatus, Object: podupdate.Opened(pod, pending, now), Batch: "open gates", Bookkeeping: true,
		Reason: ReasonInService, Message: "opens its readiness gate",
		Disruptive: podupdate.CallsOff(pod), // an outdated copy of the owner must not call off an update
	}
}

// tendPod makes at most one write, which restarts nothing, to a pod that has no intent.
func (w *stepWriter) tendPod(m *member, pvcsSettled bool) error {
	switch {
	case !w.owner.Controls(m.pod):
		if !w.room.take(podMends) {
			return nil
		}
		pod := m.pod.DeepCopy()
		child.Adopt(pod, w.owner.Ref)
		w.recordOwner(pod)
		step, err := edit.Merge(m.pod, pod) // the answer to that is not recorded, and may show what others have edited
		w.adopts, step.Batch = true, "adopt pods"
		w.add(step, ReasonAdopt, "takes back a pod that has lost its owner")
		return err
	case m.OutOfService && !m.Restarting && w.opts.PodStatus != nil:
		if w.room.take(podMends) {
			w.steps = append(w.steps, openGate(m.pod, pick(m.outdated() || m.drifted, m.target, ""), w.inv.now))
		}
	case m.wanted():
		return w.mendPod(m, pvcsSettled)
	case m.leaving && m.applied != nil && !m.intact:
		return w.mendLeaver(m)
	}
	return nil
}

// mendLeaver restores the metadata of a pod that may not go yet, so that Services keep it.
func (w *stepWriter) mendLeaver(m *member) error {
	b := w.inv.history.Load(m.current)
	if b == nil || !w.room.take(podMends) {
		return nil
	}
	pod := m.pod.DeepCopy()
	w.restamp(pod, m, b, appliedTo(m, b))
	step, err := edit.Strategic(m.pod, pod)
	step.Disruptive, step.Batch = true, "mend pods"
	w.add(step, ReasonMetadata, "restores its labels and annotations")
	return err
}

// mendPod restores a pod's metadata and tidies our annotations.
func (w *stepWriter) mendPod(m *member, pvcsSettled bool) error {
	complete := m.labelled && (m.intact || m.applied == nil && w.inv.history.Load(m.current) == nil)
	restarted := m.Available && m.pod.Annotations[podupdate.RestartsKey] != ""
	upToDate := m.template.inputs != "" && !m.outdated() && pvcsSettled
	refusalIsMoot := m.pod.Annotations[refusedAnnotation] != "" && m.pod.Annotations[refusedAnnotation] != m.asked()
	if complete && !m.unconfirmed && !restarted && !refusalIsMoot && (upToDate && m.hasInputs() || !upToDate && m.inputs == "") || !w.room.take(podMends) {
		return nil
	}

	pod := m.pod.DeepCopy()
	switch b := w.inv.history.Load(m.current); {
	case m.applied == nil && b == nil:
		w.restamp(pod, m, nil, nil)
	case m.intact:
		// What a webhook made of the template's metadata stays.
		w.restamp(pod, m, nil, appliedTo(m, b))
	default:
		w.restamp(pod, m, b, appliedTo(m, b))
	}
	if restarted {
		delete(pod.Annotations, podupdate.RestartsKey)
	}
	if refusalIsMoot {
		delete(pod.Annotations, refusedAnnotation)
	}
	child.Annotate(pod, inputsAnnotation, pick(upToDate, m.inputsText(0), ""))
	step, err := edit.Strategic(m.pod, pod)
	// A cache may lack the revision to restore from, or the edit that decides on the inputs.
	step.Disruptive = !m.intact || upToDate == (m.inputs == "")
	step.Batch, step.Bookkeeping = "mend pods", complete
	w.add(step, ReasonMetadata, pick(complete, "records the state of the pod", "restores its labels and annotations"))
	return err
}
