package instanceset

import (
	"cmp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/history"
	"github.com/reconcilekit/reconcilekit/internal/child"
)

// children are the objects that are the set's. This file alone decides that, and
// the steps give the owner's reference to any pod or revision here that lacks it.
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

// ownership judges objects.
type ownership struct {
	*scope
	// gone holds the recorded owners that Sync has found not to exist.
	gone       sets.Set[string]
	pvcsByName func() map[string]*corev1.PersistentVolumeClaim
	// adopt is spec.adopt, or nil if nothing is to be adopted now.
	adopt labels.Selector
}

func (o ownership) children(seen *Observed) children {
	own := children{pods: make([]*corev1.Pod, 0, len(seen.Pods)), pvcs: make([]ownPVC, 0, len(seen.Claims))}
	for i := range seen.Pods {
		switch pod := &seen.Pods[i]; {
		case pod.Namespace != o.set.Namespace:
		case o.controls(pod) || o.adoptsPod(pod):
			own.pods = append(own.pods, pod)
		default:
			own.foreign = append(own.foreign, pod)
		}
	}
	for i := range seen.Claims {
		if pvc := &seen.Claims[i]; o.instanceOf(pvc) != "" && o.ownsPVC(pvc) {
			own.pvcs = append(own.pvcs, ownPVC{pvc, pvc.Labels[o.keys.Instance]})
		}
	}
	for i := range seen.Revisions {
		object := &seen.Revisions[i]
		if name, ok := strings.CutPrefix(object.Name, o.set.Name+"-"); ok && object.Namespace == o.set.Namespace {
			r := history.Named(name, o.owner.Object)
			if r.Number, r.Taken = object.Revision, !o.ownsRevision(object, r.Hash); !r.Taken {
				r.Object = object
			}
			if !r.Taken || !r.Renamed {
				own.revisions = append(own.revisions, r)
			}
		}
	}
	own.revisions = history.OneOfEach(own.revisions)
	return own
}

// controls reports whether an object is this set's child. The label tells the sets
// of one owner apart; a child that has lost it is still ours to mend.
func (s *scope) controls(obj metav1.Object) bool {
	name, labelled := obj.GetLabels()[s.keys.Set]
	return s.owner.Controls(obj) && (!labelled || name == s.set.Name)
}

// inherits reports whether an object is labelled for this set, has no controller
// that exists, and records no other owner. A retained PVC is such an object.
func (o ownership) inherits(obj metav1.Object) bool {
	return obj.GetLabels()[o.keys.Set] == o.set.Name && (metav1.GetControllerOfNoCopy(obj) == nil || o.restored(obj)) && !o.recordsAnother(obj)
}

// restored reports whether an object's controller is the owner as it was before a
// restore from backup gave it a new UID. The children of an owner that was deleted
// and made anew are older than it, and are left to the garbage collector.
func (s *scope) restored(obj metav1.Object) bool {
	controller, since := metav1.GetControllerOfNoCopy(obj), s.owner.Object.GetCreationTimestamp()
	return controller != nil && controller.UID != s.owner.Ref.UID && !since.IsZero() && !obj.GetCreationTimestamp().Time.Before(since.Time) &&
		child.OwnerText(*controller) == s.ownerText
}

func (o ownership) recordsAnother(obj metav1.Object) bool {
	recorded := obj.GetAnnotations()[ownerAnnotation]
	return recorded != "" && recorded != o.ownerText && !o.gone.Has(recorded)
}

// adoptsPod takes a pod that we or KubeBlocks made for this set, and that lost its owner
// reference to --cascade=orphan or to a restore from backup.
func (o ownership) adoptsPod(pod *corev1.Pod) bool {
	anothersPVC := func(v corev1.Volume) bool {
		if v.PersistentVolumeClaim == nil {
			return false
		}
		pvc := o.pvcsByName()[v.PersistentVolumeClaim.ClaimName]
		return pvc != nil && pvc.Labels[o.keys.Instance] == pod.Name && o.recordsAnother(pvc)
	}
	return o.inherits(pod) && pod.Labels[o.keys.ManagedBy] == managedByValue && pod.Labels[o.keys.Instance] == pod.Name &&
		!slices.ContainsFunc(pod.Spec.Volumes, anothersPVC)
}

// offered reports whether spec.adopt gives the set an object, if it has a name that the set wants.
func (o ownership) offered(obj metav1.Object) bool {
	name, labelled := obj.GetLabels()[o.keys.Set]
	return o.adopt != nil && o.adopt.Matches(labels.Set(obj.GetLabels())) && heldBy(obj) == nil &&
		(!labelled || name == o.set.Name) && !o.recordsAnother(obj)
}

// heldBy returns an object's controller. An older StatefulSet controller has the
// garbage collector delete a PVC through a reference that does not say so.
func heldBy(obj metav1.Object) *metav1.OwnerReference {
	refs := obj.GetOwnerReferences()
	if at := slices.IndexFunc(refs, func(r metav1.OwnerReference) bool { return r.Kind == "StatefulSet" || r.Kind == "Pod" }); at >= 0 {
		return cmp.Or(metav1.GetControllerOfNoCopy(obj), &refs[at])
	}
	return metav1.GetControllerOfNoCopy(obj)
}

// instanceOf returns the instance that a PVC's labels name, if its own name agrees.
// A copy that was made from its manifest has the labels alone.
func (s *scope) instanceOf(pvc *corev1.PersistentVolumeClaim) string {
	instance := pvc.Labels[s.keys.Instance]
	if s.volumeOf(pvc).Names(pvc.Name, s.set.Name, instance) {
		return instance
	}
	return ""
}

func (s *scope) volumeOf(pvc *corev1.PersistentVolumeClaim) history.Volume {
	return history.Volume{Name: pvc.Labels[s.keys.Claim], Prefix: pvc.Annotations[pvcPrefixAnnotation]}
}

func (o ownership) ownsPVC(pvc *corev1.PersistentVolumeClaim) bool {
	return pvc.Namespace == o.set.Namespace && (o.controls(pvc) || o.inherits(pvc))
}

// handedOver reports whether a PVC that has the name an instance wants was given to
// the set, as one restored from a snapshot is. The set's label is enough for that, and so is spec.adopt.
func (o ownership) handedOver(pvc *corev1.PersistentVolumeClaim) bool {
	return pvc != nil && (o.ownsPVC(pvc) && o.instanceOf(pvc) == "" || !o.ownsPVC(pvc) && o.offered(pvc))
}

func (o ownership) ownsRevision(r *appsv1.ControllerRevision, hash string) bool {
	return r.DeletionTimestamp == nil && (o.controls(r) || o.inherits(r) && r.Labels[revisionLabelKey] == hash && r.Labels[o.keys.ManagedBy] == managedByValue)
}

// orphans returns the hashes of the set's revisions that lack the owner's reference.
func (o ownership) orphans(revisions []history.Revision) (hashes []string) {
	for i := range revisions {
		if r := &revisions[i]; r.Object != nil && !o.controls(r.Object) {
			hashes = append(hashes, r.Hash)
		}
	}
	return hashes
}

// describeForeign says whose an object is, given that it is not this set's.
func (o ownership) describeForeign(obj metav1.Object) string {
	if name, ok := obj.GetLabels()[o.keys.Set]; ok && name != o.set.Name {
		return "belongs to the set " + name
	}
	if controller := heldBy(obj); controller != nil && !o.owner.Is(controller) {
		return "is controlled by " + controller.Kind + " " + controller.Name + " with uid " + string(controller.UID)
	}
	if o.recordsAnother(obj) {
		return "belongs to " + obj.GetAnnotations()[ownerAnnotation] + "; to hand it over, remove its annotation " + ownerAnnotation
	}
	if o.adopt != nil {
		return "does not match spec.adopt"
	}
	return "exists and was not made for this instance; to hand over a PVC, give it the label " + o.keys.Set + "=" + o.set.Name
}

// recordOwner notes on a pod or PVC whose it is, for when it has no owner reference.
func (s *scope) recordOwner(obj metav1.Object) {
	child.Annotate(obj, ownerAnnotation, s.ownerText)
	child.Annotate(obj, ownerVersionAnnotation, s.owner.Ref.APIVersion)
}
