package instanceset

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/child"
)

// succession is a pod that a plan takes down or changes, and the pod that is to follow it.
type succession struct {
	revision  string
	pod, next *corev1.Pod
	// own is set if pod is changed in place, and would be lost for good only later. It is a new
	// pod as that is now: if the server refuses it too, the change makes nothing worse.
	own *corev1.Pod
	// pvcs are what a rebuild needs in the place of the instance's own.
	pvcs []*corev1.PersistentVolumeClaim
}

// trySuccessors asks about the first successor of each revision, and reports whether
// an answer calls for a new plan.
func (o *observer) trySuccessors(ctx context.Context, list []succession) (again bool) {
	for _, s := range list {
		if err := o.tryPVCs(ctx, s.pvcs); err != nil {
			o.answers.refused[s.revision], again = err, true
		}
		if !o.answers.canDryRun || !o.firstTime(successor, s.revision+pick(s.own != nil, " in place", "")) {
			continue
		}
		// Admission comes before the server finds that the name is taken.
		switch err := o.dryRun(ctx, s.next); {
		case err == nil || apierrors.IsAlreadyExists(err):
		case fitsOnceFreed(err, s.pod):
			if err = o.cameBack(s.revision, err); err == nil {
				err = o.checkOtherQuotas(ctx, s)
			}
			if err != nil {
				o.answers.refused[s.revision], again = err, true
			}
		case errors.Is(err, errors.ErrUnsupported):
			o.answers.canDryRun, again = false, true
		case s.own != nil && !o.couldReplace(ctx, s.pod, s.own):
		default:
			o.answers.refused[s.revision], again = err, true
		}
	}
	return again
}

func (o *observer) tryPVCs(ctx context.Context, pvcs []*corev1.PersistentVolumeClaim) error {
	for _, pvc := range pvcs {
		if !o.answers.canDryRun || !o.firstTime(successor, "PVC "+pvc.Name) {
			continue
		}
		if err := o.dryRun(ctx, pvc); err != nil && !apierrors.IsAlreadyExists(err) && !fitsInItsPlace(err) && !errors.Is(err, errors.ErrUnsupported) {
			return err
		}
	}
	return nil
}

func (o *observer) couldReplace(ctx context.Context, pod, next *corev1.Pod) bool {
	err := o.dryRun(ctx, next)
	return err == nil || apierrors.IsAlreadyExists(err) || fitsOnceFreed(err, pod)
}

// cameBack reports, as an error, a pod that stands in for one that the server refused.
// A full quota hides any other that refuses too, so its figures are not believed twice.
func (o *observer) cameBack(revision string, refusal error) error {
	for i := range o.seen.Pods {
		if pod := &o.seen.Pods[i]; pod.Annotations[refusedAnnotation] == revision && pod.Labels[revisionLabelKey] != revision && pod.DeletionTimestamp == nil {
			return fmt.Errorf("%s came back on its old revision. To try again now, delete that pod: %w", pod.Name, refusal)
		}
	}
	return nil
}

// needsFallback reports whether old should be made in place of next, which the server
// refused with err. A quota counts a pod for a moment after it has gone. Had it caught
// up only in time for old, the instance would be restarted for nothing.
func (o *observer) needsFallback(ctx context.Context, err error, next, old reconcilekit.Object) bool {
	if !child.IsRefusal(err) || !o.answers.canDryRun || !quotaMessage.MatchString(err.Error()) {
		return child.IsRefusal(err)
	}
	return !child.IsRefusal(o.dryRun(ctx, old)) && o.dryRun(ctx, next) != nil
}

// quotaLag is longer than a quota goes on counting a pod that has gone.
const quotaLag = time.Minute

// findOutlawed notes the old revisions that the server no longer takes, as after a limit was
// lowered or an image was banned. The pass is then worth a second try, on the spec's template.
func (o *observer) findOutlawed(ctx context.Context, steps []reconcilekit.Step, lastResorts map[int]*corev1.Pod, outcomes []reconcilekit.Outcome) {
	ready := meta.FindStatusCondition(o.set.Status.Conditions, ConditionInstancesReady)
	lasting := ready != nil && ready.Status == metav1.ConditionFalse && o.seen.Now.Sub(ready.LastTransitionTime.Time) >= quotaLag
	for i, outcome := range outcomes {
		if lastResorts[i] == nil || !o.answers.canDryRun || !child.IsRefusal(outcome.Err) || !lasting && quotaMessage.MatchString(outcome.Err.Error()) {
			continue
		}
		old := steps[i].Object.GetLabels()[revisionLabelKey]
		if o.firstTime(outlaw, old) && o.dryRun(ctx, lastResorts[i]) == nil && child.IsRefusal(o.dryRun(ctx, steps[i].Object)) {
			o.answers.outlawed.Insert(old)
			o.surprised = true
		}
	}
}

func (o *observer) dryRun(ctx context.Context, obj reconcilekit.Object) error {
	return o.dryRunner.DryRunCreate(ctx, obj.DeepCopyObject().(reconcilekit.Object))
}
