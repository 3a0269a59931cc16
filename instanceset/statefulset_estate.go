package instanceset

import (
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/adopt"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/history"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/podupdate"
)

// estate is what a set has to hand to a StatefulSet, its heir.
type estate struct {
	*scope
	heir *appsv1.StatefulSet
	// pods and pvcs are yet to be released. released are the pods that the heir is to count.
	pods, released []*corev1.Pod
	pvcs           []*corev1.PersistentVolumeClaim
	// exposed are those of the revisions that the heir would adopt, or has.
	revisions, exposed []*appsv1.ControllerRevision
	history            *history.History
}

// takeEstate fails unless the heir can take all of it without harm.
func (s *scope) takeEstate(seen *Observed, heir *appsv1.StatefulSet) (*estate, error) {
	selector, errs := podSelector(&heir.Spec)
	if errs != nil {
		return nil, invalid(errs...)
	}
	e, judge := &estate{scope: s, heir: heir}, ownership{scope: s}
	e.takeRevisions(seen.Revisions, selector)
	ownPVCs := sets.New[string]()
	for i := range seen.Claims {
		pvc := &seen.Claims[i]
		if judge.ownsPVC(pvc) {
			ownPVCs.Insert(pvc.Name)
		}
		if judge.ownsPVC(pvc) && s.instanceOf(pvc) != "" || s.controls(pvc) {
			e.pvcs = append(e.pvcs, pvc)
		}
	}
	for _, shared := range claimsOf(&heir.Spec.Template.Spec) {
		ownPVCs.Delete(shared)
	}
	for i := range seen.Pods {
		pod := &seen.Pods[i]
		stem, _, _ := splitExactName(pod.Name)
		orphan, selected := metav1.GetControllerOfNoCopy(pod) == nil, stem == heir.Name && selector.Matches(labels.Set(pod.Labels))
		ours := s.controls(pod) || pod.Annotations[ownerAnnotation] == s.ownerText && (orphan || e.heirControls(pod))
		if ours {
			e.pods = append(e.pods, pod)
			e.history.Recall(pod.Labels[revisionLabelKey])
		} else if selected && e.inRange(pod.Name) {
			e.released = append(e.released, pod)
		}
		// The heir would also take an orphan that the set never adopted.
		if (ours || orphan && selected) && len(errs) < named {
			if fault := e.checkPod(pod, selector, ownPVCs); fault != nil {
				errs = append(errs, fault)
			}
		}
	}
	for _, name := range s.set.Spec.OfflineInstances {
		if e.inRange(name) && len(errs) < named {
			errs = append(errs, field.Invalid(specPath.Child("replicas"), ptr.Deref(heir.Spec.Replicas, 1), "would start "+name+", which is offline"))
		}
	}
	if len(errs) > 0 {
		return nil, invalid(errs...)
	}
	return e, e.checkAtRest()
}

// takeRevisions picks out the set's. The heir may have adopted some, and its own have the set's labels too.
func (e *estate) takeRevisions(seen []appsv1.ControllerRevision, selector labels.Selector) {
	var stored []history.Revision
	for i := range seen {
		r := &seen[i]
		name, ok := strings.CutPrefix(r.Name, e.set.Name+"-")
		hash, hidden := history.Named(name, e.owner.Object).Hash, r.Labels[handingBackKey] == e.set.Name
		if !ok || r.DeletionTimestamp != nil || !hidden && r.Labels[revisionLabelKey] != hash || metav1.GetControllerOfNoCopy(r) != nil && !e.controls(r) && !e.heirControls(r) {
			continue
		}
		stored, e.revisions = append(stored, history.Revision{Hash: hash, Object: r}), append(e.revisions, r)
		if !hidden && (!e.controls(r) || e.owner.Object.GetDeletionTimestamp() != nil) && selector.Matches(labels.Set(r.Labels)) {
			e.exposed = append(e.exposed, r)
		}
	}
	e.history = history.New(stored)
}

func (e *estate) hasOwnRevision() bool {
	name := e.heir.Status.UpdateRevision
	return name != "" && !slices.ContainsFunc(e.revisions, func(r *appsv1.ControllerRevision) bool { return r.Name == name })
}

func (e *estate) heirControls(obj metav1.Object) bool {
	return e.heir.UID != "" && metav1.IsControlledBy(obj, e.heir)
}

// inRange reports whether the heir wants a pod of this name.
func (e *estate) inRange(name string) bool {
	stem, ordinal, ok := splitExactName(name)
	start := ptr.Deref(e.heir.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start
	return ok && stem == e.heir.Name && ordinal >= start && ordinal-start < ptr.Deref(e.heir.Spec.Replicas, 1)
}

func (e *estate) checkPod(pod *corev1.Pod, selector labels.Selector, ownPVCs sets.Set[string]) *field.Error {
	spec, path := &e.heir.Spec, specPath.Child("volumeClaimTemplates")
	if !e.inRange(pod.Name) {
		return field.Invalid(specPath.Child("replicas"), ptr.Deref(spec.Replicas, 1), "leaves no place for the pod "+pod.Name)
	}
	if !selector.Matches(labels.Set(pod.Labels)) {
		return field.Invalid(specPath.Child("selector"), selector.String(), "does not match the pod "+pod.Name)
	}
	mounted := claimsOf(&pod.Spec)
	for i := range spec.VolumeClaimTemplates {
		name := spec.VolumeClaimTemplates[i].Name
		if mounted[name] != name+"-"+pod.Name {
			return field.Invalid(path.Index(i).Child("metadata", "name"), name, fmt.Sprintf("stands for the PVC %s-%s, which the pod does not have as that volume", name, pod.Name))
		}
		delete(mounted, name)
	}
	for _, v := range pod.Spec.Volumes {
		if ownPVCs.Has(mounted[v.Name]) {
			return field.Required(path, fmt.Sprintf("the pod %s would lose its PVC %s", pod.Name, mounted[v.Name]))
		}
	}
	return nil
}

// claimsOf returns the names of a pod's PVCs, by volume.
func claimsOf(pod *corev1.PodSpec) map[string]string {
	claims := map[string]string{}
	for _, v := range pod.Volumes {
		if v.PersistentVolumeClaim != nil {
			claims[v.Name] = v.PersistentVolumeClaim.ClaimName
		}
	}
	return claims
}

// checkAtRest refuses to abandon what only Sync can finish.
func (e *estate) checkAtRest() error {
	notYet := func(name, state string) error {
		return fmt.Errorf("%s %s, which a StatefulSet cannot finish: call Sync first: %w", name, state, reconcilekit.ErrNotYet)
	}
	marked := func(name string, meta metav1.ObjectMeta) error {
		switch {
		case !e.inRange(name):
		case metav1.HasAnnotation(meta, leftAnnotation):
			return notYet(name, "is leaving its service")
		case metav1.HasAnnotation(meta, RebuildAnnotationKey):
			return notYet(name, "is to be rebuilt")
		case metav1.HasLabel(meta, outsideKey), metav1.HasAnnotation(meta, outsideKey):
			return notYet(name, "has yet to join its service")
		}
		return nil
	}
	for _, pvc := range e.pvcs {
		if err := marked(e.instanceOf(pvc), pvc.ObjectMeta); err != nil {
			return err
		}
	}
	for _, pod := range e.pods {
		// A StatefulSet adopts no such pod. It fails to create another, and backs off from all its work.
		if pod.DeletionTimestamp != nil && e.heir.UID == "" {
			return fmt.Errorf("%s is terminating, and a StatefulSet cannot take over until it is gone: %w", pod.Name, reconcilekit.ErrNotYet)
		}
		if gate := podupdate.GateOf(pod); gate.Present && !gate.Open && pod.DeletionTimestamp == nil {
			return notYet(pod.Name, "waits for its readiness gate")
		}
		if podupdate.ResizingOf(pod).UnderWay() {
			return notYet(pod.Name, "is being resized")
		}
		if err := marked(pod.Name, pod.ObjectMeta); err != nil {
			return err
		}
	}
	for _, pod := range e.released {
		if e.heir.UID == "" && metav1.GetControllerOfNoCopy(pod) != nil {
			return fmt.Errorf("%s has another controller, and a StatefulSet cannot take over until it is gone: %w", pod.Name, reconcilekit.ErrNotYet)
		}
	}
	// An owner that was made anew has no revision to bring a pod back on, but for the spares.
	hasData := sets.New[string]()
	for _, pvc := range e.pvcs {
		if len(e.revisions) == 0 && !terminating(pvc) {
			hasData.Insert(e.instanceOf(pvc))
		}
	}
	if name := e.firstWithoutPod(hasData); name != "" && e.opts.Membership != nil {
		return notYet(name, "has no pod, and may have to join its service")
	}
	for _, pvc := range e.pvcs {
		name := e.instanceOf(pvc)
		if history.SpareOn(&pvc.ObjectMeta).Hash() != "" && e.heir.UID == "" && e.inRange(name) && !slices.ContainsFunc(e.pods, func(pod *corev1.Pod) bool { return pod.Name == name }) {
			return notYet(name, "is to come back on its old revision")
		}
	}
	return e.checkUpdate()
}

// firstWithoutPod finds, before the heir exists, an instance that it would start, and that is not excepted.
func (e *estate) firstWithoutPod(except sets.Set[string]) string {
	if e.heir.UID != "" {
		return ""
	}
	have := sets.New[string]()
	for _, pod := range slices.Concat(e.pods, e.released) {
		if pod.DeletionTimestamp == nil {
			have.Insert(pod.Name)
		}
	}
	for ordinal := ptr.Deref(e.heir.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start; ; ordinal++ {
		if name := fmt.Sprint(e.heir.Name, "-", ordinal); !e.inRange(name) {
			return ""
		} else if !have.Has(name) && !except.Has(name) {
			return name
		}
	}
}

// differences returns the paths in which a pod is not what the heir would make.
func (e *estate) differences(seen *corev1.Pod) []string {
	pod, want := ptr.To(*seen), ptr.To(e.heir.Spec.Template)
	want.Spec.Subdomain = e.heir.Spec.ServiceName
	pod.Spec.Volumes = filter(pod.Spec.Volumes, func(v corev1.Volume) bool {
		return !slices.ContainsFunc(e.heir.Spec.VolumeClaimTemplates, func(pvc corev1.PersistentVolumeClaim) bool { return pvc.Name == v.Name })
	})
	var source *corev1.PodTemplateSpec
	if b := e.history.Load(pod.Labels[revisionLabelKey]); b != nil {
		source = &b.Template
	}
	_, differs := adopt.AsRunning(want, pod, source, e.firstBootNames(&member{name: pod.Name}))
	return differs
}

// counted reports whether the heir's controller has seen every pod as it is now. Its
// cache may lag, and it would restart a pod for the label that it had.
func (e *estate) counted() bool {
	var all, updated int32
	for _, pod := range e.released {
		if pod.DeletionTimestamp != nil {
			continue
		}
		if all++; !e.heirControls(pod) {
			return false
		}
		if pod.Labels[revisionLabelKey] == e.heir.Status.UpdateRevision {
			updated++
		}
	}
	return e.heir.Status.Replicas >= all && e.heir.Status.UpdatedReplicas >= updated
}
