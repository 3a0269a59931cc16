package instanceset

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/internal/pass"
)

// Sync reads a set's children, calls [Plan] and applies the result. Call it
// whenever the owner or a child changes, and after Result.RequeueAfter.
//
// It never writes the owner: publish Result.Status yourself, even beside an
// error. Waiting is not an error. Retry an error unless [reconcilekit.IsTerminal]
// says that the spec has to change first.
func Sync(ctx context.Context, c reconcilekit.Client, set *InstanceSet, opts Options) (Result, error) {
	now := pass.Now(opts.Clock)
	s, err := newScope(set, opts)
	if err != nil {
		return failed(set, opts, now, err), err
	}
	var d decision
	run := pass.Pass{Client: c, Live: opts.Live, Recorder: opts.Recorder, Owner: s.owner.Object, Scheme: opts.Scheme}
	plan, outcomes, err := run.Run(ctx, func(ctx context.Context, r reconcilekit.Reader) (_ pass.Decision, err error) {
		d, err = s.observeAndPlan(ctx, r, now)
		return pass.Decision{Plan: d.Plan, Adopts: d.adopts}, err
	})
	if err != nil && len(plan.Steps) == 0 {
		return failed(set, opts, now, err), err
	}
	result := d.Result
	result.Plan = plan
	refused, err := takeRefusals(ctx, d.expansions, outcomes, err)
	err = errors.Join(err, confirmPods(ctx, c, pass.Live(c, opts.Live), plan.Steps, outcomes))
	if reason, message := refused.summary(aboutSize); err != nil || reason != "" {
		m := setConditions.For(&result.Status.Conditions, result.Status.ObservedGeneration, now).Since(set.Status.Conditions)
		if reason != "" {
			m.MarkFalse(ConditionClaimsResized, reason, message)
			result.Waitf(reason, "%s", message)
			result.RecheckAfter(recheckRefused)
		}
		if err != nil {
			m.Conclude(err)
		}
	}
	return result, err
}

// takeRefusals turns the expansions that the server refused from errors into
// waits. They are tried again, since a storage class or a quota can change.
func takeRefusals(ctx context.Context, expansions []int, outcomes []reconcilekit.Outcome, err error) (refused notes, _ error) {
	others := []error{ctx.Err()}
	for i, outcome := range outcomes {
		if _, expands := slices.BinarySearch(expansions, i); expands && (apierrors.IsForbidden(outcome.Err) || apierrors.IsInvalid(outcome.Err)) {
			refused.add(aboutSize, ReasonExpansionRefused, "%v", outcome.Err)
		} else {
			others = append(others, outcome.Err)
		}
	}
	if refused == nil {
		return nil, err
	}
	return refused, errors.Join(others...)
}

// confirmPods records on each pod that was written what the server made of it.
// From then on, any other image is someone's edit. Where other writers win every
// try, the next pass does it from what the pod then shows.
func confirmPods(ctx context.Context, c reconcilekit.Writer, live reconcilekit.Reader, steps []reconcilekit.Step, outcomes []reconcilekit.Outcome) error {
	var errs []error
	for i, outcome := range outcomes {
		answer, ok := outcome.Object.(*corev1.Pod)
		if !ok || steps[i].Verb == reconcilekit.Delete || ctx.Err() != nil {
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
