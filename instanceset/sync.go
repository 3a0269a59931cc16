package instanceset

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/internal/pass"
)

// Sync reads a set's children, calls [Plan] and applies the result. Call it
// whenever the owner or a child changes, and after Result.RequeueAfter.
//
// It never writes the owner: publish Result.Status yourself, even beside an
// error. Waiting is not an error. Retry an error unless [reconcilekit.IsTerminal]
// says that the spec has to change first. Until it does, Sync is [StandBy].
//
// The same holds while a finalizer of yours keeps an owner that is being deleted, as for a last backup.
// Lost pods then come back, unless the garbage collector has begun on them or spec.replicas is 0.
func Sync(ctx context.Context, c reconcilekit.Client, set *InstanceSet, opts Options) (Result, error) {
	now := pass.Now(opts.Clock)
	s, err := newScope(set, opts)
	if err != nil {
		return failed(set, opts, now, err), err
	}
	o := s.newObserver(c)
	first, err := o.sync(ctx, c, now)
	if !o.surprised {
		return first.Result, err
	}
	o.cache, o.names.expected = nil, true
	second, err := o.sync(ctx, c, now)
	return second.after(first.made), err
}

// attempt is a Result, and those of its steps that were made.
type attempt struct {
	Result
	made []reconcilekit.Step
}

// after puts the steps of an earlier attempt first.
func (a attempt) after(earlier []reconcilekit.Step) Result {
	steps := slices.Concat(earlier, a.Steps)
	for i := range steps {
		needs := steps[i].Needs
		if steps[i].Needs = nil; i >= len(earlier) {
			for _, need := range needs {
				steps[i].Needs = append(steps[i].Needs, need+len(earlier))
			}
		}
	}
	a.Steps = steps
	return a.Result
}

func (o *observer) sync(ctx context.Context, c reconcilekit.Client, now time.Time) (attempt, error) {
	var d decision
	set, opts := o.set, o.opts
	run := pass.Pass{Client: c, Live: opts.Live, Status: opts.PodStatus, Evictor: opts.Evictor, Resizer: resizer{opts.Resizer, c},
		Recorder: opts.Recorder, Owner: o.owner.Object, Scheme: opts.Scheme, Now: now, Found: o.ranInto}
	plan, outcomes, err := run.Run(ctx, func(ctx context.Context, _ reconcilekit.Reader) (_ pass.Decision, err error) {
		d, err = o.observeAndPlan(ctx, now)
		return pass.Decision{Plan: d.Plan, Adopts: d.adopts, Advises: len(d.Due) > 0, Live: true}, err
	})
	if err != nil && len(plan.Steps) == 0 {
		result := attempt{Result: failed(set, opts, now, err)}
		if errors.As(err, new(unplannable)) || c != nil && reconcilekit.IsTerminal(err) {
			if o.sharedLabels() != nil {
				result.Status.Selector = o.selectPods(o.seen.Pods).labels.String()
			}
			var also error
			result.Plan, also = o.standBy(ctx, run)
			if also == nil {
				result.Status.JoiningReplicas = o.countJoining(&o.seen, now)
			}
			if len(result.Status.InstanceStatus) == 0 {
				result.Status.InstanceStatus = o.listRestored(&o.seen)
			}
			err = errors.Join(err, also)
		}
		return result, err
	}
	result := attempt{Result: d.Result}
	for i, outcome := range outcomes {
		if outcome.Object != nil {
			result.made = append(result.made, plan.Steps[i])
		}
	}
	if result.Plan = plan; outcomes == nil || err != nil && all(outcomes, func(o reconcilekit.Outcome) bool { return o == reconcilekit.Outcome{} }) {
		result.Held, result.Due = nil, nil // the owner was stale or unread, so the caller must not act on them either
	}
	if o.ownerIsGoing() && err == nil {
		var kept reconcilekit.Plan
		kept, err = o.standBy(ctx, run)
		result.Plan = reconcilekit.Plan{Steps: slices.Concat(plan.Steps, kept.Steps), Waits: slices.Concat(plan.Waits, kept.Waits), RequeueAfter: plan.RequeueAfter}
		result.RecheckAfter(kept.RequeueAfter)
		return result, err
	}
	// The plan was dropped for a stale owner. That a revision has worked holds under any spec, and its pods may be gone by the next pass.
	if err == nil && len(plan.Steps) < len(d.Steps) {
		proofs := o.proveRevisions(o.ownershipIn(&o.seen).children(&o.seen), now)
		_, err = run.Apply(ctx, &proofs)
		result.Steps = proofs.Steps
	}
	o.findOutlawed(ctx, plan.Steps, d.lastResorts, outcomes)
	copies, err := takeUnpatchable(ctx, plan.Steps, outcomes, err)
	refused, err := takeRefusals(ctx, d.refusable, outcomes, err)
	unmet, growErr := passOverClasses(ctx, run, &result.Plan, d.growths, outcomes)
	refused, err = append(refused, unmet...), errors.Join(err, growErr, makeCopies(ctx, run, &result.Plan, copies))
	for _, n := range refused {
		result.Waitf(n.reason, "%s", n.message)
		result.RecheckAfter(n.recheck)
	}
	err = errors.Join(err, confirmPods(ctx, c, o.live, plan.Steps, outcomes), o.fallBack(ctx, run, &result.Plan, d.flags, outcomes))
	if err != nil || refused != nil {
		m := setConditions.For(&result.Status.Conditions, result.Status.ObservedGeneration, now).Since(set.Status.Conditions)
		for _, c := range refusableConditions {
			if reason, message := refused.summary(c.about); reason != "" {
				m.MarkFalse(c.name, reason, message)
			}
		}
		markHeldByBudget(m, result.Status.Conditions, refused)
		if at := slices.IndexFunc(refused, func(n note) bool { return n.stalls }); at >= 0 && !meta.IsStatusConditionTrue(result.Status.Conditions, conditions.Stalled) {
			_, message := refused.summary(refused[at].about)
			m.MarkStalled(refused[at].reason, message)
		}
		if cause := failedCreation(plan.Steps, outcomes); cause != nil && d.stoodStill {
			m.MarkStalled(pick(child.IsRefusal(cause), ReasonRefused, ReasonProgressDeadlineExceeded), cause.Error())
		}
		if err != nil {
			m.Conclude(err)
		}
	}
	return result, errors.Join(err, d.notes.err())
}

// failedCreation returns the error of the first pod or PVC that could not be made. An instance
// without a pod has nothing else to show that it is failing.
func failedCreation(steps []reconcilekit.Step, outcomes []reconcilekit.Outcome) error {
	for i, outcome := range outcomes {
		switch steps[i].Object.(type) {
		case *corev1.Pod, *corev1.PersistentVolumeClaim:
			if steps[i].Verb == reconcilekit.Create && outcome.Err != nil && !apierrors.IsAlreadyExists(outcome.Err) {
				return outcome.Err
			}
		}
	}
	return nil
}

// takeRefusals turns the evictions and the edits of PVCs that the server refused from errors
// into waits. They are tried again, since a budget, a storage class or a quota can change.
func takeRefusals(ctx context.Context, refusable map[int]topic, outcomes []reconcilekit.Outcome, err error) (refused notes, _ error) {
	others := []error{ctx.Err()}
	for i, outcome := range outcomes {
		switch about, ok := refusable[i]; {
		case ok && about == aboutUpdates && apierrors.IsTooManyRequests(outcome.Err):
			refused.add(about, ReasonDisruptionBudget, "%s", describeBudget(outcome.Err)).recheck = recheckDue
		case ok && about != aboutUpdates && child.IsRefusal(outcome.Err):
			said := refused.add(about, pick(about == aboutSize, ReasonExpansionRefused, ReasonRefused), "%v", outcome.Err)
			said.recheck, said.stalls = recheckRefused, true
		default:
			others = append(others, outcome.Err)
		}
	}
	if refused == nil {
		return nil, err
	}
	return refused, errors.Join(others...)
}

// passOverClasses reports each attributes class that the server dropped without an error. A PVC
// whose class was dropped or refused gets its new size all the same, by a step added to the plan.
func passOverClasses(ctx context.Context, run pass.Pass, plan *reconcilekit.Plan, growths map[int]reconcilekit.Step, outcomes []reconcilekit.Outcome) (unmet notes, _ error) {
	var second reconcilekit.Plan
	refusable := map[int]topic{}
	for i, outcome := range outcomes {
		sent, ok := plan.Steps[i].Object.(*corev1.PersistentVolumeClaim)
		if !ok || plan.Steps[i].Reason != ReasonModify {
			continue
		}
		stored, _ := outcome.Object.(*corev1.PersistentVolumeClaim)
		dropped := stored != nil && stored.Spec.VolumeAttributesClassName == nil && sent.Spec.VolumeAttributesClassName != nil
		if dropped {
			unmet.add(aboutPVCs, ReasonRefused, "the server drops the volumeAttributesClassName of %s, which needs Kubernetes 1.34 or a feature gate", sent.Name).recheck = recheckRefused
		}
		if growth, waits := growths[i]; waits && (dropped || child.IsRefusal(outcome.Err)) {
			refusable[second.Add(growth)] = aboutSize
		} else if waits {
			plan.RecheckAfter(pass.Soon)
		}
	}
	made, err := run.Apply(ctx, &second)
	plan.Steps = append(plan.Steps, second.Steps...)
	refused, err := takeRefusals(ctx, refusable, made, err)
	return append(unmet, refused...), err
}

// confirmPods records on each pod that was written what the server made of it.
// From then on, any other image is someone's edit. Where other writers win every
// try, the next pass does it from what the pod then shows.
func confirmPods(ctx context.Context, c reconcilekit.Writer, live reconcilekit.Reader, steps []reconcilekit.Step, outcomes []reconcilekit.Outcome) error {
	var errs []error
	for i, outcome := range outcomes {
		answer, ok := outcome.Object.(*corev1.Pod)
		// A merge patch only adds a mark, and its answer may show what others have edited.
		if !ok || steps[i].Verb != reconcilekit.Create && (steps[i].Verb != reconcilekit.Patch || steps[i].PatchType == types.MergePatchType) || ctx.Err() != nil {
			continue
		}
		stamped := answer.DeepCopy()
		if confirm(stamped); maps.Equal(answer.Annotations, stamped.Annotations) {
			continue
		}
		record := child.Keys(appliedAnnotation + "," + stampAnnotation).Only(stamped.Annotations)
		err := child.RecordAnswer(ctx, c, live, answer, record, func(pod *corev1.Pod) bool {
			return pod.Annotations[appliedAnnotation] == answer.Annotations[appliedAnnotation]
		})
		if err != nil && !apierrors.IsConflict(err) {
			errs = append(errs, fmt.Errorf("recording the images of pod %s: %w", answer.Name, err))
		}
	}
	return errors.Join(errs...)
}
