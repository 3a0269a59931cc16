package instanceset

import (
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/history"
)

// children are the objects that are the set's. This file alone decides that.
type children struct {
	pods      []*corev1.Pod
	foreign   []*corev1.Pod // the namespace's other pods
	pvcs      []ownPVC
	revisions []history.Revision
}

type ownPVC struct {
	*corev1.PersistentVolumeClaim
	instance string
}

func (s *scope) ownChildren(seen *Observed) children {
	own := children{pods: make([]*corev1.Pod, 0, len(seen.Pods)), pvcs: make([]ownPVC, 0, len(seen.Claims))}
	for i := range seen.Pods {
		switch pod := &seen.Pods[i]; {
		case pod.Namespace != s.set.Namespace:
		case s.controls(pod):
			own.pods = append(own.pods, pod)
		default:
			own.foreign = append(own.foreign, pod)
		}
	}
	for i := range seen.Claims {
		if pvc := &seen.Claims[i]; pvc.Labels[s.keys.Instance] != "" && s.ownsPVC(pvc) {
			own.pvcs = append(own.pvcs, ownPVC{pvc, pvc.Labels[s.keys.Instance]})
		}
	}
	for i := range seen.Revisions {
		object := &seen.Revisions[i]
		if hash, ok := strings.CutPrefix(object.Name, s.set.Name+"-"); ok && object.Namespace == s.set.Namespace {
			r := history.Revision{Hash: hash, Number: object.Revision, Taken: !s.ownsRevision(object, hash)}
			if !r.Taken {
				r.Object = object
			}
			own.revisions = append(own.revisions, r)
		}
	}
	return own
}

// controls reports whether an object is this set's child. The label tells the sets
// of one owner apart; a child that has lost it is still ours to mend.
func (s *scope) controls(obj metav1.Object) bool {
	name, labelled := obj.GetLabels()[s.keys.Set]
	return s.owner.Controls(obj) && (!labelled || name == s.set.Name)
}

// inherits reports whether an object is labelled for this set and has no
// controller, as a retained PVC is.
func (s *scope) inherits(obj metav1.Object) bool {
	return metav1.GetControllerOfNoCopy(obj) == nil && obj.GetLabels()[s.keys.Set] == s.set.Name
}

func (s *scope) ownsPVC(pvc *corev1.PersistentVolumeClaim) bool {
	return pvc.Namespace == s.set.Namespace && (s.inherits(pvc) || s.controls(pvc))
}

// handedOver reports whether a PVC that has an instance's name was given to the
// set, as one restored from a snapshot is. The set's label is enough for that.
func (s *scope) handedOver(pvc *corev1.PersistentVolumeClaim) bool {
	return pvc != nil && s.ownsPVC(pvc) && pvc.Labels[s.keys.Instance] == ""
}

func (s *scope) ownsRevision(r *appsv1.ControllerRevision, hash string) bool {
	orphan := s.inherits(r) && r.Labels[revisionLabelKey] == hash && r.Labels[s.keys.ManagedBy] == managedByValue
	return r.DeletionTimestamp == nil && (orphan || s.controls(r))
}

// describeForeign says whose an object is, given that it is not this set's.
func (s *scope) describeForeign(obj metav1.Object) string {
	if name, ok := obj.GetLabels()[s.keys.Set]; ok && name != s.set.Name {
		return "belongs to the set " + name
	}
	if controller := metav1.GetControllerOfNoCopy(obj); controller != nil && !s.owner.Is(controller) {
		return "is controlled by " + controller.Kind + " " + controller.Name + " with uid " + string(controller.UID)
	}
	return "exists and was not made for this instance"
}
