package instanceset

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/podupdate"
)

// requests are what the annotations on an instance's pod and PVCs ask for.
type requests struct {
	restart, rebuild bool
	// toldToLeave says that a Leave has been due for it, and may have been done.
	toldToLeave bool
	// leftUnjoined says that it was no full member at the time.
	leftUnjoined bool
	// leaveInterrupted says that the set was stopped before the Leave was seen to be done.
	leaveInterrupted bool
	// markedOutside says that its pod or a PVC has [outsideKey].
	markedOutside bool
	resize        podupdate.Resizing
}

// The values of [leftAnnotation] beside "true".
const (
	unjoinedMark    = "unjoined"
	interruptedMark = "interrupted"
)

func (m *member) readRequests() {
	note := func(annotations map[string]string) {
		_, rebuild := annotations[RebuildAnnotationKey]
		m.rebuild, m.toldToLeave = m.rebuild || rebuild, m.toldToLeave || annotations[leftAnnotation] != ""
		m.leftUnjoined = m.leftUnjoined || annotations[leftAnnotation] == unjoinedMark
		m.leaveInterrupted = m.leaveInterrupted || annotations[leftAnnotation] == interruptedMark
	}
	if m.live() {
		_, m.restart = m.pod.Annotations[RestartAnnotationKey]
		m.resize = podupdate.ResizingOf(m.pod)
		m.markedOutside = m.pod.Labels[outsideKey] != ""
		note(m.pod.Annotations)
	}
	for _, pvc := range m.pvcs {
		m.markedOutside = m.markedOutside || pvc.Annotations[outsideKey] != "" && !terminating(pvc)
		note(pvc.Annotations)
	}
}

// takenToHaveLeft is what to go by for an instance that has gone, while the service is silent.
func (m *member) takenToHaveLeft() bool { return m.toldToLeave && !m.leaveInterrupted }

// needsNewPod reports whether a pod must go, whatever its revision.
func (m *member) needsNewPod() bool { return m.restart || m.resize.End == podupdate.Abandoned }

// lacks reports whether any of the instance's PVCs, or its pod, is without a mark.
func (m *member) lacks(key string) bool {
	return m.live() && !metav1.HasAnnotation(m.pod.ObjectMeta, key) && m.pod.Labels[key] != m.outsideLabel() ||
		slices.ContainsFunc(slices.Concat(m.pvcs, m.offered), func(pvc *corev1.PersistentVolumeClaim) bool {
			return pvc.DeletionTimestamp == nil && !metav1.HasAnnotation(pvc.ObjectMeta, key)
		})
}
