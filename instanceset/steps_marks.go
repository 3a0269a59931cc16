package instanceset

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/gate"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/podupdate"
	"github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/internal/edit"
)

// annotate writes an edit of annotations that a later decision depends on.
func (w *stepWriter) annotate(seen, wanted reconcilekit.Object, needs []int, message string) (int, error) {
	step, err := edit.Merge(seen, wanted)
	step.Needs, step.Disruptive, step.Bookkeeping = needs, true, true
	return w.add(step, ReasonMetadata, message), err
}

// markInstance sets marks on an instance's PVCs and pod, or removes those with no value.
func (w *stepWriter) markInstance(in intent) error {
	if in.beginsRebuild {
		w.noteSuccessor(intent{member: in.member, cause: gate.Rebuild}) // before the member leaves its service
	}
	var objects []reconcilekit.Object
	for _, pvc := range slices.Concat(in.pvcs, in.offered) {
		if !terminating(pvc) {
			objects = append(objects, pvc)
		}
	}
	if in.live() {
		objects = append(objects, in.pod)
	}
	for _, seen := range objects {
		marked := seen.DeepCopyObject().(reconcilekit.Object) // a copy has its original's type
		for key, value := range in.marks {
			switch pod, isPod := marked.(*corev1.Pod); {
			case isPod && key == RebuildAnnotationKey:
				// A request stays where it was made, so that there is little to withdraw.
			case isPod && key == outsideKey && value == "":
				delete(pod.Labels, key)
			case isPod && key == outsideKey:
				metav1.SetMetaDataLabel(&pod.ObjectMeta, key, in.outsideLabel())
			default:
				child.Annotate(marked, key, value)
			}
		}
		if maps.Equal(seen.GetAnnotations(), marked.GetAnnotations()) && maps.Equal(seen.GetLabels(), marked.GetLabels()) {
			continue
		}
		if _, err := w.annotate(seen, marked, nil, "records what is due for "+in.name); err != nil {
			return err
		}
	}
	return nil
}

// adoptPod gives a pod that another controller made our owner, labels and stamps, in one write.
func (w *stepWriter) adoptPod(m *member, needs []int) error {
	pod, runs := m.pod.DeepCopy(), m.arrival.runs
	images, ours := podupdate.Images(&pod.Spec), podupdate.Images(&runs.Template.Spec)
	maps.DeleteFunc(images, func(name, _ string) bool { _, listed := ours[name]; return !listed })
	child.Adopt(pod, w.owner.Ref)
	w.restamp(pod, m, runs, &applied{Images: images})
	step, err := edit.Strategic(m.pod, pod)
	w.adopts, step.Batch, step.Needs, step.Disruptive = true, "adopt pods", needs, true
	w.add(step, ReasonAdopt, pick(len(m.arrival.differs) == 0, "takes over a pod that is up to date", "takes over a pod that "+m.arrival.describe()))
	return err
}

func (a *arrival) describe() string {
	const most = 10
	text := "is to be updated, since it differs in " + strings.Join(a.differs[:min(len(a.differs), most)], ", ")
	if more := len(a.differs) - most; more > 0 {
		text += fmt.Sprintf(" and %d more", more)
	}
	return text
}
