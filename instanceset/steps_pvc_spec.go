package instanceset

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/edit"
	"github.com/reconcilekit/reconcilekit/internal/pass"
)

// followTemplate brings a PVC's spec in line with t, which may be nil, as far as the
// server allows, and says what it cannot. It reports whether nothing is left to ask for.
//
// Each change is a patch of its own, and a pass makes one to a PVC. The size comes
// last, since that is what the server refuses, and it must hold nothing else back.
// If the server does not take the class, [passOverClasses] sends the size.
func (w *stepWriter) followTemplate(m *member, pvc *corev1.PersistentVolumeClaim, t *pvcTemplate, busy bool) (bool, error) {
	request := pvc.Spec.Resources.Requests[corev1.ResourceStorage]
	if t == nil {
		w.noteGrowth(m, pvc, request)
		return true, nil
	}
	said := len(w.notes)
	for _, field := range fixedFields(pvc, t) {
		w.notes.add(aboutPVCs, ReasonClaimImmutable, "the %s of %s cannot change, so the template's applies only to new PVCs", field, pvc.Name)
	}
	changes := slices.Concat(w.classChange(pvc, t), w.sizeChange(pvc, t, request))
	first := -1
	for _, c := range changes {
		if pvc.Status.Phase != corev1.ClaimBound {
			w.notes.add(c.about, c.reason, "%s %s once it is bound", pvc.Name, c.message)
			continue
		}
		pending := note{about: c.about, reason: c.reason, message: pvc.Name + " " + c.message, progress: true, unmet: c.about == aboutSize}
		if first < 0 && (busy || !w.room.take(pvcWrites)) {
			pending.recheck = pass.Soon
			w.notes = append(w.notes, pending)
			continue
		}
		step, err := edit.Merge(pvc, c.edited)
		if err != nil {
			return false, err
		}
		step.Batch = c.reason + "/" + pvc.Labels[w.keys.Template] + "/" + t.Name
		if first >= 0 {
			step.Reason, step.Message = c.reason, c.message
			w.growths = overlay(w.growths, map[int]reconcilekit.Step{first: step})
			continue
		}
		first = w.add(step, c.reason, c.message)
		w.refusable = overlay(w.refusable, map[int]topic{first: c.about})
		w.notes = append(w.notes, pending)
	}
	settled := len(changes) == 0 && len(w.notes) == said
	if !slices.ContainsFunc(changes, func(c specChange) bool { return c.about == aboutSize }) {
		w.noteGrowth(m, pvc, request)
	}
	return settled, nil
}

type specChange struct {
	edited          *corev1.PersistentVolumeClaim
	about           topic
	reason, message string
}

// sizeChange lowers a request only to take back an expansion that has not happened.
// The server allows that down to just above the PVC's capacity.
func (w *stepWriter) sizeChange(pvc *corev1.PersistentVolumeClaim, t *pvcTemplate, request resource.Quantity) []specChange {
	want, given := t.spec.Resources.Requests[corev1.ResourceStorage]
	capacity, known := pvc.Status.Capacity[corev1.ResourceStorage]
	switch order := want.Cmp(request); {
	case order == 0 || !given:
		return nil
	case order < 0 && expansionFailed(pvc) && want.Cmp(capacity) <= 0:
		w.notes.add(aboutPVCs, ReasonClaimImmutable, "%s cannot go back to %s: ask for more than its %s to end the failed expansion", pvc.Name, quantityText(want), quantityText(capacity))
		return nil
	case order < 0 && (!known || want.Cmp(capacity) <= 0):
		w.notes.add(aboutPVCs, ReasonClaimImmutable, "%s cannot shrink from %s, so the template's %s applies only to new PVCs", pvc.Name, quantityText(request), quantityText(want))
		return nil
	}
	edited := pvc.DeepCopy()
	edited.Spec.Resources.Requests = overlay(edited.Spec.Resources.Requests, corev1.ResourceList{corev1.ResourceStorage: want.DeepCopy()})
	return []specChange{{edited, aboutSize, ReasonExpand, "grows to " + quantityText(want)}}
}

func expansionFailed(pvc *corev1.PersistentVolumeClaim) bool {
	state := pvc.Status.AllocatedResourceStatuses[corev1.ResourceStorage]
	return state == corev1.PersistentVolumeClaimControllerResizeInfeasible || state == corev1.PersistentVolumeClaimNodeResizeInfeasible ||
		slices.ContainsFunc(pvc.Status.Conditions, func(c corev1.PersistentVolumeClaimCondition) bool {
			return c.Status == corev1.ConditionTrue && (c.Type == corev1.PersistentVolumeClaimControllerResizeError || c.Type == corev1.PersistentVolumeClaimNodeResizeError)
		})
}

// noteGrowth holds Ready back only for a PVC that a wanted pod mounts. A file system grows under no other.
func (w *stepWriter) noteGrowth(m *member, pvc *corev1.PersistentVolumeClaim, asked resource.Quantity) {
	inUse := func() bool { return m.wanted() && m.live() && m.mounts(pvc.Name) }
	switch capacity, known := pvc.Status.Capacity[corev1.ResourceStorage]; {
	case !known || capacity.Cmp(asked) >= 0:
	case expansionFailed(pvc):
		said := w.notes.add(aboutSize, ReasonExpansionRefused, "the storage of %s cannot grow to %s", pvc.Name, quantityText(asked))
		said.stalls, said.progress = inUse(), !inUse()
	default:
		said := w.notes.add(aboutSize, ReasonExpand, "%s is growing to %s", pvc.Name, quantityText(asked))
		said.unmet, said.progress = inUse(), !inUse()
	}
}

func (w *stepWriter) classChange(pvc *corev1.PersistentVolumeClaim, t *pvcTemplate) []specChange {
	want := ptr.Deref(t.spec.VolumeAttributesClassName, "")
	switch modifying := pvc.Status.ModifyVolumeStatus; {
	case want == ptr.Deref(pvc.Spec.VolumeAttributesClassName, ""):
		if modifying != nil && modifying.Status == corev1.PersistentVolumeClaimModifyVolumeInfeasible {
			w.notes.add(aboutPVCs, ReasonRefused, "the storage of %s refuses its volumeAttributesClassName", pvc.Name).stalls = true
		}
		return nil
	case want == "" && pvc.Status.CurrentVolumeAttributesClassName != nil:
		w.notes.add(aboutPVCs, ReasonClaimImmutable, "the volumeAttributesClassName of %s can be changed, but not removed", pvc.Name)
		return nil
	}
	edited := pvc.DeepCopy()
	edited.Spec.VolumeAttributesClassName = t.spec.DeepCopy().VolumeAttributesClassName
	return []specChange{{edited, aboutPVCs, ReasonModify, "takes the template's volumeAttributesClassName"}}
}

// fixedFields names what the template asks for, the PVC lacks, and no patch can change.
func fixedFields(pvc *corev1.PersistentVolumeClaim, t *pvcTemplate) (fields []string) {
	have, want := &pvc.Spec, t.spec
	if class, given := storageClassOf(t.annotations, want); given {
		if actual, _ := storageClassOf(pvc.Annotations, have); actual != class {
			fields = append(fields, "storage class")
		}
	}
	if slices.ContainsFunc(want.AccessModes, func(mode corev1.PersistentVolumeAccessMode) bool { return !slices.Contains(have.AccessModes, mode) }) {
		fields = append(fields, "accessModes")
	}
	if ptr.Deref(want.VolumeMode, corev1.PersistentVolumeFilesystem) != ptr.Deref(have.VolumeMode, corev1.PersistentVolumeFilesystem) {
		fields = append(fields, "volumeMode")
	}
	if want.Selector != nil && !equality.Semantic.DeepEqual(want.Selector, have.Selector) {
		fields = append(fields, "selector")
	}
	return fields
}

func storageClassOf(annotations map[string]string, spec *corev1.PersistentVolumeClaimSpec) (string, bool) {
	if class, given := annotations[corev1.BetaStorageClassAnnotation]; given {
		return class, true
	}
	return ptr.Deref(spec.StorageClassName, ""), spec.StorageClassName != nil
}

// quantityText takes a copy, since Quantity.String writes to its receiver.
func quantityText(q resource.Quantity) string { return q.String() }
