package instanceset

import (
	"cmp"
	"fmt"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/gate"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/podupdate"
	"github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/internal/edit"
)

func (w *stepWriter) createPod(in intent, to target, needs []int) {
	message := "the instance has no pod"
	if in.next.Hash != in.target {
		message += ", and keeps its old revision " + pick(to.admitted, "until an updated pod is available", "because of the canary limit")
	}
	w.add(reconcilekit.Step{Verb: reconcilekit.Create, Object: w.newPod(in.member, in.next), Needs: needs, Disruptive: true}, in.reason, message)
}

func (w *stepWriter) deletePod(in intent, needs []int) {
	var message string
	switch {
	case in.isUpdate():
		message = fmt.Sprintf("needs a new pod to move from revision %s to %s", in.current, in.target)
	case in.cause == gate.Ended:
		message = "the pod has ended: " + cmp.Or(in.pod.Status.Reason, string(in.pod.Status.Phase))
	case in.moving:
		message = "the instance moves to another template"
	case in.offline:
		message = "the instance is offline"
	default:
		message = pick(in.wanted(), "the set is stopped", "the instance has left the set")
	}
	w.add(reconcilekit.Step{Verb: reconcilekit.Delete, Object: in.pod, Needs: needs, Disruptive: true}, in.reason, message)
}

func (w *stepWriter) editPod(in intent, needs []int) error {
	step, err := edit.Strategic(in.pod, w.editedPod(in.member, w.inv.history.Load(in.current), in.next))
	step.Needs, step.Disruptive = needs, true
	w.add(step, in.reason, pick(in.next == nil, "restores an image that was edited", "moves in place from revision "+in.current+" to "+in.target))
	return err
}

// mendPod restores a pod's metadata and tidies our annotations. It restarts
// nothing, so no strategy holds it back.
func (w *stepWriter) mendPod(m *member, pvcsSettled bool) error {
	complete := m.labelled && (m.intact || m.applied == nil && w.inv.history.Load(m.current) == nil)
	restarted := m.Available && m.pod.Annotations[podupdate.RestartsKey] != ""
	upToDate := m.template.inputs != "" && !m.outdated() && pvcsSettled
	if complete && !m.unconfirmed && !restarted && (upToDate && m.hasInputs() || !upToDate && m.inputs == "") {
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
	child.Annotate(pod, inputsAnnotation, pick(upToDate, m.inputsText(), ""))
	step, err := edit.Strategic(m.pod, pod)
	step.Disruptive = !m.intact // a cache may lack the revision to restore from
	w.add(step, ReasonMetadata, pick(complete, "records the state of the pod", "restores its labels and annotations"))
	return err
}
