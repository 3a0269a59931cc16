package instanceset

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/podupdate"
	"github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/internal/edit"
)

// resizePod records the resize on the pod first, so that a revert in its middle cannot go unnoticed.
func (w *stepWriter) resizePod(in intent, needs []int) error {
	list := podupdate.ResizesBetween(&w.inv.history.Load(in.current).Template.Spec, &in.next.Template.Spec)
	pod := in.pod
	if !in.resize.UnderWay() {
		w.noteSuccessorInPlace(in)
		pod = list.Begun(pod, in.target, w.inv.now)
		at, err := w.annotate(in.pod, pod, needs, "records a resize")
		if err != nil {
			return err
		}
		needs = []int{at}
	}
	patch, err := list.Patch(pod)
	step := reconcilekit.Step{Verb: reconcilekit.Resize, Object: pod, PatchType: types.StrategicMergePatchType, Patch: patch, Needs: needs, Disruptive: true}
	w.add(step, in.reason, "moves in place from revision "+in.current+" to "+in.target)
	w.notes = append(w.notes, note{progress: true, recheck: recheckHeld})
	return err
}

func (w *stepWriter) abandonResize(m *member) error {
	_, err := w.annotate(m.pod, m.resize.Ended(m.pod, podupdate.Abandoned), nil, "gives up its resize, and will be recreated")
	return err
}

// resizer turns a resize that cannot be made into a note on the pod, so that the next pass recreates it.
type resizer struct {
	reconcilekit.PodResizer
	writer reconcilekit.Writer
}

func (r resizer) ResizePod(ctx context.Context, pod *corev1.Pod, patch []byte) error {
	sent := pod.DeepCopy()
	err := r.PodResizer.ResizePod(ctx, pod, patch)
	if !child.IsRefusal(err) && !apierrors.IsNotFound(err) && !apierrors.IsMethodNotSupported(err) && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	// Its version is from before the resize was recorded, so the UID is the precondition.
	ended := podupdate.ResizingOf(sent).Ended(sent, podupdate.Refused)
	sent.UID, sent.ResourceVersion, ended.ResourceVersion = "", "", ""
	step, err := edit.Merge(sent, ended)
	if err != nil {
		return err
	}
	*pod = *ended
	return r.writer.Patch(ctx, pod, step.PatchType, step.Patch)
}
