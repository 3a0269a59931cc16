package instanceset

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/internal/edit"
	"github.com/reconcilekit/reconcilekit/internal/limits"
	"github.com/reconcilekit/reconcilekit/internal/pass"
)

// ReasonHandBack is the reason of the steps and waits of [HandBack].
const ReasonHandBack = "HandBack"

// handingBackKey is an annotation, "true", of a StatefulSet that has yet to get its update
// strategy and retention policy. It is also a label, with the set's name, which a revision
// has in place of all others if the StatefulSet would adopt it.
const handingBackKey = "reconcilekit.io/handing-back"

// Handover is what one call of [HandBack] did.
type Handover struct {
	reconcilekit.Plan

	// Done says that the StatefulSet has every pod and all of its spec, and that the owner
	// controls no pod, PVC or revision of the set. Later edits do not reach it: a wait names them.
	Done bool
}

// HandBack gives a set's pods and PVCs to a StatefulSet of the same name: that of
// [ToStatefulSet], or one of your own. A pod that runs its template is not restarted. One
// that differs is left to its update strategy, and the step names the fields.
//
// Call it in place of [Sync], with the same options, and again after RequeueAfter until it
// is Done. It also works on a set that is paused, or whose owner was deleted with
// --cascade=orphan. It reads everything live, and survives a crash after any write:
//
//  1. It creates the StatefulSet, for now with OnDelete and with its PVCs retained. If the
//     set's revisions have no owner, it first hides them from that.
//  2. It takes the owner's reference and marks off the PVCs.
//  3. It releases each pod, with the StatefulSet's revision if that is what it runs.
//  4. Once the StatefulSet counts them all, it deletes the set's revisions, and gives the
//     StatefulSet its own strategy and policy.
//
// It hands nothing over if the StatefulSet would delete a pod, leave it out or give it other
// PVCs, which is an error with the path of the StatefulSet's field. While an instance is in
// the middle of something that only Sync can finish, such as joining its service, the error wraps [reconcilekit.ErrNotYet].
// So it does while a pod is terminating, or an update is under way or has stalled. A set that was
// rolled back, or that a canary limit holds, is refused. Meanwhile, an instance that loses its pod gets it back.
// It needs the rights of Sync, and to get, create and patch StatefulSets.
func HandBack(ctx context.Context, c reconcilekit.Client, set *InstanceSet, to *appsv1.StatefulSet, opts Options) (Handover, error) {
	s, err := newScope(set, opts)
	if err != nil {
		return Handover{}, err
	}
	if to, err = s.checkHeir(to); err != nil {
		return Handover{}, err
	}
	var result Handover
	refused := false // before anything was handed over
	run := pass.Pass{Client: c, Live: opts.Live, Status: opts.PodStatus, Recorder: opts.Recorder, Owner: s.owner.Object, Scheme: opts.Scheme, Now: pass.Now(opts.Clock)}
	plan, _, err := run.Run(ctx, func(ctx context.Context, _ reconcilekit.Reader) (pass.Decision, error) {
		seen, existing, err := s.observeHandover(ctx, pass.Live(c, opts.Live), to)
		if err == nil {
			result, err = s.planHandover(&seen, to, existing)
			refused = err != nil && existing == nil
		}
		return pass.Decision{Plan: result.Plan, Live: true}, err
	})
	if refused {
		kept, also := s.newObserver(c).standBy(ctx, run)
		plan, err = kept, errors.Join(err, also)
	}
	if result.Plan = plan; !result.Done && err == nil {
		result.RecheckAfter(pass.Soon)
	}
	return result, err
}

// checkHeir returns a copy of the StatefulSet that can be created, even if it was read from a cluster.
func (s *scope) checkHeir(given *appsv1.StatefulSet) (*appsv1.StatefulSet, error) {
	if given == nil {
		return nil, invalid(field.Required(specPath, "the StatefulSet is nil"))
	}
	to, meta := given.DeepCopy(), field.NewPath("metadata")
	_, errs := podSelector(&to.Spec)
	if to.Name != s.set.Name {
		errs = append(errs, field.Invalid(meta.Child("name"), to.Name, "must be the set's name, "+s.set.Name))
	}
	if cmp.Or(to.Namespace, s.set.Namespace) != s.set.Namespace {
		errs = append(errs, field.Invalid(meta.Child("namespace"), to.Namespace, "must be the set's namespace, "+s.set.Namespace))
	}
	// The server sees these two only in the last step.
	_, strategyErrs := strategyOf(&to.Spec)
	errs = append(errs, strategyErrs...)
	if p, path := to.Spec.PersistentVolumeClaimRetentionPolicy, specPath.Child("persistentVolumeClaimRetentionPolicy"); p != nil {
		fates := []appsv1.PersistentVolumeClaimRetentionPolicyType{appsv1.RetainPersistentVolumeClaimRetentionPolicyType, appsv1.DeletePersistentVolumeClaimRetentionPolicyType}
		errs = slices.Concat(errs, oneOf(path.Child("whenDeleted"), p.WhenDeleted, fates...), oneOf(path.Child("whenScaled"), p.WhenScaled, fates...))
	}
	if len(errs) > 0 {
		return nil, invalid(errs...)
	}
	to.ObjectMeta = metav1.ObjectMeta{Name: to.Name, Namespace: s.set.Namespace, Labels: to.Labels, Annotations: to.Annotations, OwnerReferences: to.OwnerReferences}
	to.Status = appsv1.StatefulSetStatus{}
	return to, nil
}

// observeHandover reads the StatefulSet if it exists, and the children of both.
func (s *scope) observeHandover(ctx context.Context, live reconcilekit.Reader, to *appsv1.StatefulSet) (seen Observed, existing *appsv1.StatefulSet, err error) {
	existing = &appsv1.StatefulSet{}
	if err = live.Get(ctx, child.KeyOf(to), existing); apierrors.IsNotFound(err) {
		existing = nil
	} else if err != nil {
		return seen, nil, fmt.Errorf("reading the StatefulSet %s: %w", to.Name, err)
	}
	// The pods that the StatefulSet selects are read in the way of those that spec.adopt does.
	o := observer{scope: ptr.To(*s)}
	o.set = ptr.To(*s.set)
	o.set.Spec.Adopt = cmp.Or(existing, to).Spec.Selector
	if err := o.read(ctx, live, reads{pods: true, allPVCs: true, revisions: true}); err != nil {
		return seen, nil, err
	}
	var hidden appsv1.ControllerRevisionList
	if err := live.List(ctx, s.set.Namespace, labels.SelectorFromValidatedSet(labels.Set{handingBackKey: s.set.Name}), &hidden); err != nil {
		return seen, nil, fmt.Errorf("reading the revisions of set %s: %w", s.set.Name, err)
	}
	o.seen.Revisions = upsert(o.seen.Revisions, hidden.Items, func(r *appsv1.ControllerRevision) string { return r.Name })
	return o.seen, existing, nil
}

// planHandover plans the first stage that has anything left to do.
func (s *scope) planHandover(seen *Observed, to, existing *appsv1.StatefulSet) (h Handover, err error) {
	if existing != nil && existing.DeletionTimestamp != nil {
		h.Waitf(ReasonHandBack, "the StatefulSet %s is being deleted", to.Name)
		return h, nil
	}
	e, err := s.takeEstate(seen, cmp.Or(existing, to))
	if err != nil {
		return Handover{}, err
	}
	add := func(seen, wanted reconcilekit.Object, message string) {
		step, stepErr := edit.Merge(seen, wanted)
		step.Reason, step.Message, step.Batch, err = ReasonHandBack, message, "hand back", cmp.Or(err, stepErr)
		h.Add(step)
	}
	switch {
	case len(e.exposed) > 0:
		// Read as a patch, ours changes nothing, so the controller takes it for the revision of any template.
		for _, r := range forOnePass(e.exposed) {
			hidden := r.DeepCopy()
			hidden.Labels = labels.Set{handingBackKey: s.set.Name}
			add(r, hidden, "hides it from the StatefulSet")
		}
	case existing == nil:
		h.Add(reconcilekit.Step{Verb: reconcilekit.Create, Object: harmless(to), Reason: ReasonHandBack, Message: "restarts and deletes nothing until it has all pods"})
	case len(e.pvcs) > 0:
		for _, pvc := range forOnePass(e.pvcs) {
			add(pvc, e.releasedPVC(pvc), "releases it to the StatefulSet")
		}
	case existing.Status.ObservedGeneration < existing.Generation || !e.hasOwnRevision():
		h.Waitf(ReasonHandBack, "the StatefulSet %s has yet to name its revision", to.Name)
	case len(e.pods) > 0:
		for _, pod := range forOnePass(e.pods) {
			found := arrival{differs: e.differences(pod)}
			add(pod, e.releasedPod(pod, len(found.differs) == 0), pick(len(found.differs) == 0, "releases a pod that is up to date", "releases a pod that "+found.describe()))
		}
	case !e.counted():
		h.Waitf(ReasonHandBack, "the StatefulSet %s has yet to take over and count all %d pods", to.Name, len(e.released))
	case len(e.revisions) > 0:
		for _, r := range forOnePass(e.revisions) {
			h.Add(reconcilekit.Step{Verb: reconcilekit.Delete, Object: r, Reason: ReasonHandBack, Message: "no pod is the set's any more", Batch: "hand back"})
		}
	case metav1.HasAnnotation(existing.ObjectMeta, handingBackKey):
		whole := existing.DeepCopy()
		whole.Spec.UpdateStrategy, whole.Spec.PersistentVolumeClaimRetentionPolicy = to.Spec.UpdateStrategy, to.Spec.PersistentVolumeClaimRetentionPolicy
		delete(whole.Annotations, handingBackKey)
		add(existing, whole, "gets its update strategy and retention policy")
	default:
		h.Done = true
		if what := unmet(to, existing, seen.Claims); what != "" {
			h.Waitf(ReasonHandBack, "%s", what)
		}
	}
	if err != nil {
		return Handover{}, err
	}
	return h, nil
}

func forOnePass[T any](list []T) []T { return list[:min(len(list), limits.CreatesPerPass)] }

// harmless returns the StatefulSet as it is while pods pass to it. It would restart
// an orphan that it finds before that has its revision.
func harmless(to *appsv1.StatefulSet) *appsv1.StatefulSet {
	first := to.DeepCopy()
	first.Spec.UpdateStrategy = appsv1.StatefulSetUpdateStrategy{Type: appsv1.OnDeleteStatefulSetStrategyType}
	first.Spec.PersistentVolumeClaimRetentionPolicy = nil
	child.Annotate(first, handingBackKey, "true")
	return first
}

func (e *estate) release(obj metav1.Object) {
	obj.SetOwnerReferences(child.WithoutOwner(obj.GetOwnerReferences(), e.owner.Ref.UID))
	obj.SetAnnotations(withoutStamps(obj.GetAnnotations()))
}

// releasedPVC returns a PVC as if the StatefulSet had made it.
func (e *estate) releasedPVC(seen *corev1.PersistentVolumeClaim) *corev1.PersistentVolumeClaim {
	pvc := seen.DeepCopy()
	e.release(pvc)
	pvc.Labels = labels.Merge(pvc.Labels, e.heir.Spec.Selector.MatchLabels)
	delete(pvc.Labels, e.keys.Instance)
	return pvc
}

// releasedPod keeps the set's labels, by which Services may select.
func (e *estate) releasedPod(seen *corev1.Pod, upToDate bool) *corev1.Pod {
	pod := seen.DeepCopy()
	if e.release(pod); upToDate {
		metav1.SetMetaDataLabel(&pod.ObjectMeta, revisionLabelKey, e.heir.Status.UpdateRevision)
	}
	return pod
}
